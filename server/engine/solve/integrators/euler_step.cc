#include "server/engine/solve/integrators/euler_step.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// Of a tolerance, by which the state may change; and of the time left, which bounds the step when
// nothing changes yet.
constexpr double kShareOfTolerance = 1e-2;
constexpr double kShareOfRoom = 1e-13;
constexpr double kShareOfTimeToFold = 1e-6;
constexpr double kShareOfTimeToRest = 1e-3;

bool AllFinite(const codegen::Layout& layout, const double* values) {
  bool finite = true;
  layout.ForEach([&](std::int64_t i) { finite = finite && std::isfinite(values[i]); });
  return finite;
}

bool IsUndefinedOnlyWhenFrozen(const Problem& problem, Workspace& workspace) {
  const Point& point = workspace.point();
  workspace.Probe();
  if (AllFinite(point.layout().state, workspace.Rates()) &&
      AllFinite(point.layout().guards, point.guards(Point::PerGuard::kValue).data())) {
    return false;
  }
  return AllFinite(point.layout().state, problem.RatesAsWritten(point).data());
}

// Of roots, as last probed.
std::int64_t NegativeBases(const Workspace& workspace) {
  const std::span<const double> values = workspace.point().guards(Point::PerGuard::kValue);
  std::int64_t count = 0;
  for (const codegen::Switch& each : workspace.program().system.switches) {
    if (each.kind != codegen::Switch::Kind::kRoot) continue;
    count += std::ranges::count_if(values.subspan(each.offset, expr::ElementCount(each.size)),
                                   [](double base) { return base < 0; });
  }
  return count;
}

}  // namespace

bool IsAtSingularPoint(const Problem& problem, Workspace& workspace) {
  if (workspace.unknowns() == nullptr) return false;
  workspace.Expand();
  const double soon = kShareOfTimeToFold *
                      std::max(workspace.point().elapsed(), kLeastAgeOfRun * problem.grid().span);
  return std::ranges::any_of(workspace.program().algebraic.unknowns, [&](const auto& unknown) {
    const auto at = [&](int k) { return std::abs(workspace.Row(k)[unknown.series]); };
    return !(at(3) * soon <= at(2) + at(1) / soon);
  });
}

bool TryComingToRest(const Problem& problem, Workspace& workspace) {
  const Point& point = workspace.point();
  const std::span<double> state = point.state();
  const std::vector<double> before(state.begin(), state.end());
  const std::vector<double> unknowns = workspace.unknowns()->Values();
  const std::vector<double> rates = problem.RatesAsWritten(point);
  std::vector<std::int64_t> emptied;
  point.layout().state.ForEach([&](std::int64_t i) {
    const double size = std::abs(state[i]);
    if (size <= problem.Tolerance(codegen::kDrainShare * point.peaks()[i]) &&
        size < kShareOfTimeToRest * point.elapsed() * std::abs(rates[i])) {
      emptied.push_back(i);
    }
  });
  workspace.unknowns()->DropSmall();
  if (emptied.empty() && workspace.unknowns()->Values() == unknowns) return false;
  for (const std::int64_t i : emptied) state[i] = 0;
  const double* const at_rest = workspace.Rates();
  if (!workspace.is_unsolved() && workspace.unknowns()->IsSingular() &&
      std::ranges::all_of(emptied, [&](std::int64_t i) { return at_rest[i] == 0; })) {
    return true;
  }
  std::ranges::copy(before, state.begin());
  workspace.unknowns()->Set(unknowns);
  workspace.Probe();
  return false;
}

bool TryEulerStep(const Problem& problem, Workspace& workspace, double room, double stride) {
  const Point& point = workspace.point();
  const bool on_border =
      IsUndefinedOnlyWhenFrozen(problem, workspace) || IsAtSingularPoint(problem, workspace);
  const std::int64_t negative_bases = NegativeBases(workspace);
  const std::vector<double> before(point.state().begin(), point.state().end());
  const double start = point.elapsed();
  const std::vector<double> rates = problem.RatesAsWritten(point);
  const std::span<double> state = point.state();
  double longest = room;
  point.layout().state.ForEach([&](std::int64_t i) {
    const double peak = problem.relative() ? point.peaks()[i] : 0;
    if (problem.relative() && peak == 0) return;
    const double tolerance = problem.Tolerance(std::abs(state[i]) + codegen::kShareOfPeak * peak);
    longest = std::min(longest, kShareOfTolerance * tolerance / std::abs(rates[i]));
  });
  // The border lies a few roundings ahead, or a few thousand if the guard's own are larger.
  double h = std::min(room, std::max(std::min(longest, stride * kShareOfRoom * room),
                                     stride * 4 * SameInstant(start)));
  for (int attempt = 0; attempt == 0 || (attempt < 4 && h <= longest); ++attempt, h *= 16) {
    point.layout().state.ForEach([&](std::int64_t i) { state[i] = before[i] + h * rates[i]; });
    point.elapsed() = start + h;
    if (on_border || IsUndefinedOnlyWhenFrozen(problem, workspace)) return true;
    if (h <= longest && NegativeBases(workspace) > negative_bases) return true;
  }
  std::ranges::copy(before, state.begin());
  point.elapsed() = start;
  return false;
}

}  // namespace malkus::solve
