#include "server/engine/solve/state/workspace.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "server/engine/codegen/kernels/intervals.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/solve/state/rounding.h"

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

std::vector<expr::NodeId> ValuesOf(std::span<const codegen::Store> constants) {
  std::vector<expr::NodeId> nodes;
  for (const codegen::Store& constant : constants) nodes.push_back(constant.value);
  return nodes;
}

void StoreConstants(const expr::Graph& graph, std::span<const codegen::Store> constants,
                    const expr::Evaluator& values, double* work) {
  for (const auto& [to, node] : constants) {
    if (codegen::IsTablePart(graph[node])) {
      work[to.offset] = std::bit_cast<double>(values[node].data());
    } else {
      std::ranges::copy(values[node], work + to.offset);
    }
  }
}

}  // namespace

void FollowTime(Workspace& workspace, absl::FunctionRef<void()> read) {
  const codegen::Program& program = workspace.program();
  *workspace.At(program.algebraic.direction_of_time) = 1;
  workspace.unknowns()->FollowDirection();
  read();
  workspace.unknowns()->ClearDirection();
  *workspace.At(program.algebraic.direction_of_time) = 0;
  std::fill_n(workspace.At(program.direction), program.system.point.state.size(), 0.0);
}

// Those that sliding has added are no part of the model, so the first is blamed for them.
Fault BlameUnknown(const Workspace& workspace, Fault::Kind kind) {
  auto element = static_cast<std::int64_t>(workspace.unknowns()->LeastDetermined());
  for (int i = 0; const codegen::Block& each : workspace.point().layout().unknown_values) {
    if (element < each.count()) return {kind, i, element};
    element -= each.count();
    ++i;
  }
  return {kind};
}

void UnboundOperandsWithoutSeries(const codegen::Program& program, double* work) {
  double* const starts = work + program.starts.offset;
  double* const reaches = work + program.reaches.offset;
  double* const tangents = work + program.tangents.offset;
  const std::int64_t count = program.table.guards.begin - program.table.operands.begin;
  for (std::int64_t i = 0; i < count; ++i) {
    if (std::abs(starts[i]) + reaches[i] < codegen::kUnbounded) continue;
    starts[i] = tangents[i] = 0;
    reaches[i] = codegen::kUnbounded;
  }
}

void WriteConstants(const codegen::Program& program, const expr::Evaluator::Leaves& leaves,
                    double* work) {
  expr::Evaluator values(program.system.graph, ValuesOf(program.code->constants()));
  values.Evaluate(leaves);
  StoreConstants(program.system.graph, program.code->constants(), values, work);
}

Workspace::Workspace(std::shared_ptr<const codegen::Program> program, const Problem& problem,
                     Point& point)
    : program_(std::move(program)),
      point_(point),
      work_(program_->work_size),
      span_(problem.grid().span) {
  WriteConstants(*program_, problem.ProgramLeaves(point), work_.data());
  if (!program_->system.unknowns.empty())
    unknowns_ = std::make_unique<Unknowns>(*program_, point.data(), work_.data());
}

void Workspace::Retune(const Problem& problem) {
  const expr::Graph& graph = program_->system.graph;
  if (!tuned_values_ || tuned_count_ != problem.tuned().size()) {
    tuned_count_ = problem.tuned().size();
    tuned_ = program_->code->constants();
    const expr::NodeSet readers = expr::Dependents(graph, ValuesOf(tuned_), [&](expr::NodeId id) {
      return graph[id].op == expr::Op::kParameter && problem.tuned().contains(graph[id].payload);
    });
    std::erase_if(tuned_,
                  [&](const codegen::Store& each) { return !readers.contains(each.value); });
    tuned_values_.emplace(graph, ValuesOf(tuned_));
  }
  tuned_values_->Evaluate(problem.ProgramLeaves(point_));
  StoreConstants(graph, tuned_, *tuned_values_, work_.data());
  span_ = problem.grid().span;
  if (unknowns_ != nullptr) unknowns_->ForgetJacobian();
}

const expr::Evaluator& Workspace::EvaluateColumns(const Problem& problem) {
  if (!columns_) columns_.emplace(program_->system.graph, program_->system.columns);
  columns_->Evaluate(problem.ProgramLeaves(point_));
  return *columns_;
}

void Workspace::ExpandHigherOrders() {
  const codegen::SeriesTable& series = table();
  for (int k = 1; k <= series.order; ++k) {
    for (const auto& [left, right, count, interior] : series.convolutions) {
      Convolve(Row(0) + left, Row(0) + right, series.stride, k, count, At(interior));
    }
    (*this)[Slot::kOrder] = k;
    if (unknowns_ != nullptr) {
      for (const auto& each : program_->algebraic.unknowns) Row(k)[each.series] = 0;
      Call(program_->kernels.next_order, series.At(k, 0).offset);
      unknowns_->SolveOrder(Row(k));
    }
    Call(program_->kernels.next_order, series.At(k, 0).offset);
  }
}

// The longest part, to within a few per cent of what is cut off, since CVODE starts afresh at its
// end. What lies within a few roundings of the time cannot be resolved, and is left to the error
// test, which passes a removable singularity and stops at a pole.
double Workspace::SearchResolvedPart(double h, Slot doubt) {
  constexpr int kBisections = 4;
  const auto is_resolved = [&](bool surveyed, double step) {
    if (!surveyed && IsPlainlyResolved(step)) return true;
    UnboundOperandsWithoutSeries(*program_, work_.data());
    Call(program_->kernels.bound);
    return (*this)[doubt] <= 1 && (!is_taylor() || (*this)[Slot::kDoubtOfGuards] <= 1);
  };
  const double least =
      std::max(16 * SameInstant(std::max(point_.elapsed(), kLeastAgeOfRun * span_)), kShortestStep);
  if (h <= least || is_resolved(true, h)) return h;
  double too_long = h;
  for (h /= 2; h > least && !is_resolved(false, h); h /= 4) too_long = h;
  if (h <= least) return least;
  for (int i = 0; i < kBisections; ++i) {
    const double middle = (h + too_long) / 2;
    (is_resolved(false, middle) ? h : too_long) = middle;
  }
  return h;
}

void Workspace::Retreat() {
  point_.elapsed() = (*this)[Slot::kStepStart];
  std::copy_n(Row(0), point_.state().size(), point_.state().begin());
  RetreatUnknowns();
}

void Workspace::RetreatUnknowns() {
  for (const auto& each : program_->algebraic.unknowns)
    point_.data()[each.value] = Row(0)[each.series];
}

}  // namespace malkus::solve
