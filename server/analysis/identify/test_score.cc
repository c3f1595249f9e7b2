#include "server/analysis/identify/test_score.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <numeric>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/analysis/identify/algebra/factor.h"
#include "server/analysis/identify/prepare/statistics.h"
#include "server/base/poll.h"
#include "server/engine/solve/run/driver.h"
#include "server/io/convert/runs.h"
#include "server/io/tables/text.h"

namespace malkus::identify {
namespace {

// Unmeasured starts are fitted to this many rows, and then to that many. Over the first the problem
// is nearly linear, and the second average the noise away.
constexpr std::size_t kRowsOfStart[] = {12, 1000};
constexpr int kStepsOfStart = 4;
constexpr double kNudgeOfStart = 1e-4;  // Of a state's size: far above the solver's error.
// The data need several rows for each change, so a run that takes more steps is not theirs.
constexpr std::int64_t kTestStepsOfRow = 100;
constexpr std::int64_t kTestStepsOfStiffStart = 20'000;
constexpr std::size_t kPlottedTestValues = 100'000;  // Of all tests, which keeps the reply small.
constexpr std::size_t kPlottedTestRows = 5000;

struct FreeRun {
  std::vector<std::vector<double>> x;  // The measured states, then the others.
  std::optional<solve::Failure> failure;
};

// Runs a surrogate along one record.
class RecordRunner {
 public:
  RecordRunner(const v1::Model& surrogate, const TestRecord& record, const base::Limits& limits,
               codegen::Cache& cache, base::Executor& executor)
      : record_(record.rows),
        inputs_(record.inputs ? *record.inputs : record.rows),
        limits_(limits),
        cache_(cache),
        executor_(executor),
        states_(record_.names.begin(), record_.names.begin() + record_.states) {
    *source_.mutable_model() = surrogate;
    for (const v1::Definition& rate : surrogate.root().odes()) {
      if (std::ranges::count(states_, rate.name()) == 0) states_.push_back(rate.name());
    }
  }

  std::size_t unmeasured() const { return states_.size() - record_.states; }

  // Over the opening rows. With no `starts`, the unmeasured states start as the surrogate says.
  absl::StatusOr<FreeRun> Run(std::span<const double> starts, std::size_t rows) const {
    v1::RunOptions options;
    options.set_t_start(record_.t[0]);
    options.mutable_times()->Add(record_.t.data(), record_.t.data() + rows);
    v1::Overrides& overrides = *options.mutable_overrides();
    for (std::size_t s = 0; s < states_.size(); ++s) {
      overrides.add_record(states_[s]);
      const bool measured = std::cmp_less(s, record_.states);
      if (!measured && starts.empty()) continue;
      v1::Definition& start = *overrides.add_init();
      start.set_name(states_[s]);
      start.set_number(measured ? record_.x[s][0] : starts[s - record_.states]);
    }
    for (int v = inputs_.states; v < inputs_.variables(); ++v)
      *overrides.add_inputs() = Signal(v, record_.t[rows - 1]);
    const auto prepared = convert::PrepareRun(source_, options, limits_);
    if (!prepared.ok()) return prepared.status();
    const auto run = solve::Run::Create(prepared->system, prepared->options, cache_);
    if (!run.ok()) return run.status();
    FreeRun free{.x = std::vector<std::vector<double>>(states_.size())};
    const bool ended = Drive(**run, executor_, [&](const solve::Rows& block) {
      for (std::size_t s = 0; s < states_.size(); ++s)
        std::ranges::copy(block.column(s + 1), std::back_inserter(free.x[s]));
      if ((*run)->statistics().steps >
          kTestStepsOfStiffStart + kTestStepsOfRow * static_cast<std::int64_t>(rows))
        free.failure = {.t = (*run)->t(), .cause = "the states change far faster than the data do"};
      return !free.failure;
    });
    if (!ended) free.failure = (*run)->failure();
    return free;
  }

  // By Gauss-Newton steps, each of which must lower the error.
  std::vector<double> FitStarts(std::vector<double> starts, std::size_t rows) const {
    const auto squares = [](const std::vector<double>& e) {
      return e.empty() ? HUGE_VAL : std::inner_product(e.begin(), e.end(), e.begin(), 0.0);
    };
    std::vector<double> sizes;
    std::vector<double> errors = Errors(starts, rows, &sizes);
    for (int step = 0; step < kStepsOfStart && !errors.empty(); ++step) {
      std::vector<double> columns;
      for (std::size_t s = 0; s < starts.size(); ++s) {
        std::vector<double> nudged = starts;
        nudged[s] += kNudgeOfStart * sizes[s];
        const std::vector<double> moved = Errors(nudged, rows);
        if (moved.empty()) return starts;
        std::ranges::transform(errors, moved, std::back_inserter(columns), std::minus());
      }
      columns.insert(columns.end(), errors.begin(), errors.end());
      Factor factor(starts.size());
      for (std::size_t i = 0; i < errors.size(); ++i) factor.AddRow(&columns[i], errors.size());
      factor.Finish();
      std::vector<double> next = factor.Solve();
      for (std::size_t s = 0; s < starts.size(); ++s)
        next[s] = starts[s] + next[s] * kNudgeOfStart * sizes[s];
      std::vector<double> after = Errors(next, rows);
      if (!(squares(after) < squares(errors))) break;
      starts = std::move(next);
      errors = std::move(after);
    }
    return starts;
  }

 private:
  v1::InputSignal Signal(int variable, double until) const {
    v1::InputSignal signal;
    signal.set_path(inputs_.names[variable]);
    if (inputs_.IsHeld(variable)) signal.set_interpolate(v1::INTERPOLATION_HOLD);
    signal.mutable_file()->set_name(record_.sources[0]);
    std::string& text = *signal.mutable_file()->mutable_content();
    for (std::size_t row = 0; row < inputs_.t.size() && inputs_.t[row] <= until; ++row) {
      base::Poll();
      absl::StrAppend(&text, tables::Shortest(inputs_.t[row]), ";",
                      tables::Shortest(inputs_.x[variable][row]), "\n");
    }
    signal.set_column("x1");
    return signal;
  }

  // In deviations of each measured state. Empty if the run fails. `sizes` gets those of the others.
  std::vector<double> Errors(std::span<const double> starts, std::size_t rows,
                             std::vector<double>* sizes = nullptr) const {
    const absl::StatusOr<FreeRun> run = Run(starts, rows);
    std::vector<double> errors;
    if (!run.ok() || run->failure) return errors;
    for (int s = 0; s < record_.states; ++s) {
      const double deviation = SpreadOf(record_.x[s], record_.pieces).deviation;
      for (std::size_t row = 0; deviation > 0 && row < rows; ++row)
        errors.push_back((record_.x[s][row] - run->x[s][row]) / deviation);
    }
    for (std::size_t s = record_.states; sizes != nullptr && s < states_.size(); ++s) {
      const double size = RootMeanSquare(run->x[s]);
      sizes->push_back(size > 0 ? size : 1);
    }
    return errors;
  }

  const Samples& record_;
  const Samples& inputs_;
  const base::Limits& limits_;
  codegen::Cache& cache_;
  base::Executor& executor_;
  std::vector<std::string> states_;
  v1::ModelSource source_;
};

absl::StatusOr<FreeRun> RunFreely(const RecordRunner& runner, const Samples& record) {
  const std::size_t rows = record.t.size();
  if (runner.unmeasured() == 0) return runner.Run({}, rows);
  const absl::StatusOr<FreeRun> opening = runner.Run({}, 2);
  if (!opening.ok() || opening->x[0].empty()) return opening;
  std::vector<double> starts;
  for (std::size_t s = record.states; s < opening->x.size(); ++s)
    starts.push_back(opening->x[s][0]);
  for (const std::size_t count : kRowsOfStart)
    starts = runner.FitStarts(std::move(starts), std::min(count, rows));
  return runner.Run(starts, rows);
}

v1::TestScore Score(const Samples& record, const FreeRun& run, std::size_t plotted_rows) {
  v1::TestScore score;
  score.set_name(record.sources[0]);
  score.set_rows(record.t.size());
  if (run.failure) {
    score.mutable_failure()->set_t(run.failure->t);
    score.mutable_failure()->set_path(run.failure->path);
    score.mutable_failure()->set_cause(run.failure->cause);
  }
  for (int s = 0; s < record.states && !run.failure; ++s) {
    v1::StateError& error = *score.add_errors();
    error.set_state(record.names[s]);
    const auto count = static_cast<double>(record.t.size());
    // Unlike a sum of squares, this cannot overflow.
    double norm = 0;
    for (std::size_t row = 0; row < record.t.size(); ++row)
      norm = std::hypot(norm, (run.x[s][row] - record.x[s][row]) / std::sqrt(count));
    error.set_rmse(norm);
    error.set_data_std(SpreadOf(record.x[s], record.pieces).deviation);
  }
  const auto opening = [&](const std::vector<double>& values, auto* to) {
    to->Add(values.data(), values.data() + std::min(values.size(), plotted_rows));
  };
  if (plotted_rows < 2) return score;
  v1::Comparison& comparison = *score.mutable_comparison();
  opening(record.t, comparison.mutable_t());
  for (int s = 0; s < record.states; ++s) {
    comparison.add_data()->set_name(record.names[s]);
    comparison.add_surrogate()->set_name(record.names[s]);
    opening(record.x[s], comparison.mutable_data(s)->mutable_values());
    opening(run.x[s], comparison.mutable_surrogate(s)->mutable_values());
  }
  return score;
}

// The rows in which all inputs have a value. A copy of the time stands in for the states.
absl::StatusOr<Samples> CollectInputsOfTest(tables::Table table, ColumnRoles roles,
                                            std::optional<double> after) {
  const absl::StatusOr<int> time = table.FindTime(roles.time);
  if (!time.ok()) return time.status();
  tables::Column stand_in;
  stand_in.heading = stand_in.name = "the states";  // No column can have a name with a space.
  stand_in.values = table.columns[*time].values;
  roles.states.assign(1, stand_in.heading);
  table.columns.push_back(std::move(stand_in));
  std::vector<tables::Table> one;
  one.push_back(std::move(table));
  Remarks unheard;
  return CollectSamples(std::move(one), roles, after, unheard);
}

}  // namespace

absl::StatusOr<std::vector<TestRecord>> CollectTests(std::vector<tables::Table> tables,
                                                     ColumnRoles roles, std::optional<double> after,
                                                     const Samples& fitted, Remarks& remarks) {
  if (roles.states.empty())
    roles.states.assign(fitted.names.begin(), fitted.names.begin() + fitted.states);
  std::vector<TestRecord> records;
  for (tables::Table& table : tables) {
    std::vector<tables::Table> one;
    one.push_back(table);
    Remarks own;
    absl::StatusOr<Samples> record = CollectSamples(std::move(one), roles, after, own);
    if (!record.ok()) return record.status();
    std::ranges::move(own.warnings, std::back_inserter(remarks.warnings));
    if (record->t.size() < 2)
      return absl::InvalidArgumentError(record->sources[0] + " has too few rows for a test");
    if (!record->time_unit.empty() && !fitted.time_unit.empty() &&
        record->time_unit != fitted.time_unit) {
      return absl::InvalidArgumentError(
          absl::StrCat(record->sources[0], " has the time in ", tables::Quote(record->time_unit),
                       ", but the fitted data have it in ", tables::Quote(fitted.time_unit)));
    }
    for (int v = 0; v < record->variables(); ++v) {
      const std::string& unit = record->units[v];
      if (unit.empty() || fitted.units[v].empty() || unit == fitted.units[v]) continue;
      return absl::InvalidArgumentError(
          absl::StrCat(record->sources[0], " has ", record->names[v], " in ", tables::Quote(unit),
                       ", but the fitted data have it in ", tables::Quote(fitted.units[v])));
    }
    records.push_back(TestRecord{*std::move(record), std::nullopt});
    if (roles.inputs.empty() || records.back().rows.pieces.size() == 1) continue;
    absl::StatusOr<Samples> inputs = CollectInputsOfTest(std::move(table), roles, after);
    if (!inputs.ok()) return inputs.status();
    records.back().inputs = *std::move(inputs);
  }
  return records;
}

absl::Status ScoreTests(std::span<const TestRecord> records, bool with_plot_data,
                        const base::Limits& limits, codegen::Cache& cache, base::Executor& executor,
                        v1::FitResult& result) {
  const auto count = static_cast<double>(records.size());
  for (const TestRecord& test : records) {
    const Samples& record = test.rows;
    executor.Report("testing", result.tests_size() / count);
    const auto run = RunFreely({result.surrogate(), test, limits, cache, executor}, record);
    if (!run.ok()) return run.status();
    const std::size_t room = kPlottedTestValues / records.size() / (2 * record.states + 1);
    *result.add_tests() =
        Score(record, *run, with_plot_data ? std::min(room, kPlottedTestRows) : 0);
  }
  return absl::OkStatus();
}

}  // namespace malkus::identify
