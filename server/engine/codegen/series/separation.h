#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/codegen/series/recurrences.h"

namespace malkus::codegen {

// Finds the arrays whose variables separate over a step: x(t) - x(0) is a sum of a few fixed
// arrays, the *bases*, each times a scalar function of time. The loops over such an array then cost
// the same at any order, and a sum over it is a sum over each basis.
//
// cos(angle + c) = cos(angle) cos c - sin(angle) sin c is one. So is a state with m' = u - k m, if
// k is a scalar: m(t) - m(0) = m'(0) φ(t), where φ' = 1 - k φ.
//
// Two states are never mixed. If they are twins, their difference must be exactly zero, as it is
// when computed as written.
class Separation {
 public:
  // For k >= 1, the array's coefficient is the sum over its terms of basis * factor * source_k.
  // Bases and factors are taken at the start of the step.
  struct Term {
    NodeId basis = kNoNode;
    NodeId factor = kNoNode;
    NodeId source = kNoNode;  // A moving scalar, or a leaf that stands for a function such as φ.
    NodeId state = kNoNode;   // Whose function that leaf is.
  };
  using Terms = std::vector<Term>;

  Separation(SmoothSystem& system, const Recurrences& rules);

  // Null unless the node is an array that moves, and separates. A state has one term for each
  // basis, and the first basis is its rate.
  const Terms* Of(NodeId id) const;

  static std::vector<NodeId> BasesOf(const Terms& terms);

 private:
  // Gives each state that still may separate the bases of its rate. False once nothing changes.
  bool ExtendStates(absl::flat_hash_map<NodeId, Terms>& states);
  Term NewTerm(NodeId state, NodeId basis);
  bool HasDoubtfulFactor(const Terms& terms) const;
  std::optional<Terms> Separate(Expr x) const;
  // Adds the operand's terms to x's, each after `change`. False if the operand does not separate.
  template <class Change>
  bool Take(Expr x, int operand, Terms& terms, const Change& change) const;

  SmoothSystem& system_;
  Graph& graph_;
  const Recurrences& rules_;
  expr::NodeSet may_be_undefined_;
  absl::flat_hash_map<NodeId, Terms> terms_;
  int leaves_ = 0;
};

}  // namespace malkus::codegen
