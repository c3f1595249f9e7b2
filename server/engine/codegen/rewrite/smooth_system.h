#pragma once

#include <cstdint>
#include <vector>

#include "server/engine/codegen/layout.h"
#include "server/engine/codegen/structure.h"
#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/rewrite.h"

namespace malkus::codegen {

using expr::Assign;
using expr::IsAffineStep;
using expr::NodesAt;

inline Expr SettingOf(Graph& graph, Setting setting) {
  return {&graph, graph.Parameter(static_cast<int>(setting))};
}

// A function of the state that must stay within one region for the rates to be smooth. Which region
// that is, the *mode*, is frozen over a step. The solver finds where the guard leaves the region.
struct Switch {
  enum class Kind : std::uint8_t {
    kSign,      // Modes -1, 0 and 1: below zero, zero throughout, and above.
    kInteger,   // Mode k: [k, k + 1).
    kInterval,  // Mode k: from the kth breakpoint to the next, counting from 1.
    kLeader,    // The mode numbers an array's extreme element; the guards are its leads.
    kRoot,      // No mode: the base of a fractional power, which must not go negative.
  };
  enum class Role : std::uint8_t {
    kJump,   // A rate jumps. The state may slide along it.
    kKink,   // The rates are continuous across it.
    kEvent,  // Part of an event's condition.
  };

  Kind kind = Kind::kSign;
  Role role = Role::kJump;
  int size = kScalar;
  std::int64_t offset = 0;  // Among the guards.
  NodeId guard = kNoNode;
  NodeId mode = kNoNode;
  // Whether the guard is in a branch that is taken. If not, it may be undefined and is ignored.
  NodeId active = kNoNode;
  NodeId breakpoints = kNoNode;    // For kInterval: a table's x.
  NodeId root = kNoNode;           // For kRoot: the power.
  NodeId mix = kNoNode;            // If it may slide: the share of the upper region's rates.
  std::int64_t state_offset = -1;  // Of the variable that is the guard, if one is.
  // For kEvent: a rate jumps at the same border, so the state may stay there rather than cross.
  bool may_stick = false;
  // For kEvent: the switches whose modes the guard reads. Its course may turn where they flip.
  std::vector<int> reads;
  NodeId origin = kNoNode;  // The structure's node.
};

// The layout of Buffer::kPoint.
struct PointLayout {
  static constexpr std::int64_t kElapsed = 0;
  static constexpr std::int64_t kState = kPadding;
  enum class PerGuard : std::uint8_t {
    kMode,
    kSliding,  // 1 or 0. While a switch slides, its mode is that of the region above.
    kLower,    // The region's bounds.
    kUpper,
    kValue,      // From the last probe,
    kMagnitude,  // as is the size of the terms that the value is made of.
    kCount,
  };

  Layout state;
  std::vector<Block> variables;  // Within the state.
  Layout unknowns;               // They follow the state.
  Layout fixed;                  // What else stays the same over a step.
  Layout guards;

  // A delay's value is a polynomial in the time that it looks back to, less `origin`. The solver
  // keeps the coefficients up to date. Each place holds as many elements as the delay.
  struct Delay {
    int size = kScalar;
    std::vector<std::int64_t> coefficients;  // From order 0.
    std::int64_t origin = 0;
    std::int64_t is_early = 0;  // 1 while that time is before the start.
    // From the last call of Kernels::signals, like the three below.
    std::int64_t value = 0;
    std::int64_t signal = 0;
    std::int64_t magnitude = 0;  // Of the signal.
    std::int64_t lag = 0;
  };
  // These give offsets from the start of the buffer.
  std::vector<Block> unknown_values;
  std::vector<Block> held;
  std::vector<Block> ticks;
  std::int64_t tick_time = 0;
  std::vector<Delay> delays;
  std::int64_t tangent_places = 0;

  // These two are laid out as the state is. See tolerances.h for the first. The second holds the
  // largest sizes so far, where the system needs them.
  Address Floors() const { return {Buffer::kPoint, kState + state.size() + unknowns.size()}; }
  Address Peaks() const { return Floors() + state.size(); }

  Address Fixed() const { return Peaks() + state.size(); }
  // Each guard has a second place, guards.size() further on, for its mix while it slides.
  std::int64_t guard_places() const { return 2 * guards.size(); }
  Address Of(PerGuard array) const {
    return Fixed() + (fixed.size() + static_cast<int>(array) * guard_places());
  }
  // For the unknowns that sliding adds, if there are any others (see sliding.h), and then for the
  // tangents of all. Their noise follows.
  Address Added() const { return Of(PerGuard::kCount); }
  std::int64_t added_places() const {
    return unknown_values.empty() ? 0 : guards.size() + unknowns.size() + tangent_places;
  }
  std::int64_t size() const { return Added().offset + 2 * added_places(); }
};

// A model whose rates are smooth, because whatever jumps or kinks in them reads a frozen mode.
// Time, states and modes are loads from Buffer::kPoint.
struct SmoothSystem {
  Graph graph;
  PointLayout point;
  NodeId time = kNoNode;       // Absolute.
  std::vector<NodeId> states;  // There is one at least, which may stand for no variable.
  std::vector<NodeId> rates;
  struct Unknown {
    NodeId value;
    NodeId noise;  // What the residuals' rounding errors make of it. The solver sets this.
  };
  std::vector<Unknown> unknowns;
  std::vector<NodeId> residuals;
  struct Delay {
    NodeId value;
    NodeId signal;
    NodeId lag;
    NodeId lag_as_written;
  };
  std::vector<Delay> delays;
  std::vector<NodeId> next_held;      // Computed as written.
  std::vector<engine::Clock> clocks;  // Only with tangents.
  std::vector<engine::Predictor> predictors;
  // A guard reads only the modes of switches before it, unless it does so through an unknown.
  std::vector<Switch> switches;
  // Conditions read modes alone. Values to set, like columns, are computed at a point as written.
  std::vector<engine::Event> events;
  std::vector<NodeId> columns;
  bool relative = false;        // No atol is stated: see tolerances.h.
  bool has_directions = false;  // See singular_points.h.
  // The lengths of the arrays whose elements act on their neighbours.
  std::vector<int> field_sizes;
  // For each variable, a constant: see FindDrainShares().
  std::vector<NodeId> drain_shares;
  // With tangents, for each variable: a further part of its relative floor.
  std::vector<NodeId> tangent_floors;

  // The places of all that is frozen with the rates, and of the rates.
  std::vector<NodeId*> Frozen();
  // Of the nodes that the roots need, those that change during a step.
  expr::NodeSet Moving(std::span<const NodeId> roots) const;
  bool IsMovingLeaf(NodeId id) const;
  // The largest size so far of the variable of that number.
  Expr PeakOf(std::size_t i) {
    return Load(graph, point.Peaks() + point.variables[i].offset, point.variables[i].size);
  }
  // The polynomial of the delay of that number, at that lag.
  Expr History(std::size_t delay, NodeId lag);
  // The time since the start.
  Expr Elapsed() { return Load(graph, {Buffer::kPoint, PointLayout::kElapsed}); }
};

// How the instants of comparisons such as t >= 3 are found: see timed_conditions.h.
enum class TimedConditions : bool { kQueued, kGuarded };

// With `sliding`, each switch along which the state may slide has a mix: see sliding.h. Delays
// have polynomials of that order.
SmoothSystem Smooth(const Structure& structure, bool sliding, bool relative = false,
                    int history_order = 0, TimedConditions timed = TimedConditions::kQueued);

// Whether a moving node is neither a leaf nor affine in its moving operands.
inline bool IsNonLinear(const Graph& graph, NodeId id, const expr::NodeSet& moving) {
  return !expr::IsLeaf(graph[id].op) && !IsAffineStep(graph, id, moving);
}

// Whether the node may be undefined or infinite although its operands are not.
bool HasPolesOrEdges(const Graph& graph, NodeId id);

}  // namespace malkus::codegen
