#include "server/engine/solve/integrators/bdf.h"

#include <cvode/cvode.h>
#include <sunmatrix/sunmatrix_dense.h>
#include <sunmatrix/sunmatrix_sparse.h>

#include <algorithm>
#include <cmath>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/expr/check.h"
#include "server/engine/solve/integrators/history.h"
#include "server/engine/solve/integrators/integrator.h"
#include "server/engine/solve/integrators/relative_weights.h"
#include "server/engine/solve/integrators/sundials.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

using sundials::Elements;

// CVODE gives up after 7 failed error tests or 10 failed iterations in one step, each of which
// shortens it up to tenfold. A start on a singular point, or from zero, can need more.
constexpr int kMostFailuresInAStep = 200;

// From order 1, CVODE is past this one in a few steps. It also stays below while the state rests,
// when its step says nothing of what a switch may set off.
constexpr int kLeastOrderToResume = 3;

void Require(int flag) {
  if (flag != 0) throw std::bad_alloc();  // With valid arguments, nothing else fails.
}

}  // namespace

class Bdf::Impl {
 public:
  Impl(Workspace& workspace, const Problem& problem)
      : workspace_(workspace),
        problem_(problem),
        program_(workspace.program()),
        point_(workspace.point()),
        blocks_(point_.layout().state.Blocks()),
        saved_state_(point_.state().size()) {
    point_.layout().state.ForEach([&](std::int64_t offset) { offsets_.push_back(offset); });
    if (problem.relative()) relative_.emplace(workspace, problem, offsets_);
    Require(SUNContext_Create(nullptr, &context_));
    y_ = sundials::NewVector(std::ssize(offsets_), context_);
    weights_ = sundials::NewVector(std::ssize(offsets_), context_);
    listener_ = sundials::NewListener(heard_, context_);
    matrix_ = sundials::NewMatrix(std::ssize(offsets_), program_.jacobian, context_);
    solver_ = problem.relative() ? sundials::NewScaledSolver(weights_, matrix_, context_)
                                 : sundials::NewSolver(y_, matrix_, context_);
    cvode_ = CVodeCreate(CV_BDF, context_);
    Pack(point_.state().data(), Elements(y_));
    Require(CVodeInit(cvode_, &Impl::Rates, 0, y_));
    Require(CVodeSetUserData(cvode_, this));
    Require(
        CVodeSetErrHandlerFn(cvode_, [](int, const char*, const char*, char*, void*) {}, nullptr));
    Require(CVodeWFtolerances(cvode_, &Impl::Weights));
    Require(CVodeSetLinearSolver(cvode_, solver_, matrix_));
    Require(CVodeSetJacFn(cvode_, &Impl::Jacobian));
    Require(CVodeSetMaxErrTestFails(cvode_, kMostFailuresInAStep));
    Require(CVodeSetMaxConvFails(cvode_, kMostFailuresInAStep));
    Require(CVodeSetEtaMax(cvode_, kStepGrowth));
    Require(CVodeSetMaxHnilWarns(cvode_, -1));
  }

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    CVodeFree(&cvode_);
    SUNLinSolFree(solver_);
    SUNMatDestroy(matrix_);
    N_VFreeEmpty(listener_);
    N_VDestroy(weights_);
    N_VDestroy(y_);
    SUNContext_Free(&context_);
  }

  void Start(double scale = kInfinity) {
    origin_ = point_.elapsed();
    start_ = clock_ = 0;
    has_step_ = false;
    Pack(point_.state().data(), Elements(y_));
    Require(CVodeReInit(cvode_, 0, y_));
    if (relative_) CVodeSetInitStep(cvode_, relative_->Start(scale));
  }

  // CVODE's clock runs on, and what is left of its last step is skipped. So that its steps keep
  // their resolution, that clock must not run far ahead of the point's.
  void Resume() {
    const bool resumes = std::exchange(has_step_, false) && clock_ <= 2 * point_.elapsed() &&
                         order() >= kLeastOrderToResume && ReplaceHistory();
    if (!resumes) Start();
  }

  bool Step(double stop, double longest) {
    const bool is_first = clock_ == start_;
    if (TryStep(stop, longest)) return true;
    if (!is_first) return false;
    if (start_ > 0) {
      Start();
      if (TryStep(stop, longest)) return true;
    }
    // Its search for a first step gives up after a few trial points outside the rates' domain.
    Start();
    CVodeSetInitStep(cvode_, 1e-12 * stop);
    const bool moved = TryStep(stop, longest);
    CVodeSetInitStep(cvode_, 0);
    return moved;
  }

  double time() const { return clock_ - start_; }

  int order() const {
    int order = 0;
    CVodeGetLastOrder(cvode_, &order);
    return order;
  }

  void State(double* out) const { Unpack(Elements(y_), 1, out); }

  void Coefficients(double at, double* rows, std::int64_t stride) {
    const double h = Listen(start_ + at);
    const int degree = order();
    double scale = 1;
    for (int k = 1; k <= degree; ++k) {
      Unpack(Elements(heard_.vectors[degree - k]), scale /= h, rows + k * stride);
    }
    const std::int64_t length = offsets_.back() + 1;
    const double shift = heard_.factors[degree - 1] * h;
    for (int pass = 0; pass < degree; ++pass) {
      for (int k = degree - 1; k >= std::max(pass, 1); --k) {
        sundials::AddMultiple(shift, rows + (k + 1) * stride, rows + k * stride, length);
      }
    }
  }

 private:
  // CVODE computes y(at) as the sum of z_j s^j, highest order first, where z is its Nordsieck array
  // and s = (at - t_n)/h. Listening to that sum is the only way to the array itself. Returns h.
  double Listen(double at) {
    Require(CVodeGetDky(cvode_, at, 0, listener_));
    MALKUS_CHECK(std::ssize(heard_.vectors) == order() + 1 && heard_.factors.back() == 1);
    double h = 0;
    CVodeGetLastStep(cvode_, &h);
    return h;
  }

  // The rates are computed at the point, so it is put back afterwards.
  bool AwayFromPoint(const auto& work) {
    const double elapsed = point_.elapsed();
    std::ranges::copy(point_.state(), saved_state_.begin());
    const bool done = work();
    point_.elapsed() = elapsed;
    std::ranges::copy(saved_state_, point_.state().begin());
    return done;
  }

  bool ReplaceHistory() {
    const double h = Listen(clock_);
    std::vector<double*> z;
    for (const N_Vector each : heard_.vectors) z.insert(z.begin(), Elements(each));
    origin_ = point_.elapsed();
    start_ = clock_;
    if (relative_) relative_->Resume();
    Pack(point_.state().data(), z[0]);
    const auto rates = [this](double t, const double* y, double* f) { return RatesAt(t, y, f); };
    return AwayFromPoint([&] {
      Weights(heard_.vectors.back(), weights_, this);
      return InventHistory(rates, h, {Elements(weights_), offsets_.size()}, z);
    });
  }

  bool TryStep(double stop, double longest) {
    CVodeSetStopTime(cvode_, start_ + stop);
    CVodeSetMaxStep(cvode_, longest);
    LimitJacobianAge();
    const double before = clock_;
    has_step_ = AwayFromPoint([&] {
      return CVode(cvode_, start_ + stop, y_, &clock_, CV_ONE_STEP) >= 0 && clock_ > before;
    });
    if (!has_step_ || !relative_ || relative_->Accept(Elements(y_), clock_ - before))
      return has_step_;
    Start();
    return TryStep(stop, longest);
  }

  // By default a Jacobian serves for 50 steps. One that is far too large, as after a start near a
  // singular point, makes every correction tiny, and a wrong answer passes as converged. It cannot
  // while I - hJ is near I. One from before a switch is not used at all.
  void LimitJacobianAge() {
    double h = 0;
    CVodeGetCurrentStep(cvode_, &h);
    const bool is_first = clock_ == start_;
    CVodeSetJacEvalFrequency(cvode_, !is_first && h * jacobian_norm_ < 0.5 ? 50 : 1);
    CVodeSetLSetupFrequency(cvode_, is_first ? 1 : 0);  // 0 is the default.
  }

  bool RatesAt(double time, const double* y, double* rates) {
    MoveTo(time, y);
    Pack(workspace_.Rates(), rates);
    return std::all_of(rates, rates + offsets_.size(), [](double x) { return std::isfinite(x); });
  }

  // A positive result asks for a shorter step.
  static int Rates(double clock, N_Vector y, N_Vector rates, void* data) {
    Impl& self = *static_cast<Impl*>(data);
    return self.RatesAt(clock - self.start_, Elements(y), Elements(rates)) ? 0 : 1;
  }

  static int Weights(N_Vector y, N_Vector weights, void* data) {
    Impl& self = *static_cast<Impl*>(data);
    if (self.problem_.relative() || self.program_.system.has_directions)
      self.NotePeaks(Elements(y));
    if (self.problem_.relative()) {
      self.MoveTo(self.time(), Elements(y));
      self.relative_->Compute({Elements(self.weights_), self.offsets_.size()}, Elements(weights));
    } else {
      sundials::SetWeights(y, self.problem_.rtol(), self.problem_.first_floor(), weights);
    }
    return 0;
  }

  void NotePeaks(const double* y) {
    double* const peaks = point_.peaks().data();
    for (const std::int64_t offset : offsets_) {
      const double size = std::abs(*y++);
      if (size > peaks[offset]) peaks[offset] = codegen::kHeadroom * size;
    }
  }

  static int Jacobian(double clock, N_Vector y, N_Vector /*rates*/, SUNMatrix matrix, void* data,
                      N_Vector /*scratch*/, N_Vector /*scratch*/, N_Vector /*scratch*/) {
    Impl& self = *static_cast<Impl*>(data);
    self.MoveTo(clock - self.start_, Elements(y));
    self.jacobian_norm_ = 0;
    if (self.program_.jacobian.dense) {
      self.FillDense(matrix);
    } else {
      self.FillSparse(matrix);
    }
    return 0;
  }

  void FillDense(SUNMatrix matrix) {
    for (int column = 0; column < std::ssize(offsets_); ++column) {
      MultiplyJacobian({&column, 1});
      double size = 0;
      for (int row = 0; row < std::ssize(offsets_); ++row) {
        size += std::abs(SM_ELEMENT_D(matrix, row, column) = Product(row));
      }
      jacobian_norm_ = std::max(jacobian_norm_, size);
      if (relative_) relative_->damping()[column] = std::abs(Product(column));
    }
  }

  void FillSparse(SUNMatrix matrix) {
    const codegen::JacobianPlan& plan = program_.jacobian;
    std::ranges::copy(plan.column_starts, SM_INDEXPTRS_S(matrix));
    std::ranges::copy(plan.rows, SM_INDEXVALS_S(matrix));
    for (const std::vector<int>& group : plan.groups) {
      MultiplyJacobian(group);
      for (const int column : group) {
        double size = 0;
        for (auto i = plan.column_starts[column]; i < plan.column_starts[column + 1]; ++i) {
          size += std::abs(SM_DATA_S(matrix)[i] = Product(plan.rows[i]));
        }
        jacobian_norm_ = std::max(jacobian_norm_, size);
        if (relative_) relative_->damping()[column] = std::abs(Product(column));
      }
    }
  }

  void MultiplyJacobian(std::span<const int> columns) {
    double* const direction = workspace_.At(program_.direction);
    for (const int column : columns) direction[offsets_[column]] = 1;
    workspace_.Call(program_.kernels.jacobian_product);
    for (const int column : columns) direction[offsets_[column]] = 0;
  }

  // The matrix only steers the iteration, so a slope that does not exist may be left out.
  double Product(std::int64_t row) const {
    const double slope = workspace_.At(program_.product)[offsets_[row]];
    return std::isfinite(slope) ? slope : 0;
  }

  void MoveTo(double time, const double* y) {
    point_.elapsed() = origin_ + time;
    Unpack(y, 1, point_.state().data());
  }

  void Pack(const double* padded, double* packed) const {
    for (const codegen::Block& block : blocks_) {
      for (int i = 0; i < block.count(); ++i) *packed++ = padded[block.offset + i];
    }
  }

  void Unpack(const double* packed, double scale, double* padded) const {
    for (const codegen::Block& block : blocks_) {
      for (int i = 0; i < block.count(); ++i) padded[block.offset + i] = scale * *packed++;
    }
  }

  Workspace& workspace_;
  const Problem& problem_;
  const codegen::Program& program_;
  Point& point_;
  std::vector<codegen::Block> blocks_;
  std::vector<std::int64_t> offsets_;  // In the state's layout, of each of CVODE's elements.
  std::vector<double> saved_state_;
  std::optional<RelativeWeights> relative_;
  double origin_ = 0;         // The point's time at the last start,
  double start_ = 0;          // and CVODE's.
  double clock_ = 0;          // CVODE's, at the end of its last step.
  bool has_step_ = false;     // The last try since the start succeeded.
  double jacobian_norm_ = 0;  // The largest sum of sizes in a column, when last computed.
  SUNContext context_ = nullptr;
  N_Vector y_ = nullptr;
  N_Vector weights_ = nullptr;
  sundials::Combination heard_;
  N_Vector listener_ = nullptr;
  SUNMatrix matrix_ = nullptr;
  SUNLinearSolver solver_ = nullptr;
  void* cvode_ = nullptr;
};

Bdf::Bdf(Workspace& workspace, const Problem& problem)
    : impl_(std::make_unique<Impl>(workspace, problem)) {}
Bdf::~Bdf() = default;
void Bdf::Start(double scale) { impl_->Start(scale); }
void Bdf::Resume() { impl_->Resume(); }
bool Bdf::Step(double stop, double longest) { return impl_->Step(stop, longest); }
double Bdf::time() const { return impl_->time(); }
int Bdf::order() const { return impl_->order(); }
void Bdf::State(double* out) const { impl_->State(out); }
void Bdf::Coefficients(double at, double* rows, std::int64_t stride) {
  impl_->Coefficients(at, rows, stride);
}

}  // namespace malkus::solve
