#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "server/analysis/sweep/bands.h"
#include "server/analysis/sweep/schedule.h"
#include "server/engine/solve/state/problem.h"
#include "server/io/convert/errors.h"
#include "server/io/convert/runs.h"
#include "server/language/diagnostics.h"
#include "server/service/handlers/handlers.h"
#include "server/service/handlers/table_cache.h"

namespace malkus::service {
namespace {

// Streams one sweep. The workers do its runs in slices, which this handler hands out. So while it
// waits for a slow reader, the sweep holds no worker.
class SweepStream {
 public:
  using Clock = std::chrono::steady_clock;

  SweepStream(Call& call, const v1::SweepRequest& request, const sweep::Plan& plan,
              sweep::Schedule& schedule, Clock::duration reading)
      : call_(call), request_(request), plan_(plan), schedule_(schedule), reading_(reading) {
    if (!plan.bands.empty())
      bands_.emplace(plan.bands, plan.grid, solve::ColumnCount(*plan.shape.system));
  }

  // Also when the call is cancelled.
  ~SweepStream() {
    const v1::RunStatistics statistics = Summary().statistics();
    call_.AddTimes(statistics.compile_seconds(), statistics.solve_seconds());
  }

  Task SendHeader(const std::string& table_key) {
    v1::SweepResponse response;
    v1::SweepHeader& header = *response.mutable_header();
    for (const v1::Statistic statistic : plan_.reduction.statistics)
      header.add_statistics(statistic);
    header.set_lyapunov(plan_.reduction.lyapunov);
    header.set_run_count(plan_.design.run_count());
    header.set_selected_count(plan_.runs.count);
    header.set_time_recorded(plan_.reduction.with_time);
    header.set_parallel_runs(schedule_.lanes() * call_.server().workers.workers());
    header.set_table_key(table_key);
    header.set_continued(true);
    header.mutable_warnings()->Add(plan_.warnings.begin(), plan_.warnings.end());

    std::size_t bytes = header.ByteSizeLong();
    // Whether it has sent a message, which was full.
    const auto add = [&](std::string* field, const std::string& text) {
      *field = language::Shortened(text, kLongestName);
      bytes += field->size() + 4;
      if (bytes < kContentBytes - kLongestName) return false;
      call_.Send(response);
      header.clear_warnings();
      header.clear_notes();
      header.clear_varied();
      header.clear_columns();
      bytes = 0;
      return true;
    };
    for (const std::string& note : plan_.design.notes())
      add(header.add_notes(), convert::FitText(note, kLongestName));
    for (std::size_t i = 0; i < plan_.design.width(); ++i) {
      if (add(header.add_varied(), plan_.design.Heading(i))) co_await call_.Yield(Lane::kSliced);
    }
    if (plan_.reduction.with_time) add(header.add_columns(), "t");
    const engine::System& system = *plan_.shape.system;
    for (const engine::Named& column : system.columns) {
      const int size = system.graph.size(column.node);
      for (int i = 0; i < expr::ElementCount(size); ++i) {
        if (add(header.add_columns(), engine::ElementPath(column.name, size, i)))
          co_await call_.Yield(Lane::kSliced);
      }
    }
    header.set_continued(false);
    call_.Send(response);
    co_return absl::OkStatus();
  }

  Task SendResults() {
    const Clock::time_point first_results_due = Clock::now() + kFirstResultsDelay;
    bool first_results = true;
    while (true) {
      schedule_.Collect();
      const absl::Status status = co_await HandOutTurns();
      if (!status.ok()) co_return status;
      const std::size_t ready = schedule_.ready_bytes();
      const bool is_first_due = first_results && Clock::now() >= first_results_due;
      // With no turn out, only taking results lets the sweep go on.
      if (schedule_.idle() || ready >= (is_first_due ? 1 : kWorthSending) ||
          Clock::now() >= flush_at_) {
        first_results = first_results && ready == 0;
        SendMessage();
        if (schedule_.done()) co_return absl::OkStatus();
        co_await call_.Yield(Lane::kSliced);
      } else {
        co_await call_.Wait(Lane::kSliced, flush_at_);
      }
    }
  }

  Task SendBands() {
    if (!bands_) co_return absl::OkStatus();
    response_.Clear();
    response_.set_runs_ended(schedule_.totals().ended);
    for (std::size_t row = 0; row < bands_->row_count(); ++row) {
      for (const double number : bands_->Row(row)) {
        response_.add_bands(number);
        if (response_.bands_size() * sizeof(double) < kContentBytes) continue;
        call_.Send(response_);
        response_.clear_bands();
        co_await call_.Yield(Lane::kSliced);
      }
    }
    *response_.mutable_summary() = Summary();
    call_.Send(response_);
    co_return absl::OkStatus();
  }

 private:
  // As for a single run.
  static constexpr std::chrono::milliseconds kTurn{1};
  static constexpr std::chrono::milliseconds kFlushPeriod{50};
  // A sweep that ends within this time sends its results at once, and wakes its client only then.
  static constexpr std::chrono::milliseconds kFirstResultsDelay{5};
  // What is left of a message after the fields of fixed size.
  static constexpr std::size_t kContentBytes = 250'000;
  static_assert(kContentBytes < kMessageBytes);
  // The cost of a message is small beside that of this many results, and they are still in the
  // cache.
  static constexpr std::size_t kWorthSending = 128 << 10;
  // A path has at most 48 names of 200 bytes.
  static constexpr std::size_t kLongestName = 10'000;

  Task HandOutTurns() {
    while (const auto seat = schedule_.NextTurn()) {
      sweep::Runner& runner = seat->runner;
      if (runner.need() == sweep::Runner::Need::kPrepare) {
        co_await call_.Yield(Lane::kReading);
        if (absl::Status status = runner.Prepare(request_, call_.limits()); !status.ok())
          co_return status;
      } else if (runner.need() == sweep::Runner::Need::kCompile) {
        co_await call_.Yield(Lane::kCompiling);
        if (absl::Status status = runner.Compile(); !status.ok()) co_return status;
      }
      call_.Spawn([seat] { seat->TakeTurn(kTurn); });
    }
    co_return absl::OkStatus();
  }

  void SendMessage() {
    const Clock::time_point start = Clock::now();
    // This keeps the results' memory for the next ones.
    response_.Clear();
    schedule_.TakeResults(kContentBytes, response_);
    if (bands_) FeedBands();
    response_.set_runs_ended(schedule_.totals().ended);
    filling_ += Clock::now() - start;
    if (schedule_.done() && !bands_) *response_.mutable_summary() = Summary();
    call_.Send(response_);
    flush_at_ = start + kFlushPeriod;
  }

  // The rows go no further, unless the client has asked for them too.
  void FeedBands() {
    auto& results = *response_.mutable_results();
    for (v1::RunResult& result : results) {
      bands_->Add(result);
      if (!plan_.trajectories) result.clear_rows();
    }
    const auto is_empty = [](const v1::RunResult& part) {
      return part.continued() && part.rows().empty() && part.values().empty() &&
             part.statistics().empty() && part.maxima().empty();
    };
    results.erase(std::remove_if(results.begin(), results.end(), is_empty), results.end());
  }

  v1::SweepSummary Summary() const {
    sweep::Totals totals = schedule_.totals();
    totals.statistics.compile_seconds += std::chrono::duration<double>(reading_).count();
    totals.statistics.solve_seconds += std::chrono::duration<double>(filling_).count();
    v1::SweepSummary summary;
    *summary.mutable_statistics() = convert::ToMessage(totals.statistics);
    summary.set_failed_count(totals.failed);
    return summary;
  }

  Call& call_;
  const v1::SweepRequest& request_;
  const sweep::Plan& plan_;
  sweep::Schedule& schedule_;
  const Clock::duration reading_;
  Clock::duration filling_{};
  Clock::time_point flush_at_ = Clock::now() + kFlushPeriod;
  v1::SweepResponse response_;
  std::optional<sweep::Bands> bands_;
};

}  // namespace

Task Sweep(Call& call, const v1::SweepRequest& request) {
  const auto start = SweepStream::Clock::now();
  const absl::StatusOr<TableOfSweep> table = FindOrReadTable(request, call.server());
  if (!table.ok()) co_return table.status();
  absl::StatusOr<sweep::Plan> planned = sweep::PlanOf(request, table->table, call.limits());
  if (!planned.ok()) co_return planned.status();
  const auto reading = SweepStream::Clock::now() - start;
  const auto plan = std::make_shared<const sweep::Plan>(*std::move(planned));
  Resources& server = call.server();
  absl::StatusOr<sweep::Schedule> schedule =
      sweep::Schedule::Create(plan, server.worker_count, server.cache);
  if (!schedule.ok()) co_return schedule.status();

  SweepStream stream(call, request, *plan, *schedule, reading);
  absl::Status status = co_await stream.SendHeader(table->key);
  if (status.ok()) status = co_await stream.SendResults();
  if (status.ok()) status = co_await stream.SendBands();
  co_return status;
}

}  // namespace malkus::service
