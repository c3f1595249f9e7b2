#pragma once

#include <cstdint>
#include <vector>

#include "server/engine/codegen/kernel.h"

namespace malkus::codegen {

// A program with branches and loops for one run, in scalars. It is compiled for many runs at once:
// one in each lane of a CPU's vectors.
//
// A run's memory is a row of *slots*: its inputs, its outputs, its state from call to call, and a
// spare one. The *uniforms* are the numbers that all runs share.
//
// The graph's leaves are kHeld (an input), kState (a slot of the state), kParameter (a uniform, or
// an array of them that starts so far behind the scalars) and kInput (a value of a Join).
// Comparisons, logic, kMin, kMax and kSelect are the machine's: they do not pass a NaN on.
struct Routine {
  struct Scope {
    enum class Kind : std::int32_t {  // NOLINT(performance-enum-size): so that there is no padding
      kIf,
      kLoop,     // Runs once, and again while the condition holds at its end.
      kMetered,  // The same, while the call has fuel. Each turn takes one unit.
      kRounds,   // The same, but it ends for all runs of a vector when it does for one.
    };
    Kind kind = Kind::kIf;
    std::int32_t parent = 0;
    NodeId condition = kNoNode;
    NodeId end = 0;  // The parent's nodes below this come before the scope.
  };
  // A variable that a scope changes: a φ of static single assignment.
  struct Join {
    std::int32_t scope = 0;
    NodeId before = kNoNode;
    NodeId inner = kNoNode;  // In a loop: the leaf for its value at the start of a turn.
    NodeId after = kNoNode;
    NodeId result = kNoNode;  // The leaf for its value behind the scope, if that is read.
  };
  // Writes an output, at the end of the scope.
  struct Put {
    std::int32_t scope = 0;
    NodeId output = kNoNode;
    NodeId value = kNoNode;
  };
  struct Sizes {
    std::int32_t inputs = 0;
    std::int32_t outputs = 0;
    std::int32_t states = 0;
    std::int32_t scalar_uniforms = 0;

    std::int32_t first_state() const { return inputs + outputs; }
    std::int32_t slots() const { return first_state() + states + 1; }
  };

  Graph graph;
  std::vector<std::int32_t> scope_of;  // For each node: where it is computed.
  std::vector<Scope> scopes;           // In the order in which they begin. The first is the whole.
  std::vector<Join> joins;
  std::vector<Put> puts;
  std::vector<NodeId> states;  // The value of each at the end of a call. The first is a Status.
  Sizes sizes;
};

// A call does nothing for a run whose status is kEnded.
enum class Status : std::uint8_t { kNew, kRunning, kAtEnd, kEnded };

// Slot s of lane i is slots[s * lanes + i].
using LaneKernel = void (*)(double* slots, const double* uniforms, std::int64_t fuel);

}  // namespace malkus::codegen
