#pragma once

#include <cstdint>
#include <memory>

#include "server/analysis/control/algebra/matrix.h"
#include "server/analysis/control/equilibria/engine.h"
#include "server/engine/solve/state/options.h"
#include "server/engine/system/system.h"

namespace malkus::control {

// A stretch of a run.
struct Leg {
  enum class Outcome : std::uint8_t { kFinished, kFailed, kOutOfSteps };

  Outcome outcome = Outcome::kFinished;
  Vector end;        // The state, after any events at the end.
  Vector low, high;  // The range of each state, as far as a few samples show.
  std::int64_t steps = 0;
  std::int64_t switches = 0;
  std::int64_t events = 0;
};

// Runs a system from any state, with the server's solver.
class Flow {
 public:
  // The state is that of the variables, and then of those other leaves. A delayed value stands for
  // its whole history.
  Flow(engine::System system, const Engine& engine, double rtol,
       std::span<const expr::Node> others = {});

  Leg Advance(const Vector& state, double from, double duration, std::int64_t most_steps);
  void SetParameter(int parameter, int element, double value);

  // The steps that a search can afford for one run: about a tenth of a second's worth, unless the
  // model is large.
  std::int64_t affordable_steps() const;
  // On the scale of Plant::work().
  std::int64_t work() const { return work_; }

 private:
  std::shared_ptr<const engine::System> system_;
  const Engine& engine_;
  solve::RunOptions options_;
  int first_start_;        // The parameters from here on hold the start values.
  std::int64_t size_ = 1;  // The operations in the rates.
  std::int64_t work_ = 0;
};

}  // namespace malkus::control
