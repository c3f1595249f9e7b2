#pragma once

#include <optional>
#include <vector>

#include "server/analysis/control/equilibria/flow.h"
#include "server/analysis/control/equilibria/plant.h"

namespace malkus::control {

// A system with periodic events, as the map Φ(x, u) from the state just after one common period's
// last events to the same moment of the next. Its "rates" are Φ(x, u) - x, so its equilibria are
// the map's fixed points.
//
// The derivatives come from the variational equations, which are run beside the model's own. Those
// do not see a switch move in time, so an orbit that crosses one gets central differences instead.
class PeriodMap final : public Plant {
 public:
  // No event may be timed.
  PeriodMap(const engine::System& system, std::vector<PlantInput> inputs, double period,
            const Engine& engine);

  Rates RatesAt(const Vector& point) override;
  Matrix Jacobian(const Vector& point, Index columns) override;
  std::int64_t work() const override;

 private:
  // Its end is NaN if the run does not get there.
  Leg Once(Flow& flow, const Vector& state, const Vector& point);
  Vector Tangent(const Vector& point, Index column);

  double period_;
  Flow flow_;
  int first_seed_;                   // Input j's direction is parameter first_seed_ + j.
  std::optional<Flow> variational_;  // Tables have none.
};

}  // namespace malkus::control
