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
// do not see a switch move in time, so an orbit that crosses one gets central differences instead,
// as does a system that is not ordinary.
class PeriodMap final : public Plant {
 public:
  struct Cycle {
    engine::System system;           // It is run. No event may be timed.
    std::vector<expr::Node> leaves;  // Its state beyond the variables.
    double period = 0;
    std::vector<PlantInput> free;
  };

  // `statics` has a variable for each part of the cycle's state. Any further ones stand for the
  // free inputs, and keep their own rates.
  PeriodMap(const engine::System& statics, std::vector<PlantInput> inputs, const Cycle& cycle,
            const Engine& engine);

  Rates RatesAt(const Vector& point) override;
  Matrix Jacobian(const Vector& point, Index columns) override;
  Matrix RoundingOfJacobian(const Vector& point) override {
    return Matrix::Zero(state_count(), point.size());
  }
  std::int64_t work() const override;

 private:
  // Its end is NaN if the run does not get there.
  Leg Once(Flow& flow, const Vector& state, const Vector& point);
  Vector Tangent(const Vector& point, Index column);

  double period_;
  Index size_ = 0;                  // Of the cycle's state.
  std::vector<PlantInput> moved_;   // The free inputs and the others,
  std::vector<Index> coordinates_;  // and where a point has each.
  Flow flow_;
  int first_seed_;                   // The direction of moved_[j] is parameter first_seed_ + j.
  std::optional<Flow> variational_;  // Tables have none.
};

}  // namespace malkus::control
