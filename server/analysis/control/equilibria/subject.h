#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/control.pb.h"
#include "server/analysis/control/equilibria/engine.h"
#include "server/analysis/control/equilibria/events.h"
#include "server/analysis/control/equilibria/plant.h"
#include "server/base/limits.h"

namespace malkus::control {

// What a request asks to have linearised.
struct Subject {
  engine::System system;  // With the events that can change its course.
  CommonPeriod period;
  std::unique_ptr<Plant> plant;  // It starts at the guess. With a period, it is a PeriodMap.
  std::vector<bool> named;       // For each state: whether `near` gave it.
  // For each state and input: its path in the full model if this is a surrogate, else its own.
  std::vector<std::string> source_paths;
  std::vector<std::string> notes;
};

// Every fault is INVALID_ARGUMENT.
absl::StatusOr<Subject> ReadSubject(const v1::LinearizeRequest& request, const base::Limits& limits,
                                    const Engine& engine);

}  // namespace malkus::control
