#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

// CVODE's error weights where no atol is stated: see codegen/tolerances.h. Vectors hold the state's
// elements without padding.
//
// A variable that starts from zero as t² does has an error of its own size after any step of order
// 1. The step could shrink until that is below its floor, but the rates do not change smoothly
// within a rounding of the time. So just after a start, a variable that rests at or near zero is
// left out of the error test, for a step too short to matter. After that *birth* it is held no
// tighter than the rounding of the time allows at its age.
class RelativeWeights {
 public:
  // `damping` follows the sizes of the Jacobian's diagonal.
  RelativeWeights(Workspace& workspace, const Problem& problem,
                  std::span<const std::int64_t> offsets, std::span<const double> damping);

  // CVODE starts afresh, or again if Accept() has refused its first step. The solution has a
  // time scale of at most `scale`. Returns the step to try.
  double Start(double scale);
  // After the kernel `floors`. `tested` are the weights, but next to zero for what is left out.
  void Compute(double* tested);
  std::span<const double> weights() const { return weights_; }
  // After a step of h to `y`. False if it must be made again, which only a first step may.
  bool Accept(const double* y, double h);

 private:
  // What the first step expects of the variables that rest.
  enum class Plan : std::uint8_t { kStillness, kBirths, kNothing };

  double AgeOfRun() const;  // At the start.

  Workspace& workspace_;
  const Problem& problem_;
  std::span<const std::int64_t> offsets_;
  std::span<const double> damping_;
  std::vector<double> weights_;
  std::vector<bool> born_;                                // Since the start.
  std::vector<std::pair<std::size_t, double>> left_out_;  // With their sizes before the step.
  double step_;                                           // The last, but for first steps.
  double last_step_;                                      // Or at a start, the same.
  double first_step_ = 0;
  double start_ = -1;
  double age_ = 0;  // The time since then.
  Plan plan_ = Plan::kStillness;
  std::optional<Plan> next_plan_;
};

}  // namespace malkus::solve
