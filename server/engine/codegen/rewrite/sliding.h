#pragma once

#include "server/engine/codegen/rewrite/smooth_system.h"

namespace malkus::codegen {

// Rewrites the rates so that the state can slide along switches, in Filippov's sense.
//
// Where a switch's flag PerGuard::kSliding is set, the rates become λ F(above) + (1 - λ) F(below),
// with the λ that holds the guard still. That λ is the switch's `mix`; the solver watches it as one
// more guard, with the region [0, 1]. It is 2 where the two sides do not push towards each other.
// Switches that act on each other's guards get their λs from one linear system. That is exact
// unless their effects multiply, or couple different elements of an array. The guard then drifts,
// which the solver sees.
//
// In a system with unknowns, each λ is one more unknown, and its balance one more equation. If a
// guard reads an unknown, the unknowns' rates are added too.
//
// `values` maps keys to nodes of the frozen rates. Returns, by the same keys, the mixed form of
// those that depend on such a switch.
expr::NodeMap AllowSliding(SmoothSystem& system, const expr::NodeMap& values);

}  // namespace malkus::codegen
