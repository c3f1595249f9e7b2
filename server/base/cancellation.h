#pragma once

#include <atomic>
#include <mutex>

#include "absl/status/status.h"

namespace malkus::base {

// Asks work to stop. Long loops poll it at least every few milliseconds:
//
//   if (cancellation.requested()) return cancellation.status();
//
// Thread-safe. One that is never cancelled serves callers that do not care.
class Cancellation {
 public:
  // The first reason stands.
  void Cancel(absl::Status reason = absl::CancelledError("the request was cancelled")) {
    const std::lock_guard lock(mutex_);
    reason_.Update(reason);
    requested_.store(true, std::memory_order_release);
  }

  // As cheap as reading a bool.
  bool requested() const { return requested_.load(std::memory_order_acquire); }

  // OK until Cancel(), then its reason.
  absl::Status status() const {
    const std::lock_guard lock(mutex_);
    return reason_;
  }

 private:
  std::atomic<bool> requested_ = false;
  mutable std::mutex mutex_;
  absl::Status reason_;
};

}  // namespace malkus::base
