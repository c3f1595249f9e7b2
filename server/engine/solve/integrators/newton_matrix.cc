#include "server/engine/solve/integrators/newton_matrix.h"

#include <algorithm>
#include <cmath>

namespace malkus::solve {

NewtonMatrix::NewtonMatrix(Workspace& workspace, std::span<const std::int64_t> offsets)
    : workspace_(workspace),
      plan_(workspace.program().jacobian),
      offsets_(offsets),
      jacobian_(plan_.dense ? offsets.size() * offsets.size() : plan_.rows.size()),
      entries_(jacobian_.size()),
      scales_(offsets.size(), 1),
      damping_(offsets.size()),
      lu_(Lu::For(std::ssize(offsets), plan_)) {}

void NewtonMatrix::ForEachEntry(std::int64_t column, const auto& visit) const {
  if (plan_.dense) {
    const std::int64_t size = std::ssize(offsets_);
    for (std::int64_t row = 0; row < size; ++row) visit(column * size + row, row);
  } else {
    for (auto i = plan_.column_starts[column]; i < plan_.column_starts[column + 1]; ++i) {
      visit(i, plan_.rows[i]);
    }
  }
}

void NewtonMatrix::UpdateJacobian() {
  norm_ = 0;
  if (plan_.dense) {
    for (int column = 0; column < std::ssize(offsets_); ++column) UpdateColumns({&column, 1});
  } else {
    for (const std::vector<int>& group : plan_.groups) UpdateColumns(group);
  }
}

// The columns share no row, so one product with the Jacobian gives them all.
void NewtonMatrix::UpdateColumns(std::span<const int> columns) {
  const codegen::Program& program = workspace_.program();
  double* const direction = workspace_.At(program.direction);
  for (const int column : columns) direction[offsets_[column]] = 1;
  workspace_.Call(program.kernels.jacobian_product);
  // The matrix only steers the iteration, so a slope that does not exist may be left out.
  const auto slope = [&, product = workspace_.At(program.product)](std::int64_t row) {
    return std::isfinite(product[offsets_[row]]) ? product[offsets_[row]] : 0;
  };
  for (const int column : columns) {
    direction[offsets_[column]] = 0;
    double sum = 0;
    ForEachEntry(column, [&](auto i, auto row) { sum += std::abs(jacobian_[i] = slope(row)); });
    norm_ = std::max(norm_, sum);
    damping_[column] = std::abs(slope(column));
  }
}

void NewtonMatrix::Form(double gamma, std::span<const double> weights) {
  constexpr double kLargestScale = 1e200;  // Clear of overflow.
  for (std::size_t i = 0; i < weights.size(); ++i) scales_[i] = std::min(weights[i], kLargestScale);
  for (std::int64_t column = 0; column < std::ssize(offsets_); ++column) {
    ForEachEntry(column, [&](auto i, auto row) {
      entries_[i] = scales_[row] * ((row == column ? 1 : 0) - gamma * jacobian_[i]);
    });
  }
}

void NewtonMatrix::Solve(const double* b, double* x) {
  for (std::size_t i = 0; i < scales_.size(); ++i) x[i] = scales_[i] * b[i];
  lu_->Solve(x);
}

}  // namespace malkus::solve
