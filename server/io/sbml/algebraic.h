#pragma once

#include "server/io/sbml/remarks.h"

class Model;

namespace malkus::sbml {

class Symbols;

// SBML does not say which symbol an algebraic rule determines. This gives each rule one that
// nothing else determines, which becomes an unknown.
void MatchAlgebraicRules(const Model& model, Symbols& symbols, Remarks& remarks);

}  // namespace malkus::sbml
