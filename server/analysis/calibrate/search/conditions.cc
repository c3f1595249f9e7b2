#include "server/analysis/calibrate/search/conditions.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "server/analysis/calibrate/search/gates.h"
#include "server/analysis/calibrate/search/steady_state.h"
#include "server/analysis/calibrate/search/tangent_state.h"
#include "server/base/poll.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/expr/text.h"
#include "server/engine/solve/run/driver.h"

namespace malkus::calibrate {
namespace {

// A model that comes to rest takes a few thousand steps. One that oscillates would take them for
// ever.
constexpr std::int64_t kMostStepsToRest = 200'000;

// For each parameter: whether a run reads it.
std::vector<bool> AreRead(engine::System system) {
  std::vector<expr::NodeId> roots = expr::NodesAt(engine::OtherFormulasOf(system));
  for (const auto& each : system.variables) roots.insert(roots.end(), {each.rate, each.initial});
  for (const auto& each : system.clocks) roots.insert(roots.end(), {each.period, each.offset});
  for (const auto& each : system.held) roots.push_back(each.initial);
  for (const auto& each : system.unknowns) roots.push_back(each.guess);
  for (const auto& each : system.columns) roots.push_back(each.node);
  std::vector<bool> are_read(system.parameters.size());
  for (const expr::NodeId id : expr::NodesNeededBy(system.graph, roots)) {
    if (system.graph[id].op == expr::Op::kParameter) are_read[system.graph[id].payload] = true;
  }
  return are_read;
}

// Makes the start values that read a stand-in read the steady state, and so their tangents.
void FollowStandIns(const Condition& of, engine::System& system) {
  const int directions = system.tangents.count();
  expr::Tangent tangent(system.graph, directions);
  std::vector<std::vector<expr::NodeId*>> pieces(of.keeps.size());
  for (std::size_t v = 0, next = of.keeps.size(); v < of.keeps.size() && directions > 0; ++v) {
    for (int i = 0; i < tangent.PieceCount(system.variables[v].size); ++i)
      pieces[v].push_back(&system.variables[next++].initial);
  }
  if (directions > 0) engine::SeedParameters(system.tangents, system.graph, tangent);
  expr::NodeMap steady;
  for (const int v : of.stand_ins) {
    steady[of.system->variables[v].initial] = system.variables[v].initial;
    tangent.Set(system.variables[v].initial, expr::NodesAt(pieces[v]));
  }
  for (std::size_t v = 0; v < of.keeps.size(); ++v) {
    if (of.keeps[v]) continue;
    expr::NodeId& initial = system.variables[v].initial;
    initial = expr::Substitute(system.graph, initial, steady);
    if (directions > 0) expr::Assign(pieces[v], tangent.Of(initial));
  }
}

solve::Failure NoSteadyState(const SteadyState& rest, double t) {
  const std::string path = rest.restless();
  return {t, path,
          "it comes to no steady state" + (path.empty() ? "" : ": " + path + " is still changing")};
}

}  // namespace

Conditions::Conditions(const Problem& problem, codegen::Cache& cache,
                       const base::Executor& executor)
    : problem_(problem),
      cache_(cache),
      executor_(executor),
      are_dynamic_(problem.quantities.size()) {
  for (const Experiment& each : problem.experiments)
    duration_ = std::max(duration_, each.options.t_end);
  std::map<const engine::System*, std::vector<bool>> are_read;
  std::map<std::tuple<const engine::System*, std::vector<int>, std::vector<bool>>, Code> codes;
  for (const Condition& each : problem.conditions) {
    base::Poll();
    Variant variant;
    const engine::System* const system = each.system.get();
    if (!are_read.contains(system)) are_read[system] = AreRead(*system);
    for (const auto [quantity, parameter] : each.ties) {
      if (!are_read[system][parameter]) continue;
      variant.quantities.push_back(quantity);
      variant.parameters.push_back(parameter);
      are_dynamic_[quantity] = true;
    }
    // What moves only the steady state gets a parameter that nothing reads, for its stride.
    int spare = static_cast<int>(system->parameters.size());
    for (const int quantity :
         each.before < 0 ? std::vector<int>() : variants_[each.before].quantities) {
      if (std::ranges::count(variant.quantities, quantity) > 0) continue;
      variant.quantities.push_back(quantity);
      variant.parameters.push_back(spare++);
    }
    Code& code = codes[{system, variant.parameters, each.keeps}];
    if (code.system == nullptr) code = WithDirections(each, variant.parameters);
    if (code.structure == nullptr || !code.structure->shaping_parameters.empty()) {
      code.structure = std::make_shared<const codegen::Structure>(
          codegen::StructureOf(*code.system, each.options.t_start, each.options.values));
    }
    variant.code = code;
    variants_.push_back(std::move(variant));
  }
}

Conditions::Code Conditions::WithDirections(const Condition& of, std::span<const int> parameters) {
  engine::System system = *of.system;
  std::vector<engine::Tangents::Direction> directions;
  for (const int parameter : parameters) {
    if (parameter == std::ssize(system.parameters))
      system.parameters.push_back({"the steady state", {1}});
    directions.push_back({system.parameters[parameter].path, parameter});
  }
  std::vector<int> gates = AddGates(system);
  std::vector<bool> keeps = of.keeps;
  if (!directions.empty()) {
    system = engine::WithTangents(std::move(system), std::move(directions));
    const expr::Tangent tangent(system.graph, system.tangents.count());
    for (std::size_t v = 0; v < of.keeps.size(); ++v)
      keeps.insert(keeps.end(), tangent.PieceCount(system.variables[v].size), of.keeps[v]);
  }
  std::vector<int> starts(system.variables.size(), -1);
  for (std::size_t v = 0; v < keeps.size(); ++v) {
    if (!keeps[v]) continue;
    engine::Variable& variable = system.variables[v];
    starts[v] = static_cast<int>(system.parameters.size());
    system.parameters.push_back(
        {variable.path, std::vector<double>(expr::ElementCount(variable.size))});
    variable.initial = system.graph.Parameter(starts[v], variable.size);
  }
  if (!of.stand_ins.empty()) FollowStandIns(of, system);
  return {std::make_shared<const engine::System>(std::move(system)), nullptr, std::move(starts),
          std::move(gates)};
}

// The state's tangents are for a change of each parameter by its stride, which is the quantity's in
// both runs. Of the directions of one quantity, the first takes them.
void Conditions::StartFrom(const Trace& steady, int condition, const Trace& own,
                           engine::Values& values) const {
  const Condition& of = problem_.conditions[condition];
  const auto& [system, structure, starts, gates] = variants_[condition].code;
  const int size = StateSizeOf(*of.system);
  Eigen::MatrixXd tangents = Eigen::MatrixXd::Zero(size, std::ssize(own.quantities));
  std::vector<Eigen::Index> takers;
  for (const int quantity : steady.quantities)
    takers.push_back(std::ranges::find(own.quantities, quantity) - own.quantities.begin());
  ForEachSlope(*variants_[of.before].code.system, size,
               [&](int i, int j, std::int64_t k) { tangents(i, takers[j]) += steady.end[k]; });
  std::vector<double> state(steady.end.begin(), steady.end.begin() + size);
  state.resize(size + tangents.size());
  ForEachSlope(*system, size, [&](int i, int j, std::int64_t k) { state[k] = tangents(i, j); });
  auto next = state.begin();
  for (std::size_t v = 0; v < starts.size(); ++v) {
    const int count = expr::ElementCount(system->variables[v].size);
    if (starts[v] >= 0) std::copy_n(next, count, values.Set(*system, starts[v]).begin());
    next += count;
  }
}

std::shared_ptr<const Trace> Conditions::Run(int condition, const Eigen::VectorXd& values,
                                             const Record& record, int end_row,
                                             std::int64_t most_steps) {
  const Condition& of = problem_.conditions[condition];
  Variant& variant = variants_[condition];
  const int columns = static_cast<int>(of.system->columns.size());
  const auto trace =
      std::make_shared<Trace>(Trace{.times = {record.times.begin(), record.times.begin() + end_row},
                                    .openings = OpeningTimes(problem_, record, end_row, columns),
                                    .quantities = variant.quantities,
                                    .columns = columns});
  for (const int quantity : variant.quantities) trace->values.push_back(values[quantity]);
  {
    const std::lock_guard lock(mutex_);
    const std::shared_ptr<const Trace> last = variant.last[std::this_thread::get_id()];
    if (last != nullptr && last->values == trace->values && last->times == trace->times &&
        last->openings == trace->openings)
      return last;
  }
  solve::RunOptions options = of.options;
  for (std::size_t j = 0; j < variant.parameters.size(); ++j)
    options.values.Set(*variant.code.system, variant.parameters[j])[0] = trace->values[j];
  for (int c = 0; c < columns; ++c) {
    if (const int gate = variant.code.gates[c]; gate >= 0)
      options.values.Set(*variant.code.system, gate)[0] = trace->openings[c];
  }
  if (of.before >= 0) {
    const std::shared_ptr<const Trace> steady =
        Run(of.before, values, {.times = {HUGE_VAL}}, 1, most_steps);
    if ((trace->failure = steady->failure)) {
      trace->failure->cause =
          expr::Cat("in the pre-equilibration under ", problem_.conditions[of.before].name, ", ",
                    steady->failure->cause);
    } else {
      StartFrom(*steady, condition, *trace, options.values);
    }
  }
  if (!trace->failure) Integrate(condition, std::move(options), most_steps, *trace);
  const std::lock_guard lock(mutex_);
  return variant.last[std::this_thread::get_id()] = trace;
}

void Conditions::Integrate(int condition, solve::RunOptions options, std::int64_t most_steps,
                           Trace& trace) {
  const Code& code = variants_[condition].code;
  const bool settles = std::isinf(trace.times.back());
  SteadyState rest(*code.system, StateSizeOf(*problem_.conditions[condition].system), options,
                   duration_);
  if (settles) most_steps = std::min(most_steps, kMostStepsToRest);
  options.times = trace.times;
  for (bool goes_on = true; goes_on;) {
    if (settles) options.times.back() = rest.end_of_leg();
    const auto run = solve::Run::Create(code.system, options, cache_, code.structure);
    if (!run.ok()) {
      trace.failure = {options.t_start, "", std::string(run.status().message())};
      break;
    }
    // A further leg gives the last row anew.
    if (options.checkpoint) trace.rows.pop_back();
    const bool has_failed = !solve::Drive(**run, executor_, [&](const solve::Rows& rows) {
      for (std::size_t i = 0; i < rows.count(); ++i) {
        std::vector<double>& row = trace.rows.emplace_back(rows.columns() - 1);
        for (std::size_t c = 0; c < row.size(); ++c) row[c] = rows.column(1 + c)[i];
      }
      return (*run)->statistics().steps <= most_steps;
    });
    const solve::Statistics statistics = (*run)->statistics();
    {
      const std::lock_guard lock(mutex_);
      statistics_.Add(statistics);
    }
    if ((most_steps -= statistics.steps) < 0) {
      // Where it was cut off depends on the clock, which must not show in the result.
      trace.rows.clear();
      trace.failure =
          settles ? NoSteadyState(rest, options.checkpoint ? options.checkpoint->elapsed : 0)
                  : solve::Failure{0, "", "it takes far more steps than at the guess"};
    } else if (has_failed) {
      trace.failure = (*run)->failure();
    } else if (statistics.stopped) {
      // The event's own row stands for all that are missing.
      trace.ended = (*run)->t();
      trace.rows.resize(trace.times.size(), std::vector(trace.rows.back()));
    }
    if (trace.failure || !settles) break;
    options.checkpoint = (*run)->Save();
    trace.end = options.checkpoint->state;
    options.times.resize(1);
    goes_on = !trace.ended && rest.GoesOnFrom(*options.checkpoint);
    if (!goes_on && !trace.ended && !rest.is_reached())
      trace.failure = NoSteadyState(rest, (*run)->t());
  }
  if (trace.failure && trace.rows.size() == trace.times.size()) trace.rows.pop_back();
}

solve::Statistics Conditions::statistics() const {
  const std::lock_guard lock(mutex_);
  return statistics_;
}

}  // namespace malkus::calibrate
