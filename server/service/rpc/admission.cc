#include "server/service/rpc/admission.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace malkus::service {

absl::Status Admission::Admit(Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  if (closed_) return ShuttingDown();
  if (std::ssize(admitted_) >= most_requests_) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the server is busy: it has reached its limit of ", most_requests_,
                     " requests at once (--max-requests); try again shortly"));
  }
  admitted_.try_emplace(&ticket);
  return absl::OkStatus();
}

void Admission::Release(Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  const auto entry = admitted_.find(&ticket);
  if (entry == admitted_.end()) return;
  alarms_.erase({entry->second, &ticket});
  admitted_.erase(entry);
  if (admitted_.empty()) emptied_.notify_all();
}

void Admission::InspectAt(Ticket& ticket, Time time) {
  const std::lock_guard lock(mutex_);
  if (admitted_.at(&ticket) == time) return;
  alarms_.erase({std::exchange(admitted_.at(&ticket), time), &ticket});
  const auto alarm = alarms_.emplace(time, &ticket).first;
  if (alarm == alarms_.begin()) alarm_moved_.notify_one();
}

std::size_t Admission::admitted() const {
  const std::lock_guard lock(mutex_);
  return admitted_.size();
}

bool Admission::AwaitEmpty(Time deadline) {
  std::unique_lock lock(mutex_);
  return emptied_.wait_until(lock, deadline, [this] { return admitted_.empty(); });
}

std::size_t Admission::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const auto& [ticket, alarm] : admitted_) {
    ticket->Stop(absl::UnavailableError("the server shut down before the request was done"));
  }
  return admitted_.size();
}

void Admission::Watch(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kPeriod(100);
  Time next_round = Ticket::Clock::now() + kPeriod;
  const auto next_time = [&] {
    return alarms_.empty() ? next_round : std::min(next_round, alarms_.begin()->first);
  };
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const Time planned = next_time();
    alarm_moved_.wait_until(lock, stop, planned, [&] { return next_time() < planned; });
    const Time now = Ticket::Clock::now();
    for (; !alarms_.empty() && alarms_.begin()->first <= now; alarms_.erase(alarms_.begin())) {
      alarms_.begin()->second->Inspect(now);
    }
    if (now < next_round) continue;
    for (const auto& [ticket, alarm] : admitted_) ticket->Inspect(now);
    next_round = now + kPeriod;
  }
}

}  // namespace malkus::service
