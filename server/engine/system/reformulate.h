#pragma once

#include <span>
#include <vector>

#include "server/engine/system/system.h"

// expr::Reformulate, for a system.
namespace malkus::engine {

// Flattening does this, since nothing shows a start value's nodes.
void ReformulateStartValues(System& system);

// For whatever computes the rates, events or columns other than the solver, which has its own copy.
// No rewrite relies on the present values of the parameters `inputs`, so derivatives by them hold.
System Reformulated(System system, std::span<const int> inputs = {});

}  // namespace malkus::engine
