#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/io/sbml/formulas.h"

namespace malkus::sbml {

// A fast reaction is an unknown, its extent, which keeps its rate at 0.
class FastReactions {
 public:
  // Decides which of them hand over.
  FastReactions(Symbols& symbols, Formulas& formulas, Remarks& remarks);

  // What its equation keeps at 0.
  Text Residual(Symbol& reaction);
  Text GuessOfExtent(Symbol& reaction);

 private:
  bool Changes(const SpeciesReference& stoichiometry);
  bool MayBeSwitchedOff(Symbol& reaction);

  Symbols& symbols_;
  Formulas& formulas_;
  absl::flat_hash_map<const Symbol*, std::vector<Symbol*>> species_;  // That each changes.
};

}  // namespace malkus::sbml
