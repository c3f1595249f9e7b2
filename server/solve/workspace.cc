#include "server/solve/workspace.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

namespace malkus::solve {
namespace {

using codegen::kPadding;
using codegen::Slot;

// interior[m] = the sum over 0 < j < k of left[j][m] * right[k-j][m], where rows are `stride`
// apart.
__attribute__((target_clones("avx512f", "fma", "default"))) void Convolve(const double* left,
                                                                          const double* right,
                                                                          std::int64_t stride,
                                                                          int k, std::int64_t count,
                                                                          double* interior) {
  for (std::int64_t m = 0; m < count; m += kPadding) {
    std::array<double, kPadding> sum{};
    for (int j = 1; j < k; ++j) {
      const double* const a = left + j * stride + m;
      const double* const b = right + (k - j) * stride + m;
#pragma GCC unroll 8
      for (int i = 0; i < kPadding; ++i) sum[i] += a[i] * b[i];
    }
    std::ranges::copy(sum, interior + m);
  }
}

}  // namespace

// The bits of a double are nearly its logarithm.
double RoughRoot(double x, int n) {
  constexpr auto kOne = std::bit_cast<std::int64_t>(1.0);
  const double logarithm = static_cast<double>(std::bit_cast<std::int64_t>(x) - kOne);
  return std::bit_cast<double>(kOne + static_cast<std::int64_t>(logarithm / n));
}

Workspace::Workspace(std::shared_ptr<const codegen::Program> program, const Problem& problem,
                     Point& point)
    : program_(std::move(program)), point_(point), work_(program_->work_size) {
  const std::vector<codegen::Store>& constants = program_->code->constants();
  std::vector<expr::NodeId> nodes;
  for (const codegen::Store& constant : constants) nodes.push_back(constant.value);
  expr::Evaluator values(program_->system.graph, nodes);
  values.Evaluate(problem.ProgramLeaves(point));
  for (const auto& [to, node] : constants) std::ranges::copy(values[node], At(to));
}

void Workspace::Expand() {
  (*this)[Slot::kStepStart] = point_.elapsed();
  Call(program_->kernels.expand);
  const codegen::SeriesTable& series = table();
  for (int k = 1; series.looped && k <= series.order; ++k) {
    Convolve(Row(0) + series.left, Row(0) + series.right, series.stride, k, series.factor_count,
             At(series.interior));
    (*this)[Slot::kOrder] = k;
    program_->kernels.next_order(point_.data(), work_.data(), Row(k));
  }
}

double Workspace::Radius() {
  Call(program_->kernels.measure);
  const double before_last = (*this)[Slot::kNextToLastNorm];
  const double last = (*this)[Slot::kLastNorm];
  if (!std::isfinite(before_last + last)) return std::nan("");
  return std::min(RoughRoot(before_last, 1 - table().order), RoughRoot(last, -table().order));
}

bool Workspace::Screen(double h) {
  (*this)[Slot::kStep] = h;
  Call(program_->kernels.screen);
  return (*this)[Slot::kLeastMargin] > 0;
}

void Workspace::Advance(double h) {
  (*this)[Slot::kStep] = h;
  Call(program_->kernels.advance);
}

double Workspace::Check() {
  Call(program_->kernels.check);
  return (*this)[Slot::kError];
}

void Workspace::Retreat() {
  point_.elapsed() = (*this)[Slot::kStepStart];
  std::copy_n(Row(0), point_.state().size(), point_.state().begin());
}

}  // namespace malkus::solve
