#pragma once

#include <vector>

#include "server/analysis/control/algebra/matrix.h"
#include "server/engine/system/system.h"

namespace malkus::control {

// An ordinary system that is at rest exactly where a given one is. Its variables are the model's,
// and then the unknowns, delayed values and held values that matter. Their "rates" are the
// residuals, signal - delayed and next - held. The formulas keep their nodes' numbers if the given
// system is ordinary.
struct Statics {
  explicit Statics(const engine::System& given);

  engine::System system;
  std::vector<expr::Node> leaves;  // In the given system, for each further variable.
  // The elements of each kind.
  Index variables = 0, unknowns = 0, delayed = 0, held = 0;
  std::vector<expr::NodeId> lags;  // For each delayed element.

  // One element of a clock. It ticks if that element of the parameter is 1, as all do at first.
  struct Beat {
    std::string path;
    double period = 0, offset = 0;
    int parameter = 0, element = 0;
  };
  std::vector<Beat> beats;
  std::vector<int> beat_of_held;  // For each held element.

  Index size() const { return variables + unknowns + delayed + held; }
  bool is_hybrid() const { return size() > variables; }
};

}  // namespace malkus::control
