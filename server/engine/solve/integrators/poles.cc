#include "server/engine/solve/integrators/poles.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// Whether a rate falls to half or less when the point is moved back along its path by a few hundred
// roundings, and again when it is moved far more. One that is large only because of stiffness does
// not.
bool IsLostInRounding(Workspace& workspace, std::int64_t element) {
  const Point& point = workspace.point();
  const std::vector<double> before(point.data(), point.state().data() + point.state().size());
  const double* const now = workspace.Rates();
  const std::vector<double> rates(now, now + point.state().size());
  const auto behind = [&](double roundings) {
    point.layout().state.ForEach([&](std::int64_t i) {
      point.state()[i] -= std::copysign(roundings * kEpsilon * point.state()[i], rates[i]);
    });
    point.elapsed() -= roundings * kEpsilon * point.elapsed();
    const double rate = std::abs(workspace.Rates()[element]);
    std::ranges::copy(before, point.data());
    return rate;
  };
  const double near = behind(512);
  return near < std::abs(rates[element]) / 2 && behind(32768) < near / 2;
}

}  // namespace

bool IsAtPole(Workspace& workspace, const Problem& problem) {
  const std::span<double> state = workspace.point().state();
  const double* const rates = workspace.Rates();
  std::int64_t fastest = 0;
  double most = 0;  // In tolerances per unit time.
  workspace.point().layout().state.ForEach([&](std::int64_t i) {
    const double speed = std::abs(rates[i]) / problem.Tolerance(workspace.point(), i);
    if (speed > most) fastest = i;
    most = std::max(most, speed);
  });
  const double here = std::abs(rates[fastest]);
  if (most * SameInstant(workspace.point().elapsed()) > 1 && IsLostInRounding(workspace, fastest)) {
    return true;
  }

  // Away from a pole a rate falls on both sides. Away from an equilibrium, however stiff, it rises.
  constexpr double kNear = 30;  // Tolerances.
  const double x = state[fastest];
  const double tolerance = problem.Tolerance(workspace.point(), fastest);
  const auto rate_at = [&](double tolerances) {
    state[fastest] = x + tolerances * tolerance;
    const double rate = workspace.Rates()[fastest];
    state[fastest] = x;
    return std::abs(rate);
  };
  const auto falls = [&](double side) {
    const double near = rate_at(side * kNear);
    return here > 2 * near && near > 2 * rate_at(side * 10 * kNear);
  };
  return !workspace.is_taylor() && falls(-1) && falls(1);
}

}  // namespace malkus::solve
