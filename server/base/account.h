#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "server/base/memory_budget.h"

namespace malkus::base {

// Unwinds the work of a request that must stop.
class Interrupted : public std::exception {
 public:
  explicit Interrupted(absl::Status reason) : reason_(std::move(reason)) {}
  const absl::Status& reason() const { return reason_; }
  const char* what() const noexcept override { return "the work was interrupted"; }

 private:
  absl::Status reason_;
};

// In a catch block: what to tell the client.
absl::Status StatusOfCurrentException();

// One request's memory and its cancellation. Thread-safe.
//
// Memory is measured. What a thread allocates and frees under WorkingFor is charged here at each
// Poll(), by jemalloc's counters. A program with another allocator sees only what is announced by
// NeedMemory() and Charge().
class Account {
 public:
  explicit Account(MemoryBudget& budget) : budget_(budget) {}
  ~Account();

  // Takes a deposit from the budget. It covers all that an ordinary stream of rows ever holds, so
  // none is refused memory midway.
  absl::Status Open();
  // Makes sure of room for this much more, if the budget is less than an eighth full. It is for
  // what only saves time.
  bool RaiseDeposit(std::int64_t bytes);
  // Records that the request holds more memory, or less. If the budget refuses, the request is
  // cancelled for that reason.
  absl::Status Charge(std::int64_t bytes);

  // Asks the request's work to stop, which Poll() then does. The first reason stands.
  void Cancel(const absl::Status& reason = absl::CancelledError("the request was cancelled"));
  // As cheap as reading a bool.
  bool cancelled() const { return cancelled_.load(std::memory_order_acquire); }
  // OK until Cancel().
  absl::Status reason() const;

 private:
  MemoryBudget& budget_;
  std::atomic<bool> cancelled_ = false;
  mutable std::mutex mutex_;
  absl::Status reason_;
  std::int64_t held_ = 0;
  std::int64_t deposit_ = 0;  // If it was raised.
  std::int64_t share_ = 0;    // Of the budget.
};

// While this exists, the thread works for that account. Null stands for the server itself, as when
// memory is handed to another thread that will free it. These nest, and span no co_await.
class WorkingFor {
 public:
  explicit WorkingFor(Account* account);
  WorkingFor(const WorkingFor&) = delete;
  WorkingFor& operator=(const WorkingFor&) = delete;
  ~WorkingFor();

  static Account* Current();

 private:
  Account* outer_;
};

// While this exists, Poll() on this thread goes on in spite of a cancellation if `is_needed`. It is
// for work whose result other requests wait for.
class SharedWork {
 public:
  explicit SharedWork(std::function<bool()> is_needed);
  SharedWork(const SharedWork&) = delete;
  SharedWork& operator=(const SharedWork&) = delete;
  ~SharedWork();

 private:
  std::function<bool()> is_needed_;
};

// Memory that the current request holds elsewhere, such as in a helper process.
class Reservation {
 public:
  Reservation() = default;
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation();

  // Throws Interrupted if the budget refuses.
  void Resize(std::int64_t bytes);

 private:
  Account* account_ = WorkingFor::Current();
  std::int64_t bytes_ = 0;
};

}  // namespace malkus::base
