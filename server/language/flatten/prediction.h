#pragma once

#include <functional>
#include <vector>

#include "server/language/flatten/values.h"

namespace malkus::language {

struct Prediction {
  // Empty if an input lacks a value. After a fault they may be zeros, which only give their shapes.
  std::vector<expr::Value> moves;
  // Set if the model or the costs have faults. Those may vanish when flattening starts again with
  // other shapes, so only the last attempt calls it.
  std::function<void()> report;
};

// Adds the predictor of the instance, once all that its moves need have values.
Prediction BuildPredictor(const Network& network, int instance, Values& values,
                          engine::System& system, Diagnostics& diagnostics);

}  // namespace malkus::language
