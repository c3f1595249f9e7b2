#include "server/service/admission.h"

#include "absl/strings/str_cat.h"

namespace malkus::service {

void ComputeClock::Start(Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  started_ = now;
  running_ = true;
}

void ComputeClock::Stop(Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  total_ += now - started_;
  running_ = false;
}

double ComputeClock::seconds() const {
  const std::lock_guard lock(mutex_);
  const Clock::duration current = running_ ? Clock::now() - started_ : Clock::duration{};
  return std::chrono::duration<double>(total_ + current).count();
}

Admission::Admission(const runtime::Limits& limits)
    : limits_(limits), watchdog_([this](const std::stop_token& stop) { Watch(stop); }) {}

absl::Status Admission::Admit(Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  if (closed_) return absl::UnavailableError("the server is shutting down");
  if (std::ssize(admitted_) >= limits_.requests) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the server is busy: it has reached its limit of ", limits_.requests,
                     " requests at once (--max-requests); try again shortly"));
  }
  admitted_.insert(&ticket);
  return absl::OkStatus();
}

void Admission::Release(Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  admitted_.erase(&ticket);
  if (admitted_.empty()) emptied_.notify_all();
}

void Admission::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

std::size_t Admission::Drain(std::chrono::duration<double> grace) {
  std::unique_lock lock(mutex_);
  emptied_.wait_for(lock, grace, [this] { return admitted_.empty(); });
  for (Ticket* ticket : admitted_) {
    ticket->cancellation.Cancel(
        absl::UnavailableError("the server shut down before the request was done"));
  }
  return admitted_.size();
}

void Admission::Watch(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kPeriod(100);
  std::condition_variable_any timer;
  std::unique_lock lock(mutex_);
  while (!timer.wait_for(lock, stop, kPeriod, [&] { return stop.stop_requested(); })) {
    for (Ticket* ticket : admitted_) {
      if (ticket->compute.seconds() <= limits_.compute_seconds) continue;
      ticket->cancellation.Cancel(absl::InvalidArgumentError(
          absl::StrCat("the request's compute time is over the server's limit of ",
                       limits_.compute_seconds, " seconds (--max-compute-seconds)")));
    }
  }
}

}  // namespace malkus::service
