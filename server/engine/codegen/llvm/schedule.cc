#include "server/engine/codegen/llvm/schedule.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>
#include <tuple>

#include "server/engine/codegen/structure.h"
#include "server/engine/expr/evaluate.h"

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
bool BuildsArray(const expr::Node& node) { return node.varies && node.op == Op::kArray; }

// Each memo is a branch, and many would slow the compiler more than they speed the run.
constexpr std::size_t kMostMemos = 64;
// Each adds about two milliseconds of compiling, and halves the wait for its result.
constexpr std::size_t kMostInlineAngles = 4;

// Whether it calls the maths library with one operand that varies.
bool IsCall(const Graph& graph, NodeId id) {
  const Op op = graph[id].op;
  if (op == Op::kPower)
    return !graph[graph.operand(id, 1)].varies &&
           graph.size(graph.operand(id, 0)) == graph.size(id) && !HalfPower(graph, id);
  return expr::IsSmoothFunction(op) && op != Op::kSqrt;
}

}  // namespace

// Phases alternate: straight-line code in the even ones and loops in the odd ones.
struct Scheduler::Task {
  int loop_size = kScalar;
  bool is_result = false;
  int phase = 0;
  int latest_phase = INT_MAX;
  int segment = 0;
  int function = 0;
  int last_read_from_memory = -1;  // A segment.
};

std::optional<int> HalfPower(const Graph& graph, NodeId id) {
  if (graph[id].op != Op::kPower) return std::nullopt;
  const double halves = 2 * graph.AsConstant(graph.operand(id, 1)).value_or(0);
  if (!(std::abs(halves) <= 7 && std::abs(std::fmod(halves, 2)) == 1)) return std::nullopt;
  return static_cast<int>(halves);
}

Scheduler::Scheduler(const Graph& graph, std::span<const KernelSource> sources, int lanes,
                     Allocator& work)
    : graph_(graph), longest_short_(LongestShortArray(lanes)), work_(work) {
  std::map<NodeId, int> stages_of_call;
  for (const KernelSource& source : sources) {
    for (const Stage& stage : source) {
      std::vector<NodeId> roots;
      for (const Store& store : stage) roots.push_back(store.value);
      for (const NodeId id : expr::NodesNeededBy(graph, roots)) {
        if (graph[id].varies && IsCall(graph, id)) ++stages_of_call[id];
      }
    }
  }
  if (stages_of_call.size() > kMostMemos) return;
  absl::flat_hash_map<NodeId, Address> angles;
  for (const auto& [id, stages] : stages_of_call) {
    const int size = graph.size(id);
    const Op op = graph[id].op;
    if (size == kScalar && (op == Op::kSin || op == Op::kCos)) {
      const auto [angle, is_new] = angles.try_emplace(graph.operand(id, 0));
      if (is_new) angle->second = {Buffer::kWork, work.Allocate(3)};
      residents_.memos[id] = {angle->second, angle->second + (op == Op::kSin ? 1 : 2)};
    } else if (stages > 1) {
      residents_.memos[id] = {
          {{Buffer::kWork, work.Allocate(size)}, {Buffer::kWork, work.Allocate(size)}}};
    }
  }
  // That code needs fused multiply-adds, which come with vectors of four.
  residents_.inlines_angles = lanes >= 4 && angles.size() <= kMostInlineAngles &&
                              stages_of_call.size() <= 4 * kMostInlineAngles;
}

int Scheduler::LoopSize(NodeId id) const {
  const expr::Node node = graph_[id];
  const bool reduces = node.varies && expr::IsReduction(node.op);
  const int size = graph_.size(reduces ? graph_.operand(id, 0) : id);
  return size <= longest_short_ || BuildsArray(node) ? kScalar : size;
}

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
    tasks[id].loop_size = LoopSize(id);
  }
  for (const NodeId id : roots) tasks.at(id).is_result = true;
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
    if (!task.is_result && !expr::IsReduction(graph_[*id].op)) {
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
  // An array of results is stored as soon as they are known, which frees their registers.
  std::ranges::stable_sort(nodes, {}, [&](NodeId id) {
    const bool is_joined = BuildsArray(graph_[id]) && tasks.at(id).is_result;
    return std::tuple(group(id), is_joined ? std::ranges::max(graph_.operands(id)) : id);
  });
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
  const auto note_read = [&](const Task& user, NodeId id, bool needs_memory) {
    if (IsResident(graph_[id])) return;
    Task& source = tasks.at(id);
    const bool in_register = graph_.size(id) <= longest_short_
                                 ? source.function == user.function
                                 : source.segment == user.segment && !BuildsArray(graph_[id]);
    if (in_register && !needs_memory) return;
    source.last_read_from_memory = std::max(source.last_read_from_memory, user.segment);
  };
  for (const auto& [id, task] : tasks) {
    if (IsResident(graph_[id])) continue;
    const Op op = graph_[id].op;
    bool is_table = op == Op::kGather || op == Op::kSearch;
    for (const NodeId operand : graph_.operands(id)) {
      // Each loop reads a roll from the array that is rolled.
      const bool is_view = graph_[operand].op == Op::kRoll && graph_.size(operand) > longest_short_;
      if (is_view) note_read(task, graph_.operand(operand, 0), true);
      if (!is_view || ReadsWholeArray(op)) note_read(task, operand, is_table);
      is_table = false;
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
  if (residents_.constants.contains(id)) return;
  residents_.constants[id] = {Buffer::kWork,
                              work_.Allocate(IsTablePart(graph_[id]) ? kScalar : graph_.size(id))};
}

}  // namespace malkus::codegen
