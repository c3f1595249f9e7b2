#include "server/engine/solve/integrators/newton_matrix.h"

#include <algorithm>
#include <cmath>

namespace malkus::solve {
namespace {

JacobianMatrix JacobianOfRates(const Workspace& workspace, std::span<const std::int64_t> offsets) {
  const codegen::Program& program = workspace.program();
  double* const work = workspace.At({});
  std::vector<double*> directions;
  std::vector<const double*> products;
  for (const std::int64_t offset : offsets) {
    directions.push_back(workspace.At(program.direction + offset));
    products.push_back(workspace.At(program.product + offset));
  }
  for (const auto& each : program.algebraic.unknowns) directions.push_back(work + each.direction);
  for (const auto& each : program.algebraic.residuals) products.push_back(work + each.product);
  return {program.jacobian, std::move(directions), std::move(products)};
}

}  // namespace

NewtonMatrix::NewtonMatrix(Workspace& workspace, std::span<const std::int64_t> offsets)
    : workspace_(workspace),
      states_(std::ssize(offsets)),
      jacobian_(JacobianOfRates(workspace, offsets)),
      entries_(jacobian_.entries()),
      scales_(jacobian_.size(), 1),
      damping_(states_),
      sums_(jacobian_.size()),
      solution_(jacobian_.size()),
      lu_(Lu::For(jacobian_.size(), workspace.program().jacobian)) {}

void NewtonMatrix::UpdateJacobian() {
  const codegen::Kernels& kernels = workspace_.program().kernels;
  const bool has_unknowns = workspace_.unknowns() != nullptr;
  if (has_unknowns) workspace_.unknowns()->Settle();
  jacobian_.Update([&] {
    workspace_.Call(kernels.jacobian_product);
    if (has_unknowns) workspace_.Call(kernels.residual_product);
  });
  std::ranges::fill(sums_, 0.0);
  jacobian_.ForEach([&](auto i, auto row, auto column) {
    const double size = std::abs(jacobian_.entries()[i]);
    sums_[column] += size;
    if (row == column && row < states_) damping_[row] = size;
  });
  norm_ = has_unknowns ? kInfinity : std::ranges::max(sums_);
}

void NewtonMatrix::Form(double gamma, std::span<const double> weights) {
  constexpr double kLargestScale = 1e200;  // Clear of overflow.
  const std::vector<double>& slopes = jacobian_.entries();
  for (std::size_t i = 0; i < weights.size(); ++i) scales_[i] = std::min(weights[i], kLargestScale);
  if (jacobian_.size() > states_) {
    // An equation is scaled by the most that a tolerance of the state, or a unit, changes it.
    std::ranges::fill(sums_, 1 / kLargestScale);
    jacobian_.ForEach([&](auto i, auto row, auto column) {
      sums_[row] =
          std::max(sums_[row], std::abs(slopes[i]) / (column < states_ ? scales_[column] : 1));
    });
    for (auto row = states_; row < jacobian_.size(); ++row) scales_[row] = 1 / sums_[row];
  }
  jacobian_.ForEach([&](auto i, auto row, auto column) {
    entries_[i] =
        scales_[row] * (row >= states_ ? slopes[i] : (row == column ? 1 : 0) - gamma * slopes[i]);
  });
}

void NewtonMatrix::Solve(const double* b, double* x) {
  double* const whole = jacobian_.size() > states_ ? solution_.data() : x;
  for (std::int64_t i = 0; i < jacobian_.size(); ++i)
    whole[i] = i < states_ ? scales_[i] * b[i] : 0;
  lu_->Solve(whole);
  if (whole != x) std::copy_n(whole, states_, x);
}

}  // namespace malkus::solve
