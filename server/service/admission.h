#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <unordered_set>

#include "absl/status/status.h"
#include "server/runtime/cancellation.h"
#include "server/runtime/limits.h"

namespace malkus::service {

// The time that a request has spent on the server's threads. Another thread may read it.
class ComputeClock {
 public:
  using Clock = std::chrono::steady_clock;

  void Start(Clock::time_point now);
  void Stop(Clock::time_point now);
  double seconds() const;

 private:
  mutable std::mutex mutex_;
  Clock::duration total_{};
  Clock::time_point started_;
  bool running_ = false;
};

// What Admission knows of a request.
struct Ticket {
  runtime::Cancellation cancellation;
  ComputeClock compute;
};

// Bounds the requests in the server, and the compute time of each. Thread-safe.
class Admission {
 public:
  explicit Admission(const runtime::Limits& limits);

  // RESOURCE_EXHAUSTED when the server is full, UNAVAILABLE after Close().
  absl::Status Admit(Ticket& ticket);
  // Harmless for a ticket that was refused.
  void Release(Ticket& ticket);

  // Admits no more.
  void Close();
  // Waits until the admitted have left or `grace` has passed. Those that remain are cancelled.
  // Returns their number.
  std::size_t Drain(std::chrono::duration<double> grace);

 private:
  void Watch(const std::stop_token& stop);

  const runtime::Limits limits_;
  std::mutex mutex_;
  std::condition_variable emptied_;
  std::unordered_set<Ticket*> admitted_;
  bool closed_ = false;
  std::jthread watchdog_;
};

}  // namespace malkus::service
