#include "server/engine/solve/batch/lane_job.h"

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/codegen/lanes/admission.h"
#include "server/engine/system/lumping.h"

namespace malkus::solve {
namespace {

namespace lanes = codegen::lanes;

constexpr std::size_t kValuesPerLane = 512;

// Its outputs are the number of rows that wait, and then those rows.
class RowKeeper final : public lanes::Reducer {
 public:
  explicit RowKeeper(std::int64_t capacity) : capacity_(capacity) {}

  std::string Key() const override { return absl::StrCat("rows", capacity_); }

  Code Open(lanes::Builder& b, std::size_t row_width) const override {
    using namespace lanes;  // NOLINT(google-build-using-namespace): for the operators
    const int first = b.AddOutputs(static_cast<int>(1 + capacity_ * row_width));
    const Variable count = b.New();
    const auto is_full = [count, most = static_cast<double>(capacity_)] { return *count >= most; };
    count.SetIf(is_full(), b.Number(0.0));
    Code code{.finish = [&b] { return b.Number(1.0); }};
    code.add = [&b, count, first](std::span<const expr::Expr> row) {
      for (double place = first + 1; const expr::Expr value : row)
        b.Put(place++ + static_cast<double>(row.size()) * *count, value);
      count.Add(b.Number(1.0));
      b.Put(first, *count);
    };
    code.is_full = is_full;
    return code;
  }

 private:
  std::int64_t capacity_;
};

std::int64_t FirstRowNeeded(const Batch::Plan& plan, const Grid& grid) {
  if (plan.last_row_only && grid.is_even()) return grid.last_row;
  if (!plan.rows_from) return 0;
  const auto rows = std::views::iota(std::int64_t{0}, grid.last_row);
  return std::ranges::lower_bound(rows, *plan.rows_from, {},
                                  [&](std::int64_t row) { return grid.Time(row); }) -
         rows.begin();
}

// A power of two, so that most other counts need no new code.
int GivenRows(const Grid& grid) {
  return grid.is_even() ? 0 : static_cast<int>(std::bit_ceil(grid.given->times.size()));
}

bool SuitsLanes(const Batch::Plan& plan, const Grid& grid) {
  return !plan.one_by_one && plan.options.solver != Solver::kCvode && !plan.options.checkpoint &&
         !HasRecordingEvents(*plan.system) && grid.span > 0;
}

}  // namespace

std::optional<LaneJob> LaneJob::Of(const Batch::Plan& plan, const Grid& grid) {
  if (!SuitsLanes(plan, grid)) return std::nullopt;
  const engine::Values& values = plan.options.values;
  std::shared_ptr<const engine::System> system =
      engine::Lump(*plan.system, values, plan.varied, grid.t_start);
  if (system == nullptr) system = plan.system;
  const int order = TaylorOrderFor(plan.options.rtol);
  if (!lanes::Admits(*system, codegen::StructureOf(*system, grid.t_start, values), order))
    return std::nullopt;
  Problem problem(std::make_shared<const engine::System>(
                      lanes::WithStartAsColumns(*system, values, plan.varied)),
                  grid, plan.options);
  if (std::ranges::find_first_of(plan.varied, problem.structure().shaping_parameters) !=
      plan.varied.end())
    return std::nullopt;
  return LaneJob(plan, std::move(problem));
}

LaneJob::LaneJob(const Batch::Plan& plan, Problem problem)
    : plan_(&plan),
      problem_(std::move(problem)),
      report_(lanes::ReportOf(problem_.structure())),
      first_row_(FirstRowNeeded(plan, problem_.grid())),
      rows_(Rows::Holding(kValuesPerLane, ColumnCount(*plan.system), 0)) {}

codegen::Variant LaneJob::Variant() const {
  std::shared_ptr<const lanes::Reducer> reducer = plan_->reducer;
  if (reducer == nullptr)
    reducer = std::make_shared<RowKeeper>(static_cast<std::int64_t>(rows_.capacity()));
  return {.taylor_order = TaylorOrderFor(problem_.rtol()),
          .lanes = std::make_shared<const lanes::Setup>(
              lanes::Setup{plan_->varied, reducer, report_, GivenRows(problem_.grid()),
                           plan_->last_row_only && problem_.grid().is_even()}),
          .relative = problem_.relative()};
}

std::vector<double> LaneJob::Uniforms(const codegen::Program& program) const {
  const Grid& grid = problem_.grid();
  std::map<lanes::Setting, std::vector<double>> settings = {
      {lanes::Setting::kSpan, {grid.span}},
      {lanes::Setting::kEndTime, {grid.t_end}},
      {lanes::Setting::kFirstRow, {static_cast<double>(first_row_)}},
      {lanes::Setting::kLastRow, {static_cast<double>(grid.last_row)}}};
  if (!grid.is_even()) {
    (settings[lanes::Setting::kRowElapsed] = grid.given->elapsed).resize(GivenRows(grid));
    (settings[lanes::Setting::kRowTimes] = grid.given->times).resize(GivenRows(grid));
  }
  const Point point(program.system.point, 0);
  const expr::Evaluator::Leaves others = problem_.ProgramLeaves(point);
  const auto& [scalars, arrays] = program.lanes->uniforms;
  std::vector<expr::NodeId> nodes = arrays;
  for (const lanes::Uniforms::Scalar& each : scalars) nodes.push_back(each.node);
  expr::Evaluator values(program.system.graph, nodes);
  values.Evaluate([&](const expr::Node& leaf) {
    for (const auto& [which, value] : settings) {
      if (static_cast<int>(which) == leaf.payload) return std::span(value);
    }
    return others(leaf);
  });
  std::vector<double> uniforms;
  for (const auto& [node, element] : scalars) uniforms.push_back(values[node][element]);
  for (const expr::NodeId id : arrays) std::ranges::copy(values[id], std::back_inserter(uniforms));
  return uniforms;
}

void LaneJob::DeliverRows(std::size_t run, Outputs kept, Batch::Observer& observer) {
  const auto count = static_cast<std::size_t>(kept[0]);
  for (std::size_t row = 0; row < count; ++row) {
    for (std::size_t c = 0; c < rows_.columns(); ++c)
      *rows_.end_of_column(c) = kept[1 + row * rows_.columns() + c];
    rows_.Extend(1);
  }
  if (count > 0) observer.Add(run, rows_);
  rows_.Clear();
}

bool LaneJob::DeliverIfFull(std::size_t run, Outputs outputs, Batch::Observer& observer) {
  if (plan_->reducer != nullptr || outputs[report_.reduced] < static_cast<double>(rows_.capacity()))
    return false;
  DeliverRows(run, outputs.From(report_.reduced), observer);
  return true;
}

bool LaneJob::Deliver(std::size_t run, Outputs outputs, Batch::Observer& observer) {
  if (!(outputs[lanes::Report::kSteps] > 0)) return false;
  const Grid& grid = problem_.grid();
  const auto count = [&](int output) {
    return output < 0 ? 0 : static_cast<std::int64_t>(outputs[output]);
  };
  const double stop = report_.stop < 0 ? kInfinity : outputs[report_.stop];
  const bool stopped = stop < kInfinity;
  if (plan_->reducer == nullptr) {
    DeliverRows(run, outputs.From(report_.reduced), observer);
  } else if (stop >= plan_->rows_from.value_or(stop)) {
    observer.AddReduced(run, outputs.From(report_.reduced));
  }
  observer.End(
      run,
      {.solver = "taylor",
       .steps = count(lanes::Report::kSteps),
       .switches = count(report_.switches),
       .events = count(report_.events),
       .rows =
           (stopped ? grid.RowsBefore(stop - grid.t_start - SameInstant(stop)) : grid.last_row) + 1,
       .stopped = stopped},
      nullptr);
  return true;
}

}  // namespace malkus::solve
