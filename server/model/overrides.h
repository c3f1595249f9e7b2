#pragma once

#include "absl/status/statusor.h"
#include "malkus/v1/model.pb.h"
#include "server/model/network.h"

namespace malkus::model {

// Applies the model's `simulation`, then the run's overrides, and chooses the columns. The network
// then refers to both messages.
void ApplyOverrides(const v1::SimulationDefaults& defaults, const v1::Overrides& overrides,
                    Plans& plans, Network& network, Diagnostics& diagnostics);

// The table that a signal's file holds.
absl::StatusOr<expr::Table> ReadInputSignal(const v1::InputSignal& signal);

}  // namespace malkus::model
