#include "server/engine/codegen/kernels/motion_kernel.h"

#include <algorithm>

#include "server/engine/codegen/kernels/program.h"
#include "server/engine/codegen/rewrite/timed_conditions.h"
#include "server/engine/expr/evaluate.h"

namespace malkus::codegen {
namespace {

class MotionWriter {
 public:
  MotionWriter(expr::Tangent& tangent, Program& program, Allocator& work)
      : graph_(program.system.graph), tangent_(tangent), flow_(graph_, 1), work_(work) {
    SmoothSystem& system = program.system;
    flow_.Set(system.Elapsed(), {graph_.Constant(1)});
    if (!system.next_held.empty())
      flow_.Set(Load(graph_, {Buffer::kPoint, system.point.tick_time}), {graph_.Constant(1)});
    for (std::size_t i = 0; const auto [offset, size] : system.point.variables)
      flow_.Set(system.states[i++], {Load(graph_, program.rates + offset, size)});
    for (std::size_t i = 0; const auto& [value, noise] : system.unknowns)
      flow_.Set(value, {Load(graph_, program.unknown_directions[i++], graph_.size(value))});
  }

  Motion InTime(NodeId node) {
    if (node == kNoNode) return {};
    return {.size = graph_.size(node), .speed = Add(flow_.Of(node)[0])};
  }

  Motion Whole(NodeId node) {
    Motion motion = InTime(node);
    if (node == kNoNode || tangent_.IsStill(node)) return motion;
    motion.is_still = false;
    std::vector<std::int64_t> places;
    for (const NodeId piece : tangent_.Of(node)) places.push_back(Add(piece));
    motion.tangent = {places[0], places.size() > 1 ? places[1] - places[0] : 1};
    return motion;
  }

  Motion WithValue(NodeId node) {
    Motion motion = Whole(node);
    motion.value = Add(node);
    return motion;
  }

  KernelSource source() const { return {stage_}; }

 private:
  std::int64_t Add(NodeId node) {
    stage_.push_back({{Buffer::kWork, work_.Allocate(graph_.size(node))}, node});
    return stage_.back().to.offset;
  }

  Graph& graph_;
  expr::Tangent& tangent_;
  expr::Tangent flow_;
  Allocator& work_;
  Stage stage_;
};

// The modes that a condition or a choice reads, as they are or with another sign.
expr::NodeSet ModesInLogic(SmoothSystem& system) {
  const Graph& graph = system.graph;
  expr::NodeSet modes;
  for (const NodeId id : expr::NodesNeededBy(graph, NodesAt(system.Frozen()))) {
    if (!expr::IsCondition(graph[id].op) && graph[id].op != Op::kSelect) continue;
    NodeId read = graph.operand(id, 0);
    while (graph[read].op == Op::kNegate || graph[read].op == Op::kMultiply) {
      const NodeId first = graph.operand(read, 0);
      read = graph[first].varies ? first : graph.operands(read).back();
    }
    modes.insert(read);
  }
  return modes;
}

}  // namespace

KernelSource WriteMotionKernel(const engine::Tangents& own, expr::Tangent& tangent,
                               Program& program, Allocator& work) {
  SmoothSystem& system = program.system;
  Graph& graph = system.graph;
  Motions& motions = program.motions;
  MotionWriter writer(tangent, program, work);
  const expr::NodeSet in_logic = ModesInLogic(system);
  absl::flat_hash_map<NodeId, int> switch_of_mode;
  for (const Switch& each : system.switches) {
    switch_of_mode[each.mode] = static_cast<int>(motions.switches.size());
    motions.switches.push_back(
        {writer.Whole(each.kind == Switch::Kind::kRoot ? kNoNode : each.guard),
         writer.Whole(each.mix),
         each.kind == Switch::Kind::kSign && each.role == Switch::Role::kJump &&
             !in_logic.contains(each.mode)});
  }
  const std::vector<NodeId> timed = TimedComparisons(system);
  bool writes_rows = false;
  for (const engine::Event& event : system.events) {
    Motions::Event& to = motions.events.emplace_back();
    for (const NodeId id : expr::NodesNeededBy(graph, {&event.when, 1})) {
      const Expr node{&graph, id};
      if (switch_of_mode.contains(id)) to.switches.push_back(switch_of_mode.at(id));
      if (std::ranges::binary_search(timed, id))
        to.timed.push_back(writer.WithValue(node.operand(0) - node.operand(1)));
    }
    if (event.every != kNoNode)
      to.phase = writer.Whole(system.Elapsed() / Expr{&graph, event.every});
    for (const engine::Assignment& each : event.set) to.values.push_back(writer.Whole(each.value));
    for (const engine::Assignment& each : event.scale)
      to.scales.push_back(writer.WithValue(each.value));
    to.delay = writer.Whole(event.delay);
    writes_rows = writes_rows || event.stop || event.set.empty();
  }
  for (const engine::Clock& each : system.clocks) {
    motions.clocks.push_back(
        writer.Whole((system.Elapsed() - Expr{&graph, each.offset}) / Expr{&graph, each.period}));
  }
  const bool ticks_move = !std::ranges::all_of(motions.clocks, &Motion::is_still);
  for (std::size_t i = 0; ticks_move && i < own.held; ++i)
    motions.next_held.push_back(writer.InTime(system.next_held[i]));
  for (std::size_t i = 0; i < own.delays; ++i)
    motions.lags.push_back(writer.Whole(system.delays[i].lag));
  for (std::size_t i = 0; writes_rows && i < own.columns; ++i)
    motions.columns.push_back(writer.InTime(system.columns[i]));
  return writer.source();
}

}  // namespace malkus::codegen
