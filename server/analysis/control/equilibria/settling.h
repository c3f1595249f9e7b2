#pragma once

#include <cstdint>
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
  Vector PointOf(const Vector& state) const;

  const Subject& subject_;
  Plant& plant_;
  Flow flow_;
  Trajectory run_;
};

// What `when` events do to a point at which the linear system is stable.
enum class Upset : std::uint8_t {
  kNone,
  kFromStart,  // They keep the run from the start away from it.
  kFromBeside  // They drive away runs that start right beside it.
};

// `system` is the subject's, or that with a loop closed. Its slowest mode decays at the rate
// `decay`.
Upset UpsetByEvents(const Subject& subject, const engine::System& system, const Engine& engine,
                    const Vector& point, double decay);

// The subject's system under the feedback u = u* - gain (x - x*).
engine::System ClosedLoop(const Subject& subject, const Vector& point, const Matrix& gain);

}  // namespace malkus::control
