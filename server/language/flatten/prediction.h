#pragma once

#include <optional>
#include <vector>

#include "server/language/flatten/values.h"

namespace malkus::language {

// Adds the predictor of the instance, once all that its moves need have values. Returns the value
// of each move, or none after a fault or if an input lacks a value.
std::vector<expr::Value> BuildPredictor(const Network& network, int instance, Values& values,
                                        engine::System& system, Diagnostics& diagnostics);

}  // namespace malkus::language
