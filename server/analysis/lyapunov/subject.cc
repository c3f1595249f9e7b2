#include "server/analysis/lyapunov/subject.h"

#include <algorithm>
#include <utility>

#include "server/base/messages.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/expr/text.h"
#include "server/engine/system/tangents.h"

namespace malkus::lyapunov {
namespace {

using expr::Cat;
using expr::NodeId;
using expr::Op;

// The cost of a run grows with the count, and few people look past the first few.
constexpr std::int64_t kDefaultCount = 10;
// The code grows with the directions, and Gram and Schmidt's work with their square.
constexpr std::int64_t kLargestCount = 200;
constexpr std::int64_t kMostTangents = 2'000'000;

// An output that is only recorded is no state. Nor does it count that a value is kept between
// ticks.
std::vector<NodeId> NodesThatActOnFuture(engine::System& system) {
  const expr::Graph& graph = system.graph;
  const std::vector<engine::Held> held = std::exchange(system.held, {});
  std::vector<NodeId> roots = OfEachVariable(system, &engine::Variable::rate);
  for (const NodeId* place : OtherFormulasOf(system)) roots.push_back(*place);
  system.held = held;
  for (const engine::Held& each : held) {
    const bool keeps =
        graph[each.next].op == Op::kSelect && graph[graph.operand(each.next, 0)].op == Op::kTick;
    roots.push_back(keeps ? graph.operand(each.next, 1) : each.next);
  }
  return expr::NodesNeededBy(graph, roots);
}

// The counters behind random draws are as good as time, and would add an exponent of 0.
bool IsCounter(const std::string& path) {
  return path.starts_with("the ticks of ") || path.starts_with("the firings of ");
}

// Until the directions are known, `tangent` is the first place of the coordinate's array.
void AddCoordinates(const auto& parts, bool is_held, const auto& counts, Subject& subject) {
  std::int64_t first = 0;
  for (int number = 0; const auto& each : parts) {
    const int count = expr::ElementCount(each.size);
    const int group = subject.groups++;
    if (!IsCounter(each.path) && counts(number)) {
      for (int i = 0; i < count; ++i)
        subject.coordinates.push_back({is_held, first + i, first, count, group});
    }
    first += count;
    ++number;
  }
}

// A checkpoint does not keep how the time of a jump depends on the state, while a delay holds it.
bool MayArriveAtMovingTimes(const engine::System& system, const engine::Delay& delay) {
  const expr::Graph& graph = system.graph;
  const auto is_reset = [&](std::int64_t variable) {
    return std::ranges::any_of(system.events, [&](const engine::Event& event) {
      return event.when != expr::kNoNode &&
             std::ranges::count(event.set, variable, &engine::Assignment::variable) > 0;
    });
  };
  const auto is_of_state = [&](NodeId id) {
    return IsLeaf(graph[id].op) && graph[id].varies && graph[id].op != Op::kTime &&
           graph[id].op != Op::kHeld;
  };
  const auto may_jump = [&](NodeId id) {
    const expr::Node node = graph[id];
    if (node.op == Op::kState) return is_reset(node.payload);
    if (node.op == Op::kTable) return graph.tables()[node.payload].hold;
    return node.op == Op::kUnknown ||
           (JumpsOrKinks(node.op) && TraitsOf(node.op).course != expr::Traits::Course::kKinks);
  };
  return graph[delay.lag].varies ||
         std::ranges::any_of(expr::Dependents(graph, {&delay.signal, 1}, is_of_state), may_jump);
}

void AddTaps(engine::System& system, Subject& subject) {
  const auto count_of = [&](const engine::Delay& each) {
    return expr::ElementCount(system.graph.size(each.signal));
  };
  std::int64_t tangent = 0;
  for (const engine::Delay& each : system.delays) tangent += count_of(each);
  for (const engine::Delay& each : system.delays) {
    if (each.lag != expr::kNoNode) {
      for (int i = 0; i < count_of(each); ++i)
        subject.taps.push_back({tangent + i, each.lag, i, subject.groups});
      system.columns.push_back({each.path, each.signal});
      ++subject.groups;
    }
    tangent += count_of(each);
  }
}

std::int64_t ElementsOf(const auto& parts) {
  std::int64_t total = 0;
  for (const auto& each : parts) total += expr::ElementCount(each.size);
  return total;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Subject>> SubjectOf(engine::System system,
                                                         const solve::RunOptions& options,
                                                         std::optional<std::int64_t> count) {
  for (const engine::Delay& each : system.delays) {
    if (each.lag == expr::kNoNode || !MayArriveAtMovingTimes(system, each)) continue;
    return absl::InvalidArgumentError(
        Cat("Lyapunov exponents cannot be found with the delay in ", each.path,
            ", since its lag varies, or a switch or an event can make its signal jump"));
  }
  if (const engine::Event* event = FirstDelayedEvent(system)) {
    return absl::InvalidArgumentError(
        Cat("Lyapunov exponents cannot be found with ", event->path, ", since it has a delay"));
  }
  if (!system.predictors.empty()) {
    return absl::InvalidArgumentError(
        Cat("Lyapunov exponents cannot be found with the predictive controller ",
            system.predictors[0].path, ", since its moves have no derivatives here"));
  }
  std::erase_if(system.events, [](const engine::Event& each) { return each.records; });
  system.columns.clear();
  const std::vector<NodeId> acting = NodesThatActOnFuture(system);
  Subject subject;
  AddCoordinates(system.variables, false, [](int) { return true; }, subject);
  const auto record_if_acting = [&](int number) {
    const engine::Held& held = system.held[number];
    const NodeId leaf = system.graph.Leaf(Op::kHeld, number, held.size);
    if (!std::ranges::binary_search(acting, leaf)) return false;
    system.columns.push_back({held.path, leaf});
    return true;
  };
  AddCoordinates(system.held, true, record_if_acting, subject);
  AddTaps(system, subject);
  if (!subject.taps.empty() && count.value_or(1) != 1) {
    return absl::InvalidArgumentError("with a delay only the largest exponent can be found, so " +
                                      base::Mention("count") + " must be 1");
  }

  const std::int64_t size = std::ssize(subject.coordinates);
  if (size == 0)
    return absl::InvalidArgumentError("the model has no variables, and so no Lyapunov exponents");
  const std::int64_t most =
      std::min({size, kLargestCount, std::max<std::int64_t>(kMostTangents / size, 1)});
  if (count && (*count < 1 || *count > most)) {
    return absl::InvalidArgumentError(Cat(base::Mention("count"), " must be from 1 to ", most,
                                          " for this model, whose state has ",
                                          expr::Counted(size, "number")));
  }
  subject.directions =
      static_cast<int>(count.value_or(std::min(most, subject.taps.empty() ? kDefaultCount : 1)));
  const std::array totals = {ElementsOf(system.variables), ElementsOf(system.held)};
  for (Subject::Coordinate& each : subject.coordinates) {
    each.tangent = engine::TangentIndex(totals[each.is_held ? 1 : 0], subject.directions,
                                        each.tangent, each.stride, each.place - each.tangent, 0);
  }
  subject.system = std::make_shared<const engine::System>(engine::WithTangents(
      std::move(system),
      std::vector<engine::Tangents::Direction>(subject.directions, {"the state"})));
  subject.structure = std::make_shared<const codegen::Structure>(
      codegen::StructureOf(*subject.system, options.t_start, options.values));
  return std::make_shared<const Subject>(std::move(subject));
}

}  // namespace malkus::lyapunov
