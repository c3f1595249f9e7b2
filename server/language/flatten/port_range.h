#pragma once

#include <string>

#include "server/engine/expr/graph.h"

namespace malkus::language {

// The `range` of a port's label.
struct PortRange {
  std::string path;
  expr::NodeId node = expr::kNoNode;
  double low = 0;
  double high = 0;
};

}  // namespace malkus::language
