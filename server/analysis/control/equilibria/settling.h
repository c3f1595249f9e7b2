#pragma once

#include <optional>

#include "server/analysis/control/equilibria/subject.h"
#include "server/analysis/control/equilibria/trajectory.h"

// What runs of a model show of its equilibria.
namespace malkus::control {

// A run of the subject's model from its start, with all of its events.
class Settling {
 public:
  Settling(const Subject& subject, const Engine& engine);

  // Runs until the state has come to rest, and returns the root that Newton's method finds there,
  // which keeps the `totals` if it can. A root that is unstable counts only when the run has stayed
  // long enough to have left it, as it does if a species is absent from the start.
  std::optional<Vector> Settle(const Matrix& totals);

  // After a run that has not settled: whether a pole of the rates lies between it and the point.
  bool IsBeyondPole(const Vector& point);
  // Whether the run has oscillated on one side of a face x = 0 that the rates never point through,
  // and the point lies on the other.
  bool IsBeyondFace(const Vector& point);

 private:
  const Subject& subject_;
  Plant& plant_;
  Flow flow_;
  Trajectory run_;
};

// Whether runs bear out that the system decays to the point, in spite of its `when` events.
// FAILED_PRECONDITION if they show that its linearisation does not hold even close by.
//
// `system` is the subject's, or that with a loop closed. Its slowest mode decays at the rate
// `decay`.
absl::StatusOr<bool> SurvivesEvents(const Subject& subject, const engine::System& system,
                                    const Engine& engine, const Vector& point, double decay);

// The subject's system under the feedback u = u* - gain (x - x*).
engine::System ClosedLoop(const Subject& subject, const Vector& point, const Matrix& gain);

}  // namespace malkus::control
