#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/engine/codegen/kernels/jacobian.h"

namespace malkus::solve {

// A Jacobian's entries, column by column, assembled from its products with vectors.
class JacobianMatrix {
 public:
  // A product reads each column's element of the direction, and writes each row's, at these places.
  JacobianMatrix(const codegen::JacobianPlan& plan, std::vector<double*> directions,
                 std::vector<const double*> products);

  // The direction must be zero, and is left so. A slope that does not exist counts as 0.
  void Update(absl::FunctionRef<void()> multiply);

  std::int64_t size() const { return std::ssize(directions_); }
  const std::vector<double>& entries() const { return entries_; }

  // Calls visit(i, row, column) for each entry i.
  void ForEach(const auto& visit) const {
    for (std::int64_t column = 0; column < size(); ++column) ForEachIn(column, visit);
  }

 private:
  void ForEachIn(std::int64_t column, const auto& visit) const {
    if (plan_.dense) {
      for (std::int64_t row = 0; row < size(); ++row) visit(column * size() + row, row, column);
    } else {
      for (auto i = plan_.column_starts[column]; i < plan_.column_starts[column + 1]; ++i)
        visit(i, plan_.rows[i], column);
    }
  }

  const codegen::JacobianPlan& plan_;
  std::vector<double*> directions_;
  std::vector<const double*> products_;
  std::vector<double> entries_;
};

}  // namespace malkus::solve
