#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "server/engine/codegen/kernels/cache.h"
#include "server/engine/solve/integrators/cvode.h"
#include "server/engine/solve/integrators/taylor.h"
#include "server/engine/solve/state/options.h"

namespace malkus::solve {

// Chooses the integrator for each stretch of a run, and gets its code from the cache.
//
// Taylor series serve until their steps are bound by stability, or until a point where they do not
// exist. CVODE then takes over, and hands back once a trial expansion shows that it no longer pays.
// Every choice follows from the request and the solution, never from a clock, so results repeat.
class Methods {
 public:
  Methods(const Problem& problem, Solver solver, codegen::Cache& cache);

  // Whether integrator() is the one that the run should use next.
  bool ready() const { return current_ != nullptr; }
  // Makes it so, unless its code has yet to be generated.
  bool MakeReady();
  // Generates that code.
  absl::Status Compile();

  // These three exist once the methods have been ready. The last two never change.
  Integrator& integrator() { return *current_; }
  Point& point() { return *point_; }
  const codegen::SmoothSystem& system() const { return first_program_->system; }

  // These may leave the methods not ready.
  void AllowSliding();
  // The point has no series.
  void LeaveTaylor();
  // The integrator cannot go on from here. False if there is no other to try.
  bool GiveUp();
  // After a step of h that ended at no crossing, or that did.
  void AfterStep(double h, bool crossed) {
    ++steps_;
    if (steps_ >= next_review_) Review(h, crossed);
  }

  // See Workspace::Retune().
  void Retune();

  std::string names_used() const;
  std::int64_t steps() const { return steps_; }
  bool compiled() const { return compiled_; }

 private:
  codegen::Variant Wanted() const;
  // Whether it is missing, or was made before sliding began.
  bool IsStale(Integrator* integrator) const;
  void Review(double h, bool crossed);
  void ReviewTaylor(double h, bool crossed);
  void ReviewCvode();
  void Use(bool taylor, std::int64_t steps_until_review);

  const Problem& problem_;
  Solver solver_;
  codegen::Cache& cache_;
  std::shared_ptr<const codegen::Program> first_program_;
  std::shared_ptr<const codegen::Program> pending_;
  std::optional<Point> point_;
  std::unique_ptr<TaylorIntegrator> taylor_;
  std::unique_ptr<CvodeIntegrator> cvode_;
  Integrator* current_ = nullptr;
  bool wants_taylor_;
  bool sliding_ = false;
  bool used_taylor_ = false;
  bool used_cvode_ = false;
  bool compiled_ = false;

  std::int64_t steps_ = 0;
  std::int64_t next_review_ = 0;
  std::int64_t reviewed_at_step_ = 0;
  double reviewed_at_time_ = 0;
  int stiff_reviews_ = 0;      // In a row.
  std::int64_t patience_ = 0;  // The steps that the Taylor method gets before its first review.
};

}  // namespace malkus::solve
