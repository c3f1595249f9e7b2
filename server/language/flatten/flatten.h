#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/engine/expr/syntax/build.h"
#include "server/engine/system/system.h"
#include "server/language/flatten/knobs.h"
#include "server/language/flatten/network.h"
#include "server/language/varied.h"

namespace malkus::language {

struct Flattened {
  // Complete only if there was no error and every input has a value.
  engine::System system;
  std::vector<std::optional<expr::Value>> values;  // Of each slot, as one copy sees it.
  std::vector<int> counts;                         // Of each replicated instance, else 0.
  std::vector<VariedParameter> varied;
  Knobs knobs;
  std::vector<int> inputs;  // The system's variables that stand for what varies at a cut.

  // Of a slot as the root sees it: the number of its copies, or else its length.
  int ElementsOf(const Network& network, int slot) const {
    const int copies = network.instances[network.slots[slot].instance].copies;
    return copies != kNone ? counts[copies] : values[slot] ? values[slot]->length : expr::kScalar;
  }
};

// Builds the graph of an ordered network, and reports arrays that do not fit. With `live`, it
// also makes knobs.
Flattened Flatten(const Network& network, Diagnostics& diagnostics,
                  const KnobOptions* live = nullptr);

// The number of a Target's element, counted row by row, or why there is none.
std::optional<int> NumberOfElement(int element, int column, expr::Shape shape);
std::string WhyNoElement(int element, int column, expr::Shape shape);

// Of the values given for all of a variable, the one that counts, or null.
const Given* ChosenStart(const JoinedVariable& variable);
// That, those of its rank, and the elements given over it, in the order in which they apply.
std::vector<Given> StartsInForce(const JoinedVariable& variable);

}  // namespace malkus::language
