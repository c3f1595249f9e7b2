#include "server/solve/taylor.h"

#include <algorithm>
#include <cmath>

#include "server/solve/rounding.h"

namespace malkus::solve {
namespace {

constexpr double kLookAhead = 2;

// A step that does not change the time, or that underflows, makes no progress.
bool IsTooShort(double h, double t) { return !(h > std::max(SameInstant(t), 1e-280)); }

}  // namespace

int TaylorOrderFor(double rtol) {
  // Jorba and Zou (2005) find -ln(tol)/2 + 1 best when arithmetic is all that a step costs.
  return std::clamp(static_cast<int>(std::ceil(2 - std::log(rtol) / 2)), 6, 20);
}

double TaylorIntegrator::StepAllowed() {
  workspace_.Expand();
  const double radius = workspace_.Radius();
  return IsTooShort(radius, workspace_.point().elapsed()) ? 0 : radius;
}

std::optional<double> TaylorIntegrator::Propose(double room, double /*next_row*/) {
  allowed_ = StepAllowed();
  const double t = workspace_.point().elapsed();
  if (allowed_ == 0) {
    ceiling_ = 0;
    return std::nullopt;
  }
  if (ceiling_ == 0) ceiling_ = kFirstStepShare * std::min({allowed_, room, 1.0});
  const double h = std::min(allowed_, std::max(ceiling_, 2 * SameInstant(t)));
  proposed_ = h >= room ? room : (t + h) - t;  // So that state and time advance by the same amount.
  return proposed_;
}

std::optional<double> TaylorIntegrator::Advance(double h) {
  const double t = workspace_.point().elapsed();
  // Where switches end the steps, looking much further ahead only makes more guards suspect.
  ceiling_ = h < proposed_ ? std::max(kLookAhead * h, proposed_ / kLookAhead)
                           : std::max(kStepGrowth * h, ceiling_ / kLookAhead);
  while (true) {
    workspace_.Advance(h);
    workspace_.point().elapsed() = t + h;
    workspace_.Probe();
    const double error = workspace_.Check();
    if (error <= 1) return h;
    const double factor = std::isnan(error) ? 0 : RoughRoot(error, -workspace_.table().order - 1);
    h = (t + h * std::clamp(0.8 * factor, 0.1, 0.6)) - t;
    ceiling_ = h;
    if (IsTooShort(h, t)) {
      workspace_.Retreat();
      ceiling_ = 0;
      return std::nullopt;
    }
  }
}

// A stiff mode hovers at the stability limit z = h|λ|, with its
// last terms at the tolerance and none above e^z/√z of it. A step limited by accuracy has middle
// terms near 1/√rtol tolerances, far more.
bool TaylorIntegrator::LooksStiff(double h, const Problem& problem) const {
  const int order = workspace_.table().order;
  const double z = StabilityLimit(order);
  const double most = 0.5 * std::exp(z) / std::sqrt(z);
  bool smooth = h > allowed_ / kStepGrowth;
  for (const int k : {order / 2, order / 2 + 1}) {
    const double power = std::pow(allowed_, k);
    workspace_.point().layout().state.ForEach([&](std::int64_t i) {
      const double tolerance = problem.Tolerance(std::abs(workspace_.Row(0)[i]));
      smooth = smooth && std::abs(workspace_.Row(k)[i]) * power <= most * tolerance;
    });
  }
  return smooth;
}

}  // namespace malkus::solve
