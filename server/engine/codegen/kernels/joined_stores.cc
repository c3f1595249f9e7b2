#include "server/engine/codegen/kernels/joined_stores.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace malkus::codegen {

void JoinScalarStores(Graph& graph, std::span<KernelSource> sources) {
  const auto key = [](Address at) { return std::pair(at.buffer, at.offset); };
  std::vector<NodeId> loads;
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const expr::Node node = graph[id];
    if (node.op != Op::kInput || AddressOf(node).buffer == Buffer::kWindow) continue;
    if (node.size > 1 && node.size <= kPadding) loads.push_back(id);
  }
  for (KernelSource& source : sources) {
    for (Stage& stage : source) {
      absl::flat_hash_map<std::pair<Buffer, std::int64_t>, std::size_t> scalars;
      for (std::size_t i = 0; i < stage.size(); ++i) {
        if (graph.size(stage[i].value) == kScalar) scalars[key(stage[i].to)] = i;
      }
      for (const NodeId load : loads) {
        const Address first = AddressOf(graph[load]);
        std::vector<NodeId> elements;
        while (std::ssize(elements) < graph.size(load)) {
          const auto found = scalars.find(key(first + std::ssize(elements)));
          if (found == scalars.end()) break;
          elements.push_back(stage[found->second].value);
        }
        if (std::ssize(elements) < graph.size(load)) continue;
        for (int i = 0; i < graph.size(load); ++i)
          stage[scalars.extract(key(first + i)).mapped()].value = kNoNode;
        stage.push_back({first, graph.Make(Op::kArray, elements)});
      }
      std::erase_if(stage, [](const Store& store) { return store.value == kNoNode; });
    }
  }
}

}  // namespace malkus::codegen
