#include "server/service/simulate.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include "server/service/runs.h"
#include "server/solve/run.h"

namespace malkus::service {
namespace {

constexpr std::size_t kChunkValues = kMessageBytes / sizeof(double);

// Streams one run. It waits for the client between messages, so a run holds its rows and a few
// messages, whatever its length.
class RunStream {
 public:
  RunStream(Call& call, const PreparedRun& prepared, solve::Run& run)
      : call_(call),
        prepared_(prepared),
        run_(run),
        rows_(run.column_count(),
              std::max<std::size_t>(
                  std::min<std::size_t>(kChunkValues / run.column_count(), run.row_count()), 1)) {}

  // Also when the call is cancelled.
  ~RunStream() {
    const v1::RunStatistics totals = Statistics();
    call_.AddTimes(totals.compile_seconds(), totals.solve_seconds());
  }

  Task SendHeader() {
    v1::SimulateResponse response;
    v1::TrajectoryHeader& header = *response.mutable_header();
    header.set_column_count(run_.column_count());
    header.set_row_count(run_.row_count());
    header.set_t_start(run_.t());
    header.set_t_end(prepared_.options.t_end);
    header.add_columns("t");
    std::size_t bytes = 0;
    for (const model::Named& column : prepared_.system->columns) {
      const int size = prepared_.system->graph.size(column.node);
      for (int i = 0; i < expr::ElementCount(size); ++i) {
        if (bytes >= kMessageBytes) {
          call_.Send(response);
          header.clear_columns();
          bytes = 0;
          co_await call_.Yield(Lane::kSliced);
        }
        std::string& name = *header.add_columns();
        name = model::ElementPath(column.name, size, i);
        bytes += name.size() + 2;
      }
    }
    call_.Send(response);
    co_return absl::OkStatus();
  }

  Task SendRows() {
    using enum solve::Run::Progress;
    // Long enough to make a turn's cost, a few microseconds, small. Short enough that a short
    // request waits for no more than that.
    constexpr std::chrono::milliseconds kSlice(1);
    // Half of the 100 ms that the API promises, which leaves room for the wait for a worker.
    constexpr std::chrono::milliseconds kFlush(50);

    Clock::time_point flushed = Clock::now();
    bool first_rows = true;
    while (true) {
      co_await call_.Yield(Lane::kSliced);
      const solve::Run::Progress progress = run_.Advance(rows_, Clock::now() + kSlice);
      const bool rows_due =
          rows_.count() > 0 && (first_rows || rows_.full() || progress != kPaused);
      if (rows_due || Clock::now() - flushed > kFlush) {
        first_rows = first_rows && rows_.count() == 0;
        for (std::size_t column = SendChunk(0); column < rows_.columns();) {
          co_await call_.Yield(Lane::kSliced);
          column = SendChunk(column);
        }
        rows_.Clear();
        flushed = Clock::now();
      }
      if (progress == kFinished) co_return absl::OkStatus();
      if (progress == kFailed) co_return RunFailed(run_.failure(), Statistics());
      if (progress == kNeedsCompilation) {
        co_await call_.Yield(Lane::kCompiling);
        run_.Compile();
        flushed = Clock::now();
      }
    }
  }

  Task SendSummary(bool with_checkpoint) {
    const std::string checkpoint = with_checkpoint ? run_.Checkpoint() : std::string();
    v1::SimulateResponse response;
    *response.mutable_summary()->mutable_statistics() = Statistics();
    for (std::size_t sent = 0;;) {
      response.mutable_summary()->set_checkpoint(checkpoint.substr(sent, kMessageBytes));
      call_.Send(response);
      sent += kMessageBytes;
      if (sent >= checkpoint.size()) co_return absl::OkStatus();
      co_await call_.Yield(Lane::kSliced);
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Sends as many columns from `first` as fit, and returns the next.
  std::size_t SendChunk(std::size_t first) {
    const Clock::time_point start = Clock::now();
    const std::size_t end =
        rows_.count() == 0 ? rows_.columns() : std::min(rows_.columns(), first + kChunkValues);
    v1::SimulateResponse response;
    v1::TrajectoryChunk& chunk = *response.mutable_chunk();
    chunk.set_row_count(rows_.count());
    chunk.set_first_column(first);
    chunk.set_t_reached(run_.t());
    if (const int count = static_cast<int>(rows_.count() * (end - first)); count > 0) {
      chunk.mutable_values()->Reserve(count);
      double* values = chunk.mutable_values()->AddNAlreadyReserved(count);
      for (std::size_t c = first; c < end; ++c) {
        values = std::ranges::copy(rows_.column(c), values).out;
      }
    }
    filling_ += Clock::now() - start;
    call_.Send(response);
    return end;
  }

  v1::RunStatistics Statistics() const {
    solve::Statistics statistics = run_.statistics();
    statistics.compile_seconds += prepared_.seconds;
    statistics.solve_seconds += std::chrono::duration<double>(filling_).count();
    return ToMessage(statistics);
  }

  Call& call_;
  const PreparedRun& prepared_;
  solve::Run& run_;
  solve::Rows rows_;
  Clock::duration filling_{};
};

}  // namespace

Task Simulate(Call& call, const v1::SimulateRequest& request) {
  absl::StatusOr<PreparedRun> prepared =
      PrepareRun(request.model(), request.options(), call.limits());
  if (!prepared.ok()) co_return prepared.status();
  prepared->options.checkpoint = request.checkpoint();
  const auto run = solve::Run::Create(prepared->system, prepared->options, call.server().cache);
  if (!run.ok()) co_return run.status();

  RunStream stream(call, *prepared, **run);
  absl::Status status = co_await stream.SendHeader();
  if (status.ok()) status = co_await stream.SendRows();
  if (status.ok()) status = co_await stream.SendSummary(request.return_checkpoint());
  co_return status;
}

}  // namespace malkus::service
