#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/engine/codegen/kernels/program.h"
#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/solve/state/fault.h"
#include "server/engine/solve/state/point.h"
#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/table_view.h"
#include "server/engine/solve/state/unknowns.h"

namespace malkus::solve {

// A compiled program with one run's work buffer. It holds the polynomials of the current step.
// Each function runs the kernel of its name: see codegen::Kernels.
class Workspace {
 public:
  Workspace(std::shared_ptr<const codegen::Program> program, const Problem& problem, Point& point);

  const codegen::Program& program() const { return *program_; }
  const codegen::SeriesTable& table() const { return program_->table; }
  Point& point() const { return point_; }
  bool is_taylor() const { return program_->variant.taylor_order > 0; }
  bool has_guards() const { return !program_->system.switches.empty(); }

  // Null if the system has none.
  Unknowns* unknowns() const { return unknowns_.get(); }
  // Whether they have no values at the point, as last probed.
  bool is_unsolved() const { return unknowns_ != nullptr && !unknowns_->is_solved(); }

  double* At(codegen::Address address) const { return work_.data() + address.offset; }
  double& operator[](codegen::Slot slot) const { return *At(codegen::AddressOf(slot)); }
  // The coefficients of order k, but for separated arrays, which only the Taylor method has.
  double* Row(int k) const { return At(table().At(k, 0)); }
  TableView view() const { return {table(), Row(0)}; }

  // The problem has new values, or a new grid.
  void Retune(const Problem& problem);
  // Computes the columns at the point, node by node.
  const expr::Evaluator& EvaluateColumns(const Problem& problem);

  // Starts a step at the point.
  void Expand() {
    (*this)[codegen::Slot::kStepStart] = point_.elapsed();
    if (unknowns_ != nullptr) unknowns_->Linearise();
    Call(program_->kernels.expand);
    if (table().looped) ExpandHigherOrders();
  }
  double Radius(double expected_step) {
    (*this)[codegen::Slot::kStep] = expected_step;
    Call(program_->kernels.measure);
    const double radius = (*this)[codegen::Slot::kRadius];
    // Sizes that were taken beyond the radius mean nothing.
    const bool misled = program_->variant.relative && radius > 0 &&
                        radius < codegen::kShareOfStepForSize * expected_step;
    return misled ? Radius(radius) : radius;
  }
  // The part of a step of h, from its start, in which nothing can hide from the integrator: see
  // codegen/resolution.h. `doubt` is that of the rates or that of the guards.
  double ResolvedPart(double h, codegen::Slot doubt) {
    return IsPlainlyResolved(h) ? h : SearchResolvedPart(h, doubt);
  }
  bool IsPlainlyResolved(double h) {
    if (program_->kernels.survey == nullptr) return true;
    (*this)[codegen::Slot::kStep] = h;
    Call(program_->kernels.survey);
    return (*this)[codegen::Slot::kUnresolved] <= 0;
  }
  double SearchResolvedPart(double h, codegen::Slot doubt);
  // Whether every guard is sure to stay inside its region on [0, h].
  bool Screen(double h) {
    (*this)[codegen::Slot::kStep] = h;
    Call(program_->kernels.screen);
    return (*this)[codegen::Slot::kLeastMargin] > 0;
  }
  void Advance(double h) {
    (*this)[codegen::Slot::kStep] = h;
    Call(program_->kernels.advance);
  }
  // This and the next solve for the unknowns first.
  void Probe() {
    if (unknowns_ != nullptr) unknowns_->Settle();
    Call(program_->kernels.probe);
  }
  // At the point, in the state's layout.
  const double* Rates() {
    if (unknowns_ != nullptr) unknowns_->Settle();
    Call(is_taylor() ? program_->kernels.probe : program_->kernels.rates);
    if (is_unsolved()) *At(program_->rates) = NAN;
    return At(program_->rates);
  }
  // After Advance() and Probe().
  double Check() {
    if (is_unsolved()) return NAN;
    Call(program_->kernels.check);
    return (*this)[codegen::Slot::kError];
  }
  // Puts the point back at the start of the step.
  void Retreat();
  void RetreatUnknowns();

  // Set if there are delays: see Delays::LookBack(), Overlap() and Foresee().
  std::function<void(bool is_trial)> look_back;
  std::function<bool(double h)> overlap;
  std::function<void()> foresee;

  void Call(codegen::Kernel kernel, std::int64_t window = 0) {
    kernel(point_.data(), work_.data(), work_.data() + window);
  }

 private:
  void ExpandHigherOrders();

  std::shared_ptr<const codegen::Program> program_;
  Point& point_;
  AlignedBuffer work_;
  double span_;
  std::unique_ptr<Unknowns> unknowns_;
  std::optional<expr::Evaluator> columns_;  // Made when first needed.
  // The constants that read any of the first `tuned_count_` parameters to have been tuned.
  std::vector<codegen::Store> tuned_;
  std::optional<expr::Evaluator> tuned_values_;
  std::size_t tuned_count_ = 0;
};

// The program's direction holds the state's rates, and the unknowns are linearised. While `read`
// runs, it also holds the rates of the time and the unknowns. It is zero afterwards.
void FollowTime(Workspace& workspace, absl::FunctionRef<void()> read);

// A fault of that kind, of the unknown that is least determined at the point.
Fault BlameUnknown(const Workspace& workspace, Fault::Kind kind);

// Between the kernels `survey` and `bound`: an operand with no series may be anywhere.
void UnboundOperandsWithoutSeries(const codegen::Program& program, double* work);

// Puts the values that are constant during a run into the program's work buffer.
void WriteConstants(const codegen::Program& program, const expr::Evaluator::Leaves& leaves,
                    double* work);

}  // namespace malkus::solve
