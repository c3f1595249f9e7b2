#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "server/base/messages.h"
#include "server/base/poll.h"
#include "server/engine/expr/text.h"
#include "server/engine/solve/live/live_run.h"
#include "server/engine/solve/state/rounding.h"
#include "server/io/convert/checkpoints.h"
#include "server/io/convert/runs.h"
#include "server/language/live/live_model.h"
#include "server/service/handlers/handlers.h"
#include "server/service/handlers/live_reply.h"
#include "server/service/rpc/admission.h"

namespace malkus::service {
namespace {

absl::StatusOr<convert::PreparedRun> LiveRunOf(const language::Prepared& model,
                                               v1::RunOptions options,
                                               solve::Clock::time_point start) {
  if (options.has_t_end()) {
    return absl::InvalidArgumentError("a live run ends with its call, so leave out " +
                                      base::Mention("start.options.t_end"));
  }
  if (absl::Status status = convert::CheckRowsAreEven(options); !status.ok()) return status;
  options.set_t_end(0);
  absl::StatusOr<convert::PreparedRun> run = convert::RunOf(model, options, start);
  if (run.ok() && !options.has_dt()) run->options.dt.reset();
  return run;
}

// One live run, from its first request to its last.
class LiveCall {
 public:
  explicit LiveCall(Call& call) : call_(call), reply_(call) {}

  // Also when the call is cancelled.
  ~LiveCall() {
    if (run_ == nullptr) return;
    const v1::RunStatistics totals = Statistics();
    call_.AddTimes(totals.compile_seconds(), totals.solve_seconds());
  }

  Task Serve() {
    const bool has_first = co_await call_.Read(first_);
    if (!has_first || !first_.has_start())
      co_return absl::InvalidArgumentError("the first request must have `start`");
    absl::Status status = Open(first_.start());
    if (status.ok()) status = co_await Start();
    if (status.ok()) status = co_await Answer(first_);
    for (v1::LiveRequest request; status.ok();) {
      const bool received = co_await call_.ReadUntilDrain(request);
      if (call_.server().draining) co_return co_await HandOver();
      if (!received) break;
      status = co_await Answer(request);
    }
    co_return status;
  }

 private:
  using Clock = solve::Clock;
  using enum solve::Run::Progress;

  // Half of the 100 ms that the API promises, which leaves room for the wait for a worker.
  static constexpr std::chrono::milliseconds kSignOfLife{50};

  absl::Status Open(const v1::LiveStart& start) {
    const Clock::time_point began = Clock::now();
    auto model =
        language::LiveModel::Open(start.model(), start.options().overrides(), call_.limits());
    if (!model.ok()) return model.status();
    model_ = *std::move(model);
    auto prepared = LiveRunOf(model_->prepared(), start.options(), began);
    if (!prepared.ok()) return prepared.status();
    flatten_seconds_ = prepared->seconds;
    solve::RunOptions& options = prepared->options;
    convert::LiveState state;
    const absl::Status status =
        start.checkpoint().empty()
            ? language::CheckRunMeetsInputs(prepared->inputs, options.t_start, solve::kInfinity)
            : Restore(start.checkpoint(), options, state);
    if (!status.ok()) return status;
    options.values = model_->values();
    const std::size_t columns = solve::ColumnCount(system());
    rows_ = solve::Rows::Holding(solve::kValuesInCache, columns, options.dt ? 0 : 1);
    auto run = solve::LiveRun::Create(model_->prepared().system, std::move(options),
                                      std::move(state.run), call_.server().cache);
    if (!run.ok()) return run.status();
    run_ = *std::move(run);
    return absl::OkStatus();
  }

  absl::Status Restore(const std::string& bytes, solve::RunOptions& options,
                       convert::LiveState& state) {
    absl::StatusOr<solve::Checkpoint> point = convert::DecodeCheckpoint(bytes, system(), &state);
    if (!point.ok()) return point.status();
    options.checkpoint = *std::move(point);
    const bool at_start = state.run.starts.has_value();
    const absl::Status status = model_->Restore(state.settings, at_start);
    if (!status.ok() || model_->Fits()) return status;
    language::LiveModel::Result other = model_->Flattened(at_start);
    if (!other.ok()) return other.status();
    model_ = *std::move(other);
    return absl::OkStatus();
  }

  // The run gets its code and its memory before anything is sent, since a client tries a refused
  // call again only if it has had no answer.
  Task Start() {
    solve::Run::Progress progress = kPaused;
    while ((progress = Slice()) == kPaused || progress == kNeedsCompilation) {
      if (absl::Status status = co_await PauseAfter(progress); !status.ok()) co_return status;
    }
    base::Poll();
    absl::Status status = co_await reply_.AddHeader(system(), model_->prepared().warnings);
    if (status.ok()) status = co_await Advance();
    co_return status;
  }

  Task Answer(const v1::LiveRequest& request) {
    const bool is_first = &request == &first_;
    const bool steps = !request.set().empty() || request.advance_case() != request.ADVANCE_NOT_SET;
    absl::Status status;
    if (request.has_start() && !is_first) {
      status =
          absl::InvalidArgumentError("the run has started, so leave out " + base::Mention("start"));
    } else if (steps) {
      status = co_await Begin(request);
    }
    if (!is_first && absl::IsInvalidArgument(status)) {
      // One that is the call's own end, such as a limit on memory, is thrown again here.
      base::Poll();
      reply_->mutable_refusal()->set_message(std::string(status.message()));
      EndReply();
      co_return absl::OkStatus();
    }
    if (status.ok() && steps) status = co_await Advance();
    if (status.ok() && is_cut_short_) co_return co_await HandOver();
    if (status.ok() && request.return_checkpoint()) status = co_await AddCheckpoint();
    if (!status.ok()) co_return status;
    if (request.return_statistics()) *reply_->mutable_statistics() = Statistics();
    const bool is_empty =
        !is_first && !steps && !request.return_checkpoint() && !request.return_statistics();
    is_empty ? reply_.Send() : EndReply();
    co_return absl::OkStatus();
  }

  // Does all or nothing.
  Task Begin(const v1::LiveRequest& request) {
    if (run_->has_stopped()) {
      co_return absl::InvalidArgumentError(
          expr::Cat("an event has stopped the run at t = ", t_, ", so it takes no more steps"));
    }
    auto change = model_->Set(request.set(), run_->is_at_start());
    if (!change.ok()) co_return change.status();
    language::LiveModel::Result other = nullptr;
    if (!model_->Fits()) {
      co_await call_.Yield(Lane::kReading);
      const solve::Stopwatch stopwatch(flatten_seconds_);
      other = model_->Flattened(run_->is_at_start());
    }
    absl::Status status = other.status();
    if (status.ok()) {
      const language::LiveModel& model = *other != nullptr ? **other : *model_;
      status = run_->Begin(
          {.system = model.prepared().system,
           .values = model.values(),
           .changed = change->parameters,
           .jumps = std::move(change->jumps),
           .duration = request.duration(),
           .until = request.has_until() ? std::optional(request.until()) : std::nullopt});
    }
    if (!status.ok()) model_->Undo();
    if (status.ok() && *other != nullptr) model_ = *std::move(other);
    co_return status;
  }

  solve::Run::Progress Slice() { return run_->Advance(rows_, Clock::now() + solve::kSlice); }

  Task PauseAfter(solve::Run::Progress progress) {
    if (progress == kNeedsCompilation) {
      co_await call_.Yield(Lane::kCompiling);
      run_->Compile();
    }
    co_await call_.Yield(Lane::kSliced);
    co_return absl::OkStatus();
  }

  // To the end of the step. One that fits a slice never leaves the thread that has read it.
  Task Advance() {
    for (Clock::time_point told = Clock::now();;) {
      const solve::Run::Progress progress = Slice();
      if (rows_.count() > 0) t_ = rows_.column(0).back();
      row_count_ += static_cast<std::int64_t>(rows_.count());
      absl::Status status = co_await reply_.AddRows(rows_);
      rows_.Clear();
      if (!status.ok() || progress == kFinished) co_return status;
      if (progress == kFailed || Clock::now() - told > kSignOfLife) {
        reply_->set_t(run_->t());
        reply_.SendPart();
        told = Clock::now();
      }
      if (progress == kFailed) co_return convert::RunFailed(run_->failure(), Statistics());
      if (progress == kPaused && call_.server().draining && !std::exchange(is_cut_short_, true))
        run_->CutShort();
      if (status = co_await PauseAfter(progress); !status.ok()) co_return status;
    }
  }

  Task AddCheckpoint() {
    auto [point, more] = run_->Save();
    const convert::LiveState state{std::move(more), model_->settings(run_->is_at_start())};
    return reply_.AddCheckpoint(convert::EncodeCheckpoint(point, system(), &state));
  }

  // A live run would outlast any grace, so the client takes it to another server at once.
  Task HandOver() {
    if (absl::Status status = co_await AddCheckpoint(); !status.ok()) co_return status;
    reply_->set_draining(true);
    EndReply();
    co_return ShuttingDown();
  }

  void EndReply() {
    reply_->set_t(t_);
    reply_->set_stopped(run_->has_stopped());
    reply_.Send();
  }

  const engine::System& system() const { return *model_->prepared().system; }

  v1::RunStatistics Statistics() const {
    solve::Statistics statistics = run_->statistics();
    statistics.compile_seconds += flatten_seconds_;
    statistics.rows = row_count_;
    return convert::ToMessage(statistics);
  }

  Call& call_;
  LiveReply reply_;
  v1::LiveRequest first_;  // The model refers to it.
  std::unique_ptr<language::LiveModel> model_;
  std::unique_ptr<solve::LiveRun> run_;
  solve::Rows rows_{0, 0};
  double t_ = 0;  // Of the last row.
  std::int64_t row_count_ = 0;
  double flatten_seconds_ = 0;
  bool is_cut_short_ = false;
};

}  // namespace

Task Live(Call& call) {
  LiveCall live(call);
  co_return co_await live.Serve();
}

}  // namespace malkus::service
