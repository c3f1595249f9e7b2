#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>
#include <unordered_map>
#include <utility>

#include "absl/status/status.h"

namespace malkus::service {

// What Admission knows of a request. It calls these under its lock, so they must not call it back.
class Ticket {
 public:
  using Clock = std::chrono::steady_clock;

  // Called ten times a second, and at the time given to Admission::InspectAt().
  virtual void Inspect(Clock::time_point now) = 0;
  virtual void Stop(const absl::Status& reason) = 0;

 protected:
  ~Ticket() = default;
};

inline absl::Status ShuttingDown() { return absl::UnavailableError("the server is shutting down"); }

// Bounds the requests in the server, and keeps time for them. Thread-safe.
class Admission {
 public:
  explicit Admission(std::int64_t most_requests) : most_requests_(most_requests) {}

  // RESOURCE_EXHAUSTED when the server is full, UNAVAILABLE after Close().
  absl::Status Admit(Ticket& ticket);
  // Harmless for a ticket that was refused.
  void Release(Ticket& ticket);
  // Replaces an earlier time.
  void InspectAt(Ticket& ticket, Ticket::Clock::time_point time);

  std::size_t admitted() const;

  // Waits until no request is left or the deadline has passed. False in the second case.
  bool AwaitEmpty(Ticket::Clock::time_point deadline);
  // Admits no more, and stops the requests that remain. Returns their number.
  std::size_t Close();

 private:
  using Time = Ticket::Clock::time_point;

  void Watch(const std::stop_token& stop);

  const std::int64_t most_requests_;
  mutable std::mutex mutex_;
  std::condition_variable emptied_;
  std::condition_variable_any alarm_moved_;
  std::unordered_map<Ticket*, Time> admitted_;  // With the time of its latest alarm.
  std::set<std::pair<Time, Ticket*>> alarms_;
  bool closed_ = false;
  std::jthread watchdog_{[this](const std::stop_token& stop) { Watch(stop); }};
};

}  // namespace malkus::service
