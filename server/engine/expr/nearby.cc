#include "server/engine/expr/nearby.h"

#include <algorithm>

namespace malkus::expr {

std::vector<Nearby> NodesNear(std::vector<NodeId> roots, int most,
                              absl::FunctionRef<void(NodeId, std::vector<NodeId>&)> parts) {
  std::vector<Nearby> nodes;
  std::vector<NodeId>& queue = roots;
  for (std::size_t i = 0; i < queue.size(); ++i) {
    const NodeId id = queue[i];
    if (std::ranges::find(nodes, id, &Nearby::id) != nodes.end()) continue;
    const std::size_t before = queue.size();
    if (std::ssize(nodes) < most) parts(id, queue);
    nodes.push_back({id, queue.size() == before});
  }
  std::ranges::sort(nodes, {}, &Nearby::id);
  return nodes;
}

int PositionOf(const std::vector<Nearby>& nodes, NodeId id) {
  const auto found = std::ranges::lower_bound(nodes, id, {}, &Nearby::id);
  return found != nodes.end() && found->id == id ? static_cast<int>(found - nodes.begin()) : -1;
}

}  // namespace malkus::expr
