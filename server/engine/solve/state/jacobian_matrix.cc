#include "server/engine/solve/state/jacobian_matrix.h"

#include <cmath>
#include <utility>

#include "server/base/zeros.h"

namespace malkus::solve {

JacobianMatrix::JacobianMatrix(const codegen::JacobianPlan& plan, std::vector<double*> directions,
                               std::vector<const double*> products)
    : plan_(plan),
      directions_(std::move(directions)),
      products_(std::move(products)),
      entries_(
          base::Zeros(plan.dense ? directions_.size() * directions_.size() : plan.rows.size())) {}

// The columns of a group share no row, so one product gives them all.
void JacobianMatrix::Update(absl::FunctionRef<void()> multiply) {
  const auto update = [&](std::span<const int> columns) {
    for (const int column : columns) *directions_[column] = 1;
    multiply();
    for (const int column : columns) {
      *directions_[column] = 0;
      ForEachIn(column, [&](auto i, auto row, auto) {
        entries_[i] = std::isfinite(*products_[row]) ? *products_[row] : 0;
      });
    }
  };
  for (int column = 0; plan_.dense && column < size(); ++column) update({&column, 1});
  for (const std::vector<int>& group : plan_.groups) update(group);
}

}  // namespace malkus::solve
