#pragma once

#include "malkus/v1/model.pb.h"
#include "server/io/sbml/remarks.h"

class Model;

namespace malkus::sbml {

// Writes an SBML model that has no submodels as one component. docs/sbml.md says what each part
// becomes. After errors, the result is of no use.
v1::Model Lower(const Model& model, Remarks& remarks);

}  // namespace malkus::sbml
