#include "server/engine/solve/integrators/methods.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "server/engine/codegen/llvm/generation.h"
#include "server/engine/solve/integrators/poles.h"
#include "server/engine/solve/integrators/stiffness.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

constexpr std::int64_t kMostWorkBytes = std::int64_t{2} << 30;

// A review costs about as much as a step or two.
constexpr std::int64_t kTaylorReviewSteps = 32;
constexpr std::int64_t kMostCvodeReviewSteps = 128;
// From a start at order 1, CVODE needs about this many steps to reach its stride.
constexpr std::int64_t kCvodeTrialSteps = 32;
// A point with no series is usually left behind in a few steps.
constexpr std::int64_t kSingularSteps = 4;
constexpr int kStiffReviews = 3;
// Trials that fail then add a tenth to the cost, and stiffness that returns is not long overlooked.
constexpr std::int64_t kMostPatience = 512;
// A step of CVODE costs about this many Taylor steps.
constexpr double kCvodeStepCost = 2;

// The series of a function such as sin are some ten times the code of a sum, and CVODE needs none.
// The limit is about five seconds of code generation.
bool IsTooLargeToExpand(const Problem& problem) {
  const expr::Graph& graph = problem.structure().graph;
  std::int64_t size = 0;
  for (expr::NodeId id = 0; id < graph.node_count(); ++id) {
    if (graph[id].varies) size += expr::IsSmoothFunction(graph[id].op) ? 10 : 1;
  }
  return size > 200'000;
}

// The solver keeps four copies of a dense Jacobian.
std::int64_t WorkBytes(const codegen::Program& program) {
  const std::int64_t unknowns = std::ssize(program.algebraic.unknowns);
  const std::int64_t dense = program.algebraic.jacobian.dense ? 4 * unknowns * unknowns : 0;
  return (program.work_size + dense) * std::int64_t{sizeof(double)};
}

bool Fits(const codegen::Program& program) { return WorkBytes(program) <= kMostWorkBytes; }

}  // namespace

Methods::Methods(const Problem& problem, Solver solver, codegen::Cache& cache)
    : problem_(problem),
      solver_(solver == Solver::kAuto && IsTooLargeToExpand(problem) ? Solver::kCvode : solver),
      cache_(cache),
      wants_taylor_(solver_ != Solver::kCvode),
      next_review_(kTaylorReviewSteps),
      patience_(kTaylorReviewSteps) {
  pending_ = cache_.Find(problem_.structure(), Wanted());
}

codegen::Variant Methods::Wanted() const {
  return {.taylor_order = wants_taylor_ ? TaylorOrderFor(problem_.rtol()) : 0,
          .sliding = sliding_,
          .relative = problem_.relative(),
          .history_order = problem_.history_order()};
}

bool Methods::IsStale(Integrator* integrator) const {
  return integrator == nullptr || integrator->workspace().program().variant.sliding != sliding_;
}

bool Methods::MakeReady() {
  if (wants_taylor_ ? IsStale(taylor_.get()) : IsStale(cvode_.get())) {
    std::shared_ptr<const codegen::Program> program =
        pending_ != nullptr ? std::move(pending_) : cache_.Find(problem_.structure(), Wanted());
    if (program == nullptr || !Fits(*program)) return false;
    if (first_program_ == nullptr) {
      first_program_ = program;
      point_.emplace(program->system.point, problem_.first_floor());
    }
    Workspace workspace(std::move(program), problem_, *point_);
    if (wants_taylor_) {
      taylor_ = std::make_unique<TaylorIntegrator>(std::move(workspace));
    } else {
      cvode_ = std::make_unique<CvodeIntegrator>(std::move(workspace), problem_);
    }
  }
  current_ = wants_taylor_ ? static_cast<Integrator*>(taylor_.get()) : cvode_.get();
  (wants_taylor_ ? used_taylor_ : used_cvode_) = true;
  current_->Restart();
  return true;
}

absl::Status Methods::Compile() {
  const codegen::GenerationWatch watch;
  auto program = cache_.Get(problem_.structure(), Wanted());
  compiled_ = compiled_ || watch.saw_any();
  if (!program.ok()) return program.status();
  if (Fits(**program)) {
    pending_ = *std::move(program);
    return absl::OkStatus();
  }
  if (wants_taylor_) {  // CVODE keeps fewer numbers for each variable.
    solver_ = Solver::kCvode;
    wants_taylor_ = false;
    return Compile();
  }
  return absl::ResourceExhaustedError(
      absl::StrFormat("the model's arrays need %d MiB of working memory, and a run may have %d MiB",
                      WorkBytes(**program) >> 20, kMostWorkBytes >> 20));
}

void Methods::AllowSliding() {
  sliding_ = true;
  current_ = nullptr;
}

bool Methods::GiveUp() {
  if (!wants_taylor_ || IsAtPole(taylor_->workspace(), problem_)) return false;
  LeaveTaylor();
  return true;
}

void Methods::LeaveTaylor() { Use(/*taylor=*/false, kSingularSteps); }

void Methods::Use(bool taylor, std::int64_t steps_until_review) {
  if (taylor != wants_taylor_) current_ = nullptr;
  wants_taylor_ = taylor;
  reviewed_at_step_ = steps_;
  reviewed_at_time_ = point_->elapsed();
  next_review_ = steps_ + steps_until_review;
}

void Methods::Review(double h, bool crossed) {
  if (wants_taylor_) {
    ReviewTaylor(h, crossed);
  } else if (solver_ == Solver::kCvode) {
    next_review_ = INT64_MAX;
  } else {
    ReviewCvode();
  }
}

void Methods::ReviewTaylor(double h, bool crossed) {
  const bool stiff = solver_ == Solver::kAuto && !crossed && taylor_->LooksStiff(h, problem_);
  stiff_reviews_ = stiff ? stiff_reviews_ + 1 : 0;
  if (stiff_reviews_ < kStiffReviews) return Use(/*taylor=*/true, stiff ? 4 : kTaylorReviewSteps);
  stiff_reviews_ = 0;
  Use(/*taylor=*/false, kCvodeTrialSteps);
}

// Each time in a row that CVODE fails to pay, the next trial waits twice as long.
void Methods::ReviewCvode() {
  const std::int64_t steps = steps_ - reviewed_at_step_;
  const double stride = (point_->elapsed() - reviewed_at_time_) / static_cast<double>(steps);
  // If sliding has begun since the Taylor code was made, new code is tried for real.
  const double rival = IsStale(taylor_.get()) ? kInfinity : taylor_->StepAllowed(stride);
  // A state that happens to lie exactly on the slow solution has a series that hides the stiffness.
  const bool returns = solver_ == Solver::kTaylor
                           ? rival > 0
                           : kCvodeStepCost * rival > stride &&
                                 kCvodeStepCost * StabilityLimit(TaylorOrderFor(problem_.rtol())) >
                                     stride * SpectralRadius(cvode_->workspace(), problem_);
  if (!returns || stride == 0) {
    patience_ = kTaylorReviewSteps;
    return Use(/*taylor=*/false, std::min(2 * steps, kMostCvodeReviewSteps));
  }
  if (steps >= kCvodeTrialSteps) patience_ = std::min(2 * patience_, kMostPatience);
  Use(/*taylor=*/true, patience_);
}

void Methods::Retune() {
  if (taylor_ != nullptr) taylor_->workspace().Retune(problem_);
  if (cvode_ != nullptr) cvode_->workspace().Retune(problem_);
}

std::string Methods::names_used() const {
  if (used_taylor_ && used_cvode_) return "taylor+cvode";
  return used_cvode_ || solver_ == Solver::kCvode ? "cvode" : "taylor";
}

}  // namespace malkus::solve
