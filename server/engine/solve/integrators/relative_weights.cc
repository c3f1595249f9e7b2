#include "server/engine/solve/integrators/relative_weights.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/solve/integrators/integrator.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// A first step is this share of the last. What changes by less in a step of order 1 has an error
// below 1e-8.
constexpr double kFirstShare = 1e-4;
// Of the time so far: the first step where it has births, and the age up to which they may follow.
constexpr double kBirthStep = 1e-12;
constexpr double kOldestAtBirth = 1e-10;
// A variable rests near zero if it is below this share of its peak, and its rate's noise below the
// square of that.
constexpr double kNearZero = 1e-12;
// The linear part of a direction goes by the peaks, and must be wider than the noise even for a
// body that has never moved. See codegen/singular_points.h.
constexpr double kPeakOverNoise = 1e6;

}  // namespace

RelativeWeights::RelativeWeights(Workspace& workspace, const Problem& problem,
                                 std::span<const std::int64_t> offsets,
                                 std::span<const double> damping)
    : workspace_(workspace),
      problem_(problem),
      offsets_(offsets),
      damping_(damping),
      weights_(offsets.size()),
      born_(offsets.size()),
      step_(kFirstStepShare * problem.grid().span),
      last_step_(step_) {}

// Starts at one instant have ever shorter steps. A long one may send a guard off its border the
// wrong way, as an implicit step does with an instability.
double RelativeWeights::Start(double scale) {
  plan_ = std::exchange(next_plan_, std::nullopt).value_or(Plan::kStillness);
  step_ = std::min(step_, scale);
  const bool is_again = start_ == workspace_.point().elapsed() && first_step_ > 0;
  first_step_ = is_again ? std::max(first_step_ / 3, kBirthStep * step_) : kFirstShare * step_;
  start_ = workspace_.point().elapsed();
  age_ = 0;
  last_step_ = step_;
  born_.assign(born_.size(), false);
  return std::min(first_step_, plan_ == Plan::kBirths ? kBirthStep * AgeOfRun() : kInfinity);
}

double RelativeWeights::AgeOfRun() const {
  return std::max(start_, kLeastAgeOfRun * problem_.grid().span);
}

// The noise of a rate adds up over a step, or over its variable's time constant if that is shorter.
void RelativeWeights::Compute(double* tested) {
  const Point& point = workspace_.point();
  const codegen::Program& program = workspace_.program();
  const double rtol = problem_.rtol();
  left_out_.clear();
  for (std::size_t i = 0; i < offsets_.size(); ++i) {
    const double size = std::abs(point.state()[offsets_[i]]);
    double noise = workspace_.At(program.noise)[offsets_[i]];
    noise = std::isfinite(noise) ? noise * last_step_ : 0;
    double& floor = point.floors()[offsets_[i]];
    double& peak = point.peaks()[offsets_[i]];
    floor += noise / (1 + last_step_ * damping_[i]);
    const double blur = born_[i] ? 16 * SameInstant(AgeOfRun()) / age_ : 0;
    // A step that happens to end on zero has rounded there.
    const bool has_landed = size == 0 && age_ > 0 && plan_ == Plan::kNothing;
    const double scale = has_landed ? kEpsilon * peak : size;
    tested[i] = weights_[i] = 1 / (floor + (rtol + std::min(blur, 0.1)) * scale);
    if (age_ > kOldestAtBirth * AgeOfRun()) continue;
    const bool rests = size <= kNearZero * peak && noise <= kNearZero * kNearZero * peak;
    if (plan_ != Plan::kNothing && (age_ == 0 ? rests : size == 0)) {
      tested[i] = codegen::kLeastTolerance;
      left_out_.emplace_back(i, size);
    }
    if (age_ == 0 && program.system.has_directions && rtol * peak < codegen::kToleranceAtZero) {
      peak = std::max(peak, kPeakOverNoise * noise / rtol);
    }
  }
}

bool RelativeWeights::Accept(const double* y, double h) {
  for (const auto& [i, before] : left_out_) {
    const double size = std::abs(y[i]);
    if (std::abs(size - before) <= kFirstShare * before + codegen::kLeastTolerance) continue;
    born_[i] = true;
    if (age_ > 0) continue;
    if (plan_ == Plan::kStillness) {
      next_plan_ = Plan::kBirths;
    } else if (kFirstShare * size <= before) {
      next_plan_ = Plan::kNothing;  // It has changed too fast, and yet has not been born.
    }
  }
  if (next_plan_) return false;
  if (age_ == 0 && plan_ == Plan::kStillness) plan_ = Plan::kNothing;
  if (age_ > 0) step_ = h;
  last_step_ = h;
  age_ += h;
  return true;
}

}  // namespace malkus::solve
