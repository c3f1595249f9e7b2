#pragma once

#include <vector>

#include "server/engine/solve/integrators/bdf.h"
#include "server/engine/solve/integrators/integrator.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {

// Advances along the polynomials that CVODE's steps interpolate.
//
// CVODE's own root finder compares signs at the ends of a step, and so misses pairs of crossings.
// Here the guards are expanded in series along the states' polynomials, and a step is taken in as
// many parts as those series need.
class CvodeIntegrator final : public Integrator {
 public:
  CvodeIntegrator(Workspace workspace, const Problem& problem);

  void Restart() override { started_ = false; }
  std::optional<double> Propose(double room, double next_row) override;
  std::optional<double> Advance(double h) override;
  Workspace& workspace() override { return workspace_; }

 private:
  struct HeldGuard {  // One that has no series over this step.
    std::int64_t place;
    double lowest;
    double highest;
  };

  void Start();
  bool TakeStep(double room);
  void Expand();
  void MatchFirstRates();
  void HoldGuardsStill();
  double BisectBlindStep(double start, double h);
  void Hold(std::int64_t place, double value);
  void MoveTo(double h);

  const Problem& problem_;
  Workspace workspace_;
  Bdf bdf_;
  bool started_ = false;
  bool is_first_step_ = false;
  double origin_ = 0;  // The point's time at the last start.
  double time_ = 0;    // Of the point, since then.
  double to_end_ = 0;  // From there to the end of CVODE's step.
  double longest_ = kInfinity;
  double cut_step_ = kInfinity;  // What was resolved of the last step, if that was not all.
  double end_ = 0;               // Of what may be used of that step, since the last start.
  std::int64_t steps_ = 0;       // Since then.
  std::int64_t all_steps_ = 0;
  double blind_step_ = 0;  // The step to take where a guard has no series, else 0.
  int mismatches_ = 0;     // Steps in a row whose guards failed the check.
  std::vector<HeldGuard> held_;
  std::vector<double> first_rates_;
  std::vector<double> bends_;
};

}  // namespace malkus::solve
