#include "server/engine/system/system.h"

namespace malkus::engine {

const Event* FirstDelayedEvent(const System& system) {
  for (const Event& event : system.events) {
    if (event.delay != expr::kNoNode && system.graph.AsConstant(event.delay) != 0.0) return &event;
  }
  return nullptr;
}

std::string NameOfLeaf(const System& system, const expr::Node& leaf) {
  switch (leaf.op) {
    case expr::Op::kState:
      return system.variables[leaf.payload].path;
    case expr::Op::kParameter:
      return system.parameters[leaf.payload].path;
    case expr::Op::kUnknown:
      return system.unknowns[leaf.payload].path;
    case expr::Op::kHeld:
      return system.held[leaf.payload].path;
    case expr::Op::kTick:
      return system.clocks[leaf.payload].path;
    case expr::Op::kDelayed:
      return system.delays[leaf.payload].lag == expr::kNoNode ? "start(...)" : "delay(...)";
    default:
      return "";
  }
}

}  // namespace malkus::engine
