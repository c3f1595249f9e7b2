#pragma once

#include <string>

#include "server/engine/solve/state/options.h"
#include "server/engine/system/system.h"

namespace malkus::calibrate {

// Tells when a run has come to rest. The run goes on in *legs*, each about ten times as long as all
// before it, until one changes nothing. Unlike a root of the rates, that state is stable, keeps
// what the model conserves, and is the one that the start leads to.
class SteadyState {
 public:
  // The model's own variables have `size` elements. Its course takes about `duration`.
  SteadyState(const engine::System& system, int size, const solve::RunOptions& options,
              double duration);

  double end_of_leg() const { return end_; }
  // Takes the end of that leg. False if there is no need or no hope for another.
  bool GoesOnFrom(const solve::Checkpoint& point);

  // Whether the model's own variables rested in the last leg.
  bool is_reached() const { return legs_at_rest_ > 0; }
  // If not: the one that changed most. Empty after only one leg.
  std::string restless() const;

 private:
  const engine::System& system_;
  int size_;
  double rtol_;
  double atol_;
  double end_;
  int legs_ = 0;
  int legs_at_rest_ = 0;
  int worst_ = -1;
  std::vector<double> before_;
};

}  // namespace malkus::calibrate
