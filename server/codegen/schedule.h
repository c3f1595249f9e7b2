#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/codegen/kernel.h"

namespace malkus::codegen {

// Straight-line code, or the body of one loop over arrays of `loop_size` elements.
struct Segment {
  int loop_size = kScalar;
  bool starts_function = false;
  std::vector<NodeId> nodes;  // Operands first. A reduction stands in the loop over its operand.
};

// The order in which a stage is computed, and what goes through memory on the way.
struct Schedule {
  std::vector<Segment> segments;
  // Where each value is written once it is computed. Later segments read it from the first place.
  absl::flat_hash_map<NodeId, std::vector<Address>> places;
};

// Fuses the array operations of stages into as few loops as their dependences allow.
class Scheduler {
 public:
  Scheduler(const Graph& graph, Allocator& work) : graph_(graph), work_(work) {}

  Schedule Plan(const Stage& stage);

  // Where the kernels expect the values that are constant during a run, literals apart.
  const absl::flat_hash_map<NodeId, Address>& constants() const { return constants_; }

 private:
  struct Task;
  using Tasks = absl::flat_hash_map<NodeId, Task>;

  void AssignPhases(const std::vector<NodeId>& nodes, Tasks& tasks) const;
  std::vector<Segment> CutIntoSegments(std::vector<NodeId> nodes, Tasks& tasks) const;
  void AssignScratch(Schedule& schedule, Tasks& tasks);
  void ReserveConstant(NodeId id);

  const Graph& graph_;
  Allocator& work_;
  absl::flat_hash_map<NodeId, Address> constants_;
  absl::flat_hash_map<int, std::vector<Address>> free_scratch_;  // By size.
};

// Whether a node is loaded, or written as a literal, wherever it is needed.
inline bool IsResident(const expr::Node& node) { return !node.varies || node.op == Op::kInput; }

}  // namespace malkus::codegen
