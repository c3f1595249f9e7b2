#pragma once

#include "malkus/v1/model.pb.h"

namespace malkus::fuzz {

// Changes one field. Half of the changes rewrite an expression from the language's grammar and the
// component's own names, so that the model stays valid and reaches the code generator.
void MutateModel(v1::Model& model, unsigned seed);

}  // namespace malkus::fuzz
