#include "server/base/memory_budget.h"

#include "absl/strings/str_cat.h"

namespace malkus::base {
namespace {

constexpr std::int64_t kLargeRequestBytes = std::int64_t{4} << 20;

std::int64_t IfLarge(std::int64_t bytes) { return bytes > kLargeRequestBytes ? bytes : 0; }

}  // namespace

absl::Status MemoryBudget::Resize(std::int64_t held, std::int64_t wanted) {
  const std::int64_t room_for_large = capacity_ - capacity_ / 8;
  if (wanted > capacity_ || IfLarge(wanted) > room_for_large) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the request needs at least ", wanted >> 20, " MiB of memory, and the server's limit for ",
        "one request is ", room_for_large >> 20, " MiB (7/8 of --max-memory-bytes)"));
  }
  const std::lock_guard lock(mutex_);
  const std::int64_t used = used_ + wanted - held;
  const std::int64_t used_by_large = used_by_large_ + IfLarge(wanted) - IfLarge(held);
  if (used > capacity_ || used_by_large > room_for_large) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the server is busy: other requests hold its ", capacity_ >> 20,
                     " MiB of memory (--max-memory-bytes); try again shortly"));
  }
  used_ = used;
  used_by_large_ = used_by_large;
  return absl::OkStatus();
}

}  // namespace malkus::base
