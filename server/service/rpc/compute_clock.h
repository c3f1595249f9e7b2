#pragma once

#include <chrono>
#include <mutex>

namespace malkus::service {

// The time that a request has spent on the server's threads, of which it may have several at once.
// Thread-safe.
class ComputeClock {
 public:
  // Counts its own lifetime.
  class Running {
   public:
    explicit Running(ComputeClock& clock) : clock_(clock) { clock_.Advance(1); }
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;
    ~Running() { clock_.Advance(-1); }

   private:
    ComputeClock& clock_;
  };

  double seconds() { return Advance(0); }

 private:
  double Advance(int more_threads) {
    const std::lock_guard lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    seconds_ += threads_ * std::chrono::duration<double>(now - updated_).count();
    updated_ = now;
    threads_ += more_threads;
    return seconds_;
  }

  std::mutex mutex_;
  std::chrono::steady_clock::time_point updated_;
  double seconds_ = 0;
  int threads_ = 0;
};

}  // namespace malkus::service
