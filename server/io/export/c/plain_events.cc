#include "server/io/export/c/plain_events.h"

#include <algorithm>
#include <vector>

#include "server/base/poll.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/text.h"

namespace malkus::exporter {
namespace {

absl::Status NeedsQueue(const engine::Event& event, std::string_view why) {
  return absl::InvalidArgumentError(expr::Cat("exported C and FMUs have no queue of events, which ",
                                              event.path, " needs: ", why));
}

// What an event reads after its trigger, or to be triggered.
std::vector<expr::NodeId> ReadWhileQueued(const engine::Event& event) {
  std::vector<expr::NodeId> roots = {event.when};
  for (const engine::Assignment& each : event.scale) roots.push_back(each.value);
  for (const engine::Assignment& each : event.set) {
    if (event.computes_late) roots.push_back(each.value);
  }
  return roots;
}

}  // namespace

absl::Status MakeEventsPlain(engine::System& system) {
  if (const engine::Event* event = FirstDelayedEvent(system))
    return NeedsQueue(*event, "it has a delay");
  expr::Graph& graph = system.graph;
  std::vector<int> setters(system.variables.size());
  for (const engine::Event& event : system.events) {
    for (const engine::Assignment& each : event.set) ++setters[each.variable];
  }
  for (engine::Event& event : system.events) {
    if (!event.is_queued) continue;
    base::Poll();
    if (event.priority != expr::kNoNode) return NeedsQueue(event, "it has a priority");
    if (graph.size(event.when) != expr::kScalar) return NeedsQueue(event, "it has copies");
    for (const expr::NodeId id : expr::NodesNeededBy(graph, ReadWhileQueued(event))) {
      const expr::Node node = graph[id];
      const bool is_set_by_other =
          node.op == expr::Op::kState
              ? setters[node.payload] >
                    std::ranges::count(event.set, node.payload, &engine::Assignment::variable)
              : node.op == expr::Op::kUnknown && system.events.size() > 1;
      if (is_set_by_other)
        return NeedsQueue(
            event, "it reads " + NameOfLeaf(system, node) + ", which another event may change");
    }
    for (const engine::Assignment& factor : event.scale) {
      expr::NodeId& value =
          std::ranges::find(event.set, factor.variable, &engine::Assignment::variable)->value;
      value = graph.Make(expr::Op::kMultiply, {value, factor.value});
    }
    event.scale.clear();
  }
  return absl::OkStatus();
}

}  // namespace malkus::exporter
