#include "server/codegen/schedule.h"

#include <algorithm>
#include <climits>
#include <tuple>

#include "server/expr/evaluate.h"

namespace malkus::codegen {
namespace {

// LLVM's instruction selection and register allocation are worse than linear in a function's size.
// Values that cross from one function to the next go through memory.
constexpr int kNodesPerFunction = 1200;

// Whether the operation reads its first operand out of order, and so from memory.
bool ReadsWholeArray(Op op) {
  return op == Op::kElement || op == Op::kRoll || op == Op::kGather || op == Op::kSearch;
}

// Whether the operation builds its array in memory, outside any loop.
bool BuildsArray(const expr::Node& node) {
  return node.varies && (node.op == Op::kRoll || node.op == Op::kArray);
}

int LoopSize(const Graph& graph, NodeId id) {
  const expr::Node node = graph[id];
  if (node.varies && expr::IsReduction(node.op)) return graph.size(graph.operand(id, 0));
  return BuildsArray(node) ? kScalar : node.size;
}

}  // namespace

// Phases alternate: straight-line code in the even ones and loops in the odd ones.
struct Scheduler::Task {
  int loop_size = kScalar;
  int phase = 0;
  int latest_phase = INT_MAX;
  int segment = 0;
  int function = 0;
  int last_read_from_memory = -1;  // A segment.
};

Schedule Scheduler::Plan(const Stage& stage) {
  Schedule schedule;
  std::vector<NodeId> roots;
  for (const Store& store : stage) {
    schedule.places[store.value].push_back(store.to);
    roots.push_back(store.value);
  }
  const auto resident = [&](NodeId id) { return IsResident(graph_[id]); };
  std::vector<NodeId> nodes;
  Tasks tasks;
  for (const NodeId id : expr::NodesNeededBy(graph_, roots, resident)) {
    if (!graph_[id].varies && !graph_.AsConstant(id)) ReserveConstant(id);
    if (resident(id) && !schedule.places.contains(id)) continue;
    if (!resident(id) && ReadsWholeArray(graph_[id].op) && !graph_[graph_.operand(id, 0)].varies) {
      ReserveConstant(graph_.operand(id, 0));
    }
    nodes.push_back(id);
    tasks[id].loop_size = LoopSize(graph_, id);
  }
  AssignPhases(nodes, tasks);
  schedule.segments = CutIntoSegments(std::move(nodes), tasks);
  AssignScratch(schedule, tasks);
  return schedule;
}

// Results and reductions come as early as they can, which gathers them into few loops. The rest
// comes as late as it can, so that it stays in registers in the loop that uses it.
void Scheduler::AssignPhases(const std::vector<NodeId>& nodes, Tasks& tasks) const {
  const auto for_each_wait = [&](NodeId id, const auto& visit) {
    if (IsResident(graph_[id])) return;
    const bool looped = tasks.at(id).loop_size != kScalar;
    bool whole = ReadsWholeArray(graph_[id].op);
    for (const NodeId operand : graph_.operands(id)) {
      if (!IsResident(graph_[operand])) {
        Task& before = tasks.at(operand);
        const bool must_end = looped && (whole || expr::IsReduction(graph_[operand].op));
        visit(before, looped != (before.loop_size != kScalar) ? 1 : must_end ? 2 : 0);
      }
      whole = false;
    }
  };
  for (const NodeId id : nodes) {
    Task& task = tasks.at(id);
    task.phase = task.loop_size == kScalar ? 0 : 1;
    for_each_wait(id, [&](const Task& before, int wait) {
      task.phase = std::max(task.phase, before.phase + wait);
    });
  }
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    Task& task = tasks.at(*id);
    if (task.latest_phase != INT_MAX && !expr::IsReduction(graph_[*id].op)) {
      task.phase = task.latest_phase;
    }
    for_each_wait(*id, [&](Task& before, int wait) {
      before.latest_phase = std::min(before.latest_phase, task.phase - wait);
    });
  }
}

std::vector<Segment> Scheduler::CutIntoSegments(std::vector<NodeId> nodes, Tasks& tasks) const {
  const auto group = [&](NodeId id) {
    const Task& task = tasks.at(id);
    return std::tuple(task.phase, task.loop_size);
  };
  std::ranges::stable_sort(nodes, {}, group);
  std::vector<Segment> segments;
  int function = 0;
  std::size_t in_function = 0;
  for (const NodeId id : nodes) {
    Task& task = tasks.at(id);
    const bool full = in_function >= kNodesPerFunction;
    if (segments.empty() || full || group(id) != group(segments.back().nodes.back())) {
      segments.push_back({.loop_size = task.loop_size, .starts_function = full});
    }
    if (full) {
      ++function;
      in_function = 0;
    }
    segments.back().nodes.push_back(id);
    task.segment = static_cast<int>(segments.size()) - 1;
    task.function = function;
    in_function += graph_[id].op == Op::kArray ? graph_.operands(id).size() : 1;
  }
  return segments;
}

// Scratch space is reused after its last reader, which keeps large models in the CPU's caches.
void Scheduler::AssignScratch(Schedule& schedule, Tasks& tasks) {
  for (const auto& [id, task] : tasks) {
    if (IsResident(graph_[id])) continue;
    for (const NodeId operand : graph_.operands(id)) {
      if (IsResident(graph_[operand])) continue;
      Task& source = tasks.at(operand);
      const bool in_register = graph_.size(operand) == kScalar ? source.function == task.function
                                                               : source.segment == task.segment &&
                                                                     !BuildsArray(graph_[operand]);
      if (in_register) continue;
      source.last_read_from_memory = std::max(source.last_read_from_memory, task.segment);
    }
  }
  std::vector<std::vector<NodeId>> released(schedule.segments.size());
  for (std::size_t segment = 0; segment < schedule.segments.size(); ++segment) {
    for (const NodeId id : schedule.segments[segment].nodes) {
      const int last_read = tasks.at(id).last_read_from_memory;
      if (last_read < 0 || schedule.places.contains(id)) continue;
      std::vector<Address>& free = free_scratch_[graph_.size(id)];
      if (free.empty()) free.push_back({Buffer::kWork, work_.Allocate(graph_.size(id))});
      schedule.places[id] = {free.back()};
      free.pop_back();
      released[last_read].push_back(id);
    }
    for (const NodeId id : released[segment]) {
      free_scratch_[graph_.size(id)].push_back(schedule.places.at(id).front());
    }
  }
}

void Scheduler::ReserveConstant(NodeId id) {
  if (!constants_.contains(id)) constants_[id] = {Buffer::kWork, work_.Allocate(graph_.size(id))};
}

}  // namespace malkus::codegen
