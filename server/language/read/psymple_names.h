#pragma once

#include "malkus/v1/model.pb.h"
#include "server/language/diagnostics.h"
#include "server/language/read/load.h"

namespace malkus::language {

// Rewrites a model that was read from psymple's JSON, so that each name in its expressions means
// what it means to psymple:
//
// - In a child's default, a name is the port of the nearest component around the child that has
// one.
// - A system parameter stands for every input of its name. It becomes an input of the root.
// - A utility function, or one of SymPy's, becomes one of the model's functions.
//
// The first two reach a child through an input that is added to it. So a default stays a default,
// which a run may replace.
//
// `defined` has the system parameters that the file defines, which are inputs of the root already.
// The others are known by their use: psymple could not compile the model without them.
void BindPsympleNames(v1::Model& model, const NameSet& defined, const RunNames& run,
                      Diagnostics& diagnostics);

}  // namespace malkus::language
