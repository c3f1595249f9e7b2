#pragma once

#include <chrono>
#include <mutex>

namespace malkus::service {

// The time that a request has spent on the server's threads, of which it may have several at once.
// Thread-safe.
class ComputeClock {
 public:
  double seconds() { return AddThreads(0); }

  // Returns the seconds so far.
  double AddThreads(int more_threads) {
    const std::lock_guard lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    seconds_ += threads_ * std::chrono::duration<double>(now - updated_).count();
    updated_ = now;
    threads_ += more_threads;
    return seconds_;
  }

 private:
  std::mutex mutex_;
  std::chrono::steady_clock::time_point updated_;
  double seconds_ = 0;
  int threads_ = 0;
};

}  // namespace malkus::service
