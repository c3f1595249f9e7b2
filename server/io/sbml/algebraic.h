#pragma once

#include "server/io/sbml/remarks.h"

class Model;

namespace malkus::sbml {

class Symbols;
struct Symbol;

// SBML does not say which symbol an algebraic rule determines. This gives each rule one that
// nothing else determines, which becomes an unknown.
void MatchAlgebraicRules(const Model& model, Symbols& symbols, Remarks& remarks);

// Whether the unknown may have had other values before the start, where the rules hold too.
bool HasHistory(const Symbol& unknown, Symbols& symbols);

}  // namespace malkus::sbml
