#include "malkus/live_run.h"

#include <algorithm>
#include <cmath>

#include "client/cpp/src/attempt.h"
#include "client/cpp/src/channel.h"

namespace malkus::client {

LiveRun::LiveRun() = default;
LiveRun::LiveRun(LiveRun&&) noexcept = default;
LiveRun& LiveRun::operator=(LiveRun&&) noexcept = default;
LiveRun::~LiveRun() = default;

absl::StatusOr<LiveRun> LiveRun::Start(const Connection& connection, v1::LiveStart start) {
  v1::LiveRequest request;
  *request.mutable_start() = std::move(start);
  LiveRun run;
  auto call = Channel::Of(connection).Converse("LiveService/Live", request, run.reply_);
  if (!call.ok()) return call.status();
  run.call_ = *std::move(call);
  if (absl::Status status = run.Join(true); !status.ok()) return status;
  if (run.row_.empty()) return absl::DataLossError("the server's first reply has no row");
  return run;
}

absl::Status LiveRun::Step(double duration, Values set) {
  step_.Clear();
  for (const auto& [path, value] : set) {
    v1::Definition& definition = *step_.add_set();
    definition.mutable_name()->assign(path);
    definition.set_number(value);
  }
  step_.set_duration(duration);
  return Send(step_);
}

absl::StatusOr<std::string> LiveRun::Checkpoint() {
  v1::LiveRequest request;
  request.set_return_checkpoint(true);
  const absl::Status status = Send(request);
  if (!status.ok() && !reply_.draining()) return status;
  return reply_.checkpoint();
}

absl::Status LiveRun::Send(const v1::LiveRequest& request) {
  if (!is_open()) return end_.ok() ? absl::FailedPreconditionError("the run is closed") : end_;
  // If this fails, the server's last reply or its status says why.
  call_->Write(request, /*last=*/false);
  reply_.Clear();
  return Join(call_->Read(reply_));
}

// `reply_` has the first part, if there is one.
absl::Status LiveRun::Join(absl::StatusOr<bool> has_part) {
  for (v1::LiveResponse part; has_part.value_or(false) && reply_.continued();) {
    if (!(has_part = call_->Read(part)).value_or(false)) break;
    reply_.mutable_checkpoint()->append(part.checkpoint());
    part.clear_checkpoint();
    reply_.MergeFrom(part);
    reply_.set_continued(part.continued());
    reply_.set_t(part.t());
  }
  if (columns_.empty()) columns_.assign(reply_.columns().begin(), reply_.columns().end());
  const auto& values = reply_.values();
  if (!columns_.empty() && std::cmp_greater_equal(values.size(), columns_.size())) {
    const auto end = values.end() - values.size() % columns_.size();
    row_.assign(end - columns_.size(), end);
  }
  if (!has_part.ok()) {
    call_.reset();
    return end_ = has_part.status();
  }
  if (!*has_part || reply_.draining()) {
    if (End().ok()) end_ = absl::DataLossError("the server ended the run without a reply");
    return end_;
  }
  return reply_.has_refusal() ? absl::InvalidArgumentError(reply_.refusal().message())
                              : absl::OkStatus();
}

absl::Status LiveRun::End() {
  for (v1::LiveResponse unwanted; call_->Read(unwanted).value_or(false);) continue;
  return end_ = std::exchange(call_, nullptr)->Finish();
}

absl::Status LiveRun::Close() {
  if (!is_open()) return end_;
  call_->WritesDone();
  // It was to end anyway.
  if (absl::IsUnavailable(End())) end_ = absl::OkStatus();
  return end_;
}

double LiveRun::operator[](std::string_view column) const {
  const auto found = std::ranges::find(columns_, column);
  return found == columns_.end() ? NAN : row_[found - columns_.begin()];
}

}  // namespace malkus::client
