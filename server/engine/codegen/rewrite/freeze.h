#pragma once

#include <span>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/codegen/rewrite/algebra.h"
#include "server/engine/codegen/rewrite/smooth_system.h"

namespace malkus::codegen {

// Replaces whatever jumps or kinks by a smooth formula in the modes of switches, which it adds to
// the system.
class Freezer {
 public:
  Freezer(SmoothSystem& system, const Algebra& algebra)
      : system_(system), graph_(system.graph), algebra_(algebra) {}

  std::vector<NodeId> FreezeRates(std::span<const NodeId> rates);
  // Conditions have switches of their own, which never slide.
  std::vector<NodeId> FreezeConditions(std::span<const NodeId> conditions);

  // The frozen form of each node that the rates need.
  const expr::NodeMap& frozen_rates() const { return frozen_rates_; }
  // The roots whose base a switch keeps from going negative at all times.
  const expr::NodeSet& guarded_roots() const { return always_guarded_; }

 private:
  using Kind = Switch::Kind;
  using Role = Switch::Role;

  std::vector<NodeId> Freeze(std::span<const NodeId> roots, Role jump, expr::NodeMap& frozen);
  NodeId FreezeNode(NodeId id, std::span<const NodeId> operands);
  Expr FreezeTruth(Expr x);
  Expr FreezeAtan2(Expr y, Expr x);
  Expr FreezeExtreme(Op op, Expr x);
  Expr Side(Expr a, Expr b, Role role);
  Switch& Add(Kind kind, Role role, Expr guard, NodeId breakpoints = kNoNode);
  Expr ModeOf(const Switch& added) { return {&graph_, added.mode}; }
  void MarkActive(std::span<const NodeId> roots, const expr::NodeMap& frozen);
  bool Moves(NodeId id);
  bool MayBeUndefined(NodeId id);
  void Classify();

  SmoothSystem& system_;
  Graph& graph_;
  const Algebra& algebra_;
  expr::NodeMap frozen_rates_;
  expr::NodeSet always_guarded_;
  absl::flat_hash_map<std::tuple<Kind, Role, NodeId, NodeId>, int> known_;
  absl::flat_hash_map<NodeId, std::vector<int>> switches_of_;  // By the node being frozen.
  absl::flat_hash_map<NodeId, int> switch_of_mode_;
  NodeId current_ = kNoNode;
  Role jump_ = Role::kJump;
  std::vector<bool> moves_;
  std::vector<bool> may_be_undefined_;
  std::vector<bool> reads_modes_;
};

}  // namespace malkus::codegen
