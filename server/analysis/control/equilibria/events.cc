#include "server/analysis/control/equilibria/events.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "server/base/poll.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/text.h"
#include "server/language/flatten/recorded_value.h"

namespace malkus::control {
namespace {

using expr::NodeId;
using expr::Op;

// Of the longest period.
constexpr int kMostMultiples = 1000;

bool ReadsTime(const expr::Graph& graph, NodeId root) {
  return std::ranges::any_of(expr::NodesNeededBy(graph, {&root, 1}),
                             [&](NodeId id) { return graph[id].op == Op::kTime; });
}

bool SetsFromTime(const expr::Graph& graph, const engine::Event& event) {
  return std::ranges::any_of(event.set,
                             [&](const auto& each) { return ReadsTime(graph, each.value); });
}

// The amount that `n: n + amount` adds, or kNoNode.
NodeId IncrementOf(const expr::Graph& graph, const engine::Assignment& assignment) {
  const Op op = graph[assignment.value].op;
  for (int which = 0; which < (op == Op::kAdd ? 2 : op == Op::kSubtract ? 1 : 0); ++which) {
    const expr::Node term = graph[graph.operand(assignment.value, which)];
    if (term.op == Op::kState && term.payload == assignment.variable)
      return graph.operand(assignment.value, 1 - which);
  }
  return expr::kNoNode;
}

}  // namespace

bool DropIdleEvents(engine::System& system) {
  const expr::Graph& graph = system.graph;
  std::vector<NodeId> readers = OfEachVariable(system, &engine::Variable::rate);
  std::vector<bool> is_record(system.variables.size());
  for (const engine::Event& event : system.events) {
    if (!event.stop || !event.set.empty()) readers.push_back(event.when);
    for (const engine::Assignment& each : event.set) {
      const NodeId increment = IncrementOf(graph, each);
      readers.push_back(increment == expr::kNoNode ? each.value : increment);
      if (graph.AsConstant(system.variables[each.variable].rate) == 0.0 &&
          (increment != expr::kNoNode || ReadsTime(graph, each.value)))
        is_record[each.variable] = true;
    }
  }
  for (const NodeId id : expr::NodesNeededBy(graph, readers)) {
    if (graph[id].op == Op::kState) is_record[graph[id].payload] = false;
  }
  std::size_t dropped = 0;
  for (engine::Event& event : system.events) {
    dropped += std::exchange(event.stop, false) ? 1 : 0;
    dropped += std::erase_if(event.set, [&](const auto& each) { return is_record[each.variable]; });
  }
  return dropped + std::erase_if(system.events, [](const auto& each) { return each.set.empty(); }) >
         0;
}

bool IsTimed(const engine::System& system, const engine::Event& event) {
  return event.when != expr::kNoNode &&
         (ReadsTime(system.graph, event.when) || SetsFromTime(system.graph, event));
}

absl::StatusOr<CommonPeriod> FindCommonPeriod(const engine::System& system) {
  std::vector<double> periods;
  for (const engine::Event& event : system.events) {
    if (event.every == expr::kNoNode) continue;
    if (SetsFromTime(system.graph, event)) {
      return absl::InvalidArgumentError(
          expr::Cat("what ", event.path, " sets depends on time, so the model has no equilibrium"));
    }
    for (const double period : language::ConstantValues(system, event.every)) {
      if (!(period > 0 && std::isfinite(period)))
        return absl::InvalidArgumentError(
            expr::Cat("the period of ", event.path, " is not a positive number"));
      periods.push_back(period);
    }
  }
  return FindCommonPeriod(periods);
}

absl::StatusOr<CommonPeriod> FindCommonPeriod(std::span<const double> periods) {
  if (periods.empty()) return CommonPeriod();
  const double longest = std::ranges::max(periods);
  for (int multiple = 1; multiple <= kMostMultiples; ++multiple) {
    base::Poll();
    CommonPeriod common = {multiple * longest, multiple * longest};
    const auto fits = [&](double period) {
      const double beat = std::rint(common.length / period) * period;
      common.last_beat = std::max(common.last_beat, beat);
      return std::abs(beat - common.length) <= 1e-15 * common.length;
    };
    if (std::ranges::all_of(periods, fits)) return common;
  }
  return absl::InvalidArgumentError(expr::Cat(
      "the clocks and periodic events do not repeat together within ", kMostMultiples,
      " of their longest period, so there is no map to linearise; make the periods whole multiples "
      "of one time"));
}

}  // namespace malkus::control
