#pragma once

#include <functional>
#include <limits>
#include <utility>

#include "server/engine/codegen/rewrite/smooth_system.h"

namespace malkus::codegen {

// Estimates of a step's error add up a dozen rates, and the next step may be three times as long.
inline constexpr double kNoise = 32 * std::numeric_limits<double>::epsilon();

// Carries bounds on errors from the leaves of a graph to its roots.
class ErrorPropagation {
 public:
  virtual ~ErrorPropagation() = default;

  Expr ErrorOf(Expr root);

 protected:
  // What an error in one operand of a non-linear or scaled node makes of the node's value.
  virtual Expr Effect(Expr node, int operand, Expr error) = 0;
  // The node's whole error, given what it has from its operands. A leaf has nothing from them.
  virtual Expr Total(Expr node, Expr inherited) = 0;

  expr::NodeMap errors_;
};

// The errors at the point, to first order, that come of errors in the state and of rounding.
class PointErrors final : public ErrorPropagation {
 public:
  // Of the given leaves. Any other is exact.
  explicit PointErrors(expr::NodeMap of_leaves) { errors_ = std::move(of_leaves); }
  // `of_state` gives the error of the variable of that number.
  PointErrors(SmoothSystem& system, const std::function<Expr(std::size_t)>& of_state);
  // With a state that is exact but for its own rounding. The unknowns may be taken so too.
  enum class Unknowns : bool { kNoisy, kExact };
  explicit PointErrors(SmoothSystem& system, Unknowns unknowns = Unknowns::kNoisy);

 private:
  Expr Effect(Expr node, int operand, Expr error) override;
  Expr Total(Expr node, Expr inherited) override;
};

}  // namespace malkus::codegen
