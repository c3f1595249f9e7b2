#pragma once

#include <memory>

#include "server/codegen/program.h"
#include "server/solve/point.h"
#include "server/solve/problem.h"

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

  double* At(codegen::Address address) const { return work_.data() + address.offset; }
  double& operator[](codegen::Slot slot) const { return *At(codegen::AddressOf(slot)); }
  // The coefficients of order k.
  double* Row(int k) const { return At(table().At(k, 0)); }

  // Starts a step at the point.
  void Expand();
  // The step over which the last two terms of every controlled series stay within the tolerance.
  // NaN or next to zero if one of them has no series here.
  double Radius();
  // Whether every guard is sure to stay inside its cell on [0, h].
  bool Screen(double h);
  void Advance(double h);
  void Probe() { Call(program_->kernels.probe); }
  // At the point, in the state's layout.
  const double* Rates() {
    Call(is_taylor() ? program_->kernels.probe : program_->kernels.rates);
    return At(program_->rates);
  }
  // After Advance() and Probe().
  double Check();
  // Puts the point back at the start of the step.
  void Retreat();

  void Call(codegen::Kernel kernel) { kernel(point_.data(), work_.data(), nullptr); }

 private:
  std::shared_ptr<const codegen::Program> program_;
  Point& point_;
  AlignedBuffer work_;
};

// x^(1/n) to within 6 %, for x >= 0 and |n| > 1: enough for a step size, and far cheaper than pow.
double RoughRoot(double x, int n);

}  // namespace malkus::solve
