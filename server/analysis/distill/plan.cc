#include "server/analysis/distill/plan.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "server/analysis/distill/excitation.h"
#include "server/analysis/distill/signals.h"
#include "server/analysis/sweep/design.h"
#include "server/base/messages.h"
#include "server/engine/expr/text.h"
#include "server/io/tables/text.h"
#include "server/language/flatten/analysis.h"
#include "server/language/flatten/recorded_value.h"

namespace malkus::distill {
namespace {

using expr::Cat;

constexpr std::size_t kMostHeldOutRuns = 4;
// Each run is a trajectory of the fit, and takes about this much memory before its first row.
constexpr std::int64_t kBytesOfRun = 64 << 10;

bool IsVariedInput(const Plan::Run& run, const std::string& path) {
  return std::ranges::any_of(
      run, [&](const language::VariedPath& each) { return !each.init && each.path == path; });
}

// Between two whole numbers it is whole if it can be, since it may be a count.
double Between(double low, double high) {
  double middle = low / 2 + high / 2;
  if (low == std::floor(low) && high == std::floor(high) && high - low > 1)
    return std::floor(middle);
  const double exact = middle;
  const bool tidies =
      absl::SimpleAtod(absl::StrFormat("%.14g", exact), &middle) && low < middle && middle < high;
  return tidies ? middle : exact;
}

// Runs in which each varied input lies midway between two of its fitted values, spread over their
// range. Every second input goes through its range backwards, so that they do not keep step.
std::vector<Plan::Run> HeldOutRuns(const std::vector<Plan::Run>& fitted) {
  std::vector<std::vector<double>> middles(fitted[0].size());
  std::size_t count = 0;
  for (std::size_t p = 0; p < middles.size(); ++p) {
    if (fitted[0][p].init) continue;
    std::set<double> values;
    for (const Plan::Run& run : fitted) values.insert(run[p].value);
    for (auto high = std::next(values.begin()); high != values.end(); ++high)
      middles[p].push_back(Between(*std::prev(high), *high));
    if (p % 2 == 1) std::ranges::reverse(middles[p]);
    count = std::max(count, std::min(middles[p].size(), kMostHeldOutRuns));
  }
  std::vector<Plan::Run> runs;
  for (std::size_t i = 0; i < count; ++i) {
    const auto spread = [&](const auto& list) {
      return list[(2 * i + 1) * list.size() / (2 * count)];
    };
    Plan::Run& run = runs.emplace_back(spread(fitted));
    for (std::size_t p = 0; p < run.size(); ++p) {
      if (!middles[p].empty()) run[p].value = spread(middles[p]);
    }
  }
  return runs;
}

absl::Status AddRuns(const v1::DistillRequest& request, const base::Limits& limits, Plan& plan) {
  if (request.vary().empty() && request.draws() == 0) {
    plan.fitted.emplace_back();
    return absl::OkStatus();
  }
  const absl::StatusOr<sweep::Design> design = sweep::Design::Create(
      {.vary = request.vary(), .draws = request.draws(), .seed = request.options().seed()},
      limits.sweep_runs);
  if (!design.ok()) return design.status();
  if (std::cmp_greater(design->run_count(), limits.fit_bytes / kBytesOfRun))
    return base::OverLimit("the size of the runs' rows in bytes", limits.fit_bytes,
                           "--max-fit-bytes");
  for (std::uint64_t run = 0; run < design->run_count(); ++run)
    plan.fitted.push_back(design->PathsOf(run));
  if (!request.options().skip_validation()) plan.held_out = HeldOutRuns(plan.fitted);
  return absl::OkStatus();
}

struct RestingInput {
  std::string path;
  bool is_array = false;
  std::vector<double> values = {0};  // Also of one that has no value.
};

void Excite(const std::vector<RestingInput>& inputs, const v1::SimulationDefaults& own,
            Plan& plan) {
  const v1::RunOptions& run = plan.options;
  const double t_start = run.has_t_start() ? run.t_start() : own.t_start();
  const double span = (run.has_t_end() ? run.t_end() : own.t_end()) - t_start;
  const double dt = run.has_dt() ? run.dt() : own.has_dt() ? own.dt() : span / 1000;
  if (!(span > 0 && dt > 0 && std::isfinite(span + dt))) return;
  std::size_t count = 0;
  for (const RestingInput& input : inputs) count += input.values.size();
  const Excitation excitation(t_start, span, dt, count);
  for (std::size_t number = 0; const auto& [path, is_array, values] : inputs) {
    std::string signals;
    for (std::size_t i = 0; i < values.size(); ++i) {
      signals += Cat(i == 0 ? "" : ", ", excitation.Signal(number++, values[i]));
      plan.defaults.emplace_back(is_array ? Cat(path, "[", i, "]") : path, values[i]);
    }
    v1::Definition& set = *plan.options.mutable_overrides()->add_set();
    set.set_name(path);
    set.set_expression(is_array ? Cat("[", signals, "]") : signals);
    plan.notes.push_back(Cat("nothing drives ", path, ", so it is excited around ", values[0],
                             " by ", excitation.Describe(values[0]), "; ",
                             base::Mention("overrides.set"), " gives it another signal"));
  }
}

// Looks at what the inputs would be if they were left alone.
absl::Status SurveyInputs(const v1::ModelSource& source, const base::Limits& limits, Plan& plan) {
  v1::Overrides overrides = plan.options.overrides();
  overrides.clear_record();
  for (const std::string& entry : plan.inputs) overrides.add_record(PathOfEntry(entry));
  const language::Analysis analysis(source, overrides, limits, language::MayLackValue::kAnything);
  if (!analysis.status().ok()) return absl::OkStatus();
  const engine::System& system = analysis.flattened().system;
  std::vector<RestingInput> resting;
  std::int64_t elements = 0;
  std::vector<std::string> paths;
  for (const std::string& path : overrides.record())
    std::ranges::move(language::PartsOfColumn(system, path), std::back_inserter(paths));
  for (const std::string& path : paths) {
    const expr::NodeId node = language::ColumnOf(system, path);
    const bool is_varied = IsVariedInput(plan.fitted[0], path);
    if (node == expr::kNoNode && !is_varied) resting.push_back({path});
    if (node == expr::kNoNode || system.graph[node].varies) continue;
    if ((elements += is_varied ? 1 : expr::ElementCount(system.graph.size(node))) > limits.terms)
      return base::OverLimit("the number of states and inputs", limits.terms, "--max-terms");
    std::vector<double> values = language::ConstantValues(system, node);
    if (!is_varied) {
      resting.push_back({path, system.graph.size(node) != expr::kScalar, std::move(values)});
      continue;
    }
    // A default outside the fitted range would make the surrogate extrapolate unasked.
    const auto varied = std::ranges::find(plan.fitted[0], path, &language::VariedPath::path) -
                        plan.fitted[0].begin();
    const auto value_of = [varied](const Plan::Run& run) { return run[varied].value; };
    const auto [low, high] = std::ranges::minmax_element(plan.fitted, {}, value_of);
    plan.defaults.emplace_back(path, std::clamp(values[0], value_of(*low), value_of(*high)));
  }
  Excite(resting, analysis.model().simulation(), plan);
  return absl::OkStatus();
}

}  // namespace

std::string PathOfEntry(const std::string& entry) {
  return std::string(tables::Trim(std::string_view(entry).substr(entry.find('=') + 1)));
}

absl::StatusOr<Plan> MakePlan(const v1::DistillRequest& request, const base::Limits& limits) {
  if (request.states_size() + request.inputs_size() + request.vary_size() > limits.terms)
    return base::OverLimit("the number of states and inputs", limits.terms, "--max-terms");
  Plan plan = {.options = request.run(),
               .inputs = {request.inputs().begin(), request.inputs().end()}};
  if (absl::Status status = AddRuns(request, limits, plan); !status.ok()) return status;
  for (const language::VariedPath& varied : plan.fitted[0]) {
    if (!varied.init && std::ranges::count(plan.inputs, varied.path, PathOfEntry) == 0)
      plan.inputs.push_back(varied.path);
  }

  v1::Overrides& overrides = *plan.options.mutable_overrides();
  if (!request.states().empty()) overrides.clear_record();
  if (request.states().empty() && overrides.record().empty() && !request.inputs().empty())
    return absl::InvalidArgumentError(base::Mention("inputs") + " needs " +
                                      base::Mention("states"));
  for (const auto* entries : {&request.states(), &request.inputs()}) {
    for (const std::string& entry : *entries) {
      const std::string path = PathOfEntry(entry);
      if (std::ranges::count(overrides.record(), path) == 0 && !IsVariedInput(plan.fitted[0], path))
        overrides.add_record(path);
    }
  }
  std::set<std::string> listed;
  for (const std::string& entry : plan.inputs) listed.insert(PathOfEntry(entry));
  plan.doubts = DoubtUnlistedSignals(request.model(), plan.options, plan.fitted[0], listed,
                                     request.options().library(), limits);
  if (plan.inputs.empty()) return plan;
  if (absl::Status status = SurveyInputs(request.model(), limits, plan); !status.ok())
    return status;
  return plan;
}

}  // namespace malkus::distill
