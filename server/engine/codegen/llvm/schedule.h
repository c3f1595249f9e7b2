#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/codegen/kernel.h"

namespace malkus::codegen {

// The body of one loop over arrays of `loop_size` elements, or straight-line code. That has the
// scalars, and the short arrays.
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

// What all kernels of a program keep in the work buffer.
struct Residents {
  // The values that are constant during a run, literals apart.
  absl::flat_hash_map<NodeId, Address> constants;
  // For each call of a maths function that several stages make: its last operand and result, both
  // with their bits inverted, so that zeroed memory says f(NaN) = NaN. The end of one step is the
  // start of the next, so half the calls are saved. A scalar's sine and cosine share one memo.
  absl::flat_hash_map<NodeId, std::array<Address, 2>> memos;
  // Whether sines and cosines outside loops are so few that each can have code of its own.
  bool inlines_angles = false;
};

// Fuses the array operations of stages into as few loops as their dependences allow.
class Scheduler {
 public:
  // `sources` are all the kernels whose stages will be planned.
  Scheduler(const Graph& graph, std::span<const KernelSource> sources, int lanes, Allocator& work);

  Schedule Plan(const Stage& stage);

  const Residents& residents() const { return residents_; }

 private:
  struct Task;
  using Tasks = absl::flat_hash_map<NodeId, Task>;

  int LoopSize(NodeId id) const;
  void AssignPhases(const std::vector<NodeId>& nodes, Tasks& tasks) const;
  std::vector<Segment> CutIntoSegments(std::vector<NodeId> nodes, Tasks& tasks) const;
  void AssignScratch(Schedule& schedule, Tasks& tasks);
  void ReserveConstant(NodeId id);

  const Graph& graph_;
  int longest_short_;
  Allocator& work_;
  Residents residents_;
  absl::flat_hash_map<int, std::vector<Address>> free_scratch_;  // By size.
};

// n, if the node is x**(n/2) with n odd and small. That is computed from a square root.
std::optional<int> HalfPower(const Graph& graph, NodeId id);

// Whether a node is loaded, or written as a literal, wherever it is needed.
inline bool IsResident(const expr::Node& node) { return !node.varies || node.op == Op::kInput; }

}  // namespace malkus::codegen
