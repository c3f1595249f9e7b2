#include "server/engine/solve/integrators/bdf.h"

#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>

#include <algorithm>
#include <cmath>
#include <new>

#include "server/engine/expr/check.h"
#include "server/engine/solve/integrators/integrator.h"
#include "server/engine/solve/integrators/sundials.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// CVODE gives up after 7 failed error tests or 10 failed iterations in one step, each of which
// shortens it up to tenfold. A start on a singular point, or from zero, can need more.
constexpr int kMostFailuresInAStep = 200;
constexpr int kStepsHeldUp = 64;
constexpr int kFreshSteps = 8;

void Require(int flag) {
  if (flag != 0) throw std::bad_alloc();  // With valid arguments, nothing else fails.
}

std::vector<std::int64_t> OffsetsOf(const codegen::Layout& layout) {
  std::vector<std::int64_t> offsets;
  layout.ForEach([&](std::int64_t offset) { offsets.push_back(offset); });
  return offsets;
}

}  // namespace

Bdf::Bdf(Workspace& workspace, const Problem& problem)
    : workspace_(workspace),
      problem_(problem),
      point_(workspace.point()),
      blocks_(point_.layout().state.Blocks()),
      offsets_(OffsetsOf(point_.layout().state)),
      saved_state_(point_.state().size()),
      newton_(workspace, offsets_),
      sundials_(std::make_unique<Sundials>(std::ssize(offsets_), newton_)) {
  if (problem.relative()) relative_.emplace(workspace, problem, offsets_, newton_.damping());
  // A positive result asks for a shorter step.
  const CVRhsFn rates = [](double time, N_Vector y, N_Vector out, void* self) {
    return static_cast<Bdf*>(self)->Rates(time, NV_DATA_S(y), NV_DATA_S(out)) ? 0 : 1;
  };
  const CVEwtFn weights = [](N_Vector y, N_Vector out, void* self) {
    static_cast<Bdf*>(self)->Weights(NV_DATA_S(y), NV_DATA_S(out));
    return 0;
  };
  const CVLsLinSysFn matrix = [](double time, N_Vector y, N_Vector, SUNMatrix, int keeps_jacobian,
                                 int* is_fresh, double gamma, void* self, N_Vector, N_Vector,
                                 N_Vector) {
    static_cast<Bdf*>(self)->FormMatrix(time, NV_DATA_S(y), keeps_jacobian != 0, gamma);
    *is_fresh = keeps_jacobian == 0;
    return 0;
  };
  Pack(point_.state().data(), NV_DATA_S(sundials_->y));
  Require(CVodeInit(cvode(), rates, 0, sundials_->y.get()));
  Require(CVodeSetUserData(cvode(), this));
  Require(CVodeWFtolerances(cvode(), weights));
  Require(CVodeSetLinearSolver(cvode(), sundials_->solver.get(), sundials_->matrix.get()));
  Require(CVodeSetLinSysFn(cvode(), matrix));
  Require(CVodeSetMaxErrTestFails(cvode(), kMostFailuresInAStep));
  Require(CVodeSetMaxConvFails(cvode(), kMostFailuresInAStep));
  Require(CVodeSetEtaMax(cvode(), kStepGrowth));
  Require(CVodeSetMaxHnilWarns(cvode(), -1));
}

Bdf::~Bdf() = default;

void* Bdf::cvode() const { return sundials_->cvode.get(); }

void Bdf::Start(double scale) {
  origin_ = point_.elapsed();
  time_ = 0;
  Pack(point_.state().data(), NV_DATA_S(sundials_->y));
  Require(CVodeReInit(cvode(), 0, sundials_->y.get()));
  CVodeSetInitStep(cvode(), relative_ ? relative_->Start(scale) : 0);  // With 0, CVODE chooses.
}

bool Bdf::Step(double stop, double longest) {
  const bool is_first = time_ == 0;
  if (TryStep(stop, longest)) return true;
  if (!is_first) return false;
  // Its search for a first step gives up after a few trial points outside the rates' domain.
  Start(kInfinity);
  CVodeSetInitStep(cvode(), 1e-12 * stop);
  return TryStep(stop, longest);
}

bool Bdf::TryStep(double stop, double longest) {
  CVodeSetStopTime(cvode(), stop);
  CVodeSetMaxStep(cvode(), longest);
  // By default a Jacobian serves for 50 steps. One that is far too large, as after a start near a
  // singular point, makes every correction tiny, and a wrong answer passes as converged. It cannot
  // while I - hJ is near I.
  double h = 0;
  CVodeGetCurrentStep(cvode(), &h);
  CVodeSetJacEvalFrequency(cvode(), time_ > 0 && h * newton_.norm() < 0.5 ? 50 : 1);

  // Where the Jacobian changes within a tolerance, as beside a root's zero, an old matrix can make
  // the iteration swing by just enough to keep the step from growing. A few fresh ones end that.
  equal_steps_ = h == std::exchange(last_step_, h) ? equal_steps_ + 1 : 0;
  const bool is_held_up = equal_steps_ % kStepsHeldUp >= kStepsHeldUp - kFreshSteps;
  CVodeSetLSetupFrequency(cvode(), is_held_up ? 1 : 0);  // 0 is the default.
  // The rates are computed at the point, so it is put back afterwards.
  const double elapsed = point_.elapsed();
  std::ranges::copy(point_.state(), saved_state_.begin());
  Unknowns* const unknowns = workspace_.unknowns();
  const std::vector<double> saved_unknowns =
      unknowns != nullptr ? unknowns->Values() : std::vector<double>();
  const double before = time_;
  const int flag = CVode(cvode(), stop, sundials_->y.get(), &time_, CV_ONE_STEP);
  point_.elapsed() = elapsed;
  std::ranges::copy(saved_state_, point_.state().begin());
  if (unknowns != nullptr) unknowns->Set(saved_unknowns);
  if (workspace_.look_back) workspace_.look_back(/*is_trial=*/false);

  if (flag < 0 || !(time_ > before)) return false;
  if (!relative_ || relative_->Accept(NV_DATA_S(sundials_->y), time_ - before)) return true;
  Start(kInfinity);
  return TryStep(stop, longest);
}

int Bdf::order() const {
  int order = 0;
  CVodeGetLastOrder(cvode(), &order);
  return order;
}

void Bdf::State(double* out) const { Unpack(NV_DATA_S(sundials_->y), 1, out); }

void Bdf::Coefficients(double at, double* rows, std::int64_t stride) {
  double factorial = 1;
  for (int k = 1, degree = order(); k <= degree; factorial *= ++k) {
    const int flag = CVodeGetDky(cvode(), at, k, sundials_->derivative.get());
    MALKUS_CHECK(flag == CV_SUCCESS);
    Unpack(NV_DATA_S(sundials_->derivative), 1 / factorial, rows + k * stride);
  }
}

bool Bdf::Rates(double time, const double* y, double* rates) {
  MoveTo(time, y);
  Pack(workspace_.Rates(), rates);
  return std::all_of(rates, rates + offsets_.size(), [](double x) { return std::isfinite(x); });
}

// The reciprocals of the tolerances, at the start of a step.
void Bdf::Weights(const double* y, double* weights) {
  MoveTo(time_, y);
  workspace_.Call(workspace_.program().kernels.floors);
  if (relative_) return relative_->Compute(weights);
  for (std::size_t i = 0; i < offsets_.size(); ++i) {
    weights[i] = 1 / problem_.Tolerance(std::abs(y[i]));
  }
}

void Bdf::FormMatrix(double time, const double* y, bool keeps_jacobian, double gamma) {
  if (!keeps_jacobian) {
    MoveTo(time, y);
    newton_.UpdateJacobian();
  }
  newton_.Form(gamma, relative_ ? relative_->weights() : std::span<const double>());
}

void Bdf::MoveTo(double time, const double* y) {
  point_.elapsed() = origin_ + time;
  Unpack(y, 1, point_.state().data());
  if (workspace_.look_back) workspace_.look_back(/*is_trial=*/true);
}

void Bdf::Pack(const double* padded, double* packed) const {
  for (const codegen::Block& block : blocks_) {
    for (int i = 0; i < block.count(); ++i) *packed++ = padded[block.offset + i];
  }
}

void Bdf::Unpack(const double* packed, double scale, double* padded) const {
  for (const codegen::Block& block : blocks_) {
    for (int i = 0; i < block.count(); ++i) padded[block.offset + i] = scale * *packed++;
  }
}

}  // namespace malkus::solve
