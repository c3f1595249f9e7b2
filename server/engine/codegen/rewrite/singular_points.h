#pragma once

#include <span>

#include "server/engine/codegen/rewrite/propagation.h"
#include "server/engine/codegen/rewrite/smooth_system.h"

// A *singular point* is the zero of w in a term w |w|^(p - 1), with 0 <= p < 1. A *root* has p > 0,
// and a *direction*, such as u/sqrt(u**2 + v**2), has p = 0. The slope there is infinite, so steps
// shrink without end and Newton's iteration cycles.
//
// But the solver knows w only to within some ε: the variables' tolerances, carried through the
// formula of w. Inside that *boundary layer* it cannot tell w from zero, so it may take the term as
//
//   w max(|w|, ε)^(p - 1),
//
// which is linear within the layer and exact outside. Where the point attracts, the true w and the
// regularised one both stay in the layer, so they differ by no more than its width. For the same
// reason a root's base counts as zero where only the solver's error can have made it negative.
//
// Series need no layer above a root's zero, since a guard ends their step there: see
// solve/switches/root_edges.h.
namespace malkus::codegen {

// The depth of the layer below a root's zero, in tolerances. The errors of many steps add up there.
inline constexpr double kTolerancesBelowEdge = 100;

// Whether the node is a power that may be fractional, so that its base must not go negative.
bool IsRoot(const Graph& graph, NodeId id);

// Such a power, by its operands.
struct Root {
  Root(Graph& graph, std::span<const NodeId> operands);

  // `value` where the exponent is not whole, in a structure's graph.
  Expr WhereFractional(Expr value, Expr otherwise) const;
  // With any negative base taken as zero. A guard must watch the base.
  Expr Clamped() const;
  // With a base taken as zero within its layer, and undefined below that.
  Expr ClampedWithin(PointErrors& tolerances) const;

  Expr base;
  Expr exponent;
};

// Lets friction in a plane hold a body with whatever force it takes. Rewrites the rates, which are
// not frozen yet, and the other nodes given.
void RegulariseDirections(SmoothSystem& system, std::span<NodeId* const> others);

// For CVODE. Rewrites the frozen rates.
void RegulariseRoots(SmoothSystem& system, bool has_tangents = false);

// Rewrites formulas that are computed at a point, with no switches. Guards watch the bases of the
// roots in `guarded`. `known` holds the replacements of nodes that are not to be entered.
void ClampRootsAtPoints(SmoothSystem& system, std::span<NodeId* const> places,
                        const expr::NodeSet& guarded, expr::NodeMap known);

}  // namespace malkus::codegen
