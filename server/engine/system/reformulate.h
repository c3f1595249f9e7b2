#pragma once

#include <span>
#include <vector>

#include "server/engine/system/system.h"

// expr::Reformulate, for a system.
namespace malkus::engine {

// Where the events keep their formulas. Some of the places hold kNoNode.
inline std::vector<expr::NodeId*> FormulasOf(std::vector<Event>& events) {
  std::vector<expr::NodeId*> places;
  for (Event& event : events) {
    places.insert(places.end(), {&event.when, &event.every});
    for (Assignment& each : event.set) places.push_back(&each.value);
  }
  return places;
}

// Flattening does this, since nothing shows a start value's nodes.
void ReformulateStartValues(System& system);

// For whatever computes the rates, events or columns other than the solver, which has its own copy.
// No rewrite relies on the present values of the parameters `inputs`, so derivatives by them hold.
System Reformulated(System system, std::span<const int> inputs = {});

}  // namespace malkus::engine
