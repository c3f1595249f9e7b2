#include "server/solve/workspace.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace malkus::solve {
namespace {

using codegen::Slot;

// See SeriesTable::Convolution. Terms are taken from both ends at once, which gives two chains of
// sums, and halves the work of a square.
__attribute__((target_clones("fma", "default"))) void Convolve(const double* left,
                                                               const double* right,
                                                               std::int64_t stride, int k,
                                                               std::int64_t count,
                                                               double* interior) {
  using Vector = double __attribute__((vector_size(32), may_alias));
  constexpr int kWidth = 4;
  const auto at = [stride](const double* series, int j) {
    return reinterpret_cast<const Vector*>(series + j * stride);
  };
  const bool is_square = left == right;
  for (std::int64_t m = 0; m < count / kWidth; m += 2) {
    Vector rising[2] = {};
    Vector falling[2] = {};
    int j = 1;
    for (; 2 * j < k; ++j) {
      for (int i = 0; i < 2; ++i) rising[i] += at(left, j)[m + i] * at(right, k - j)[m + i];
      if (is_square) continue;
      for (int i = 0; i < 2; ++i) falling[i] += at(left, k - j)[m + i] * at(right, j)[m + i];
    }
    for (int i = 0; i < 2; ++i) {
      Vector sum = rising[i] + (is_square ? rising[i] : falling[i]);
      if (2 * j == k) sum += at(left, j)[m + i] * at(right, j)[m + i];
      reinterpret_cast<Vector*>(interior)[m + i] = sum;
    }
  }
}

}  // namespace

void WriteConstants(const codegen::Program& program, const expr::Evaluator::Leaves& leaves,
                    double* work) {
  const std::vector<codegen::Store>& constants = program.code->constants();
  std::vector<expr::NodeId> nodes;
  for (const codegen::Store& constant : constants) nodes.push_back(constant.value);
  expr::Evaluator values(program.system.graph, nodes);
  values.Evaluate(leaves);
  for (const auto& [to, node] : constants) std::ranges::copy(values[node], work + to.offset);
}

Workspace::Workspace(std::shared_ptr<const codegen::Program> program, const Problem& problem,
                     Point& point)
    : program_(std::move(program)), point_(point), work_(program_->work_size) {
  WriteConstants(*program_, problem.ProgramLeaves(point), work_.data());
}

void Workspace::ExpandHigherOrders() {
  const codegen::SeriesTable& series = table();
  for (int k = 1; k <= series.order; ++k) {
    for (const auto& [left, right, count, interior] : series.convolutions) {
      Convolve(Row(0) + left, Row(0) + right, series.stride, k, count, At(interior));
    }
    (*this)[Slot::kOrder] = k;
    Call(program_->kernels.next_order, series.At(k, 0).offset);
  }
}

void Workspace::Retreat() {
  point_.elapsed() = (*this)[Slot::kStepStart];
  std::copy_n(Row(0), point_.state().size(), point_.state().begin());
}

}  // namespace malkus::solve
