#pragma once

#include <random>
#include <vector>

#include "server/engine/expr/expr.h"

namespace malkus::codegen {

// Grows random expressions over scalars and arrays of one length. Their values stay moderate and
// inside every function's domain, so that two ways of computing them can be compared.
class RandomGraph {
 public:
  // Each includes those before. `mod` is spelled out before code is generated.
  enum class Kinds : std::uint8_t { kSmooth, kSwitches, kMod };

  RandomGraph(expr::Graph& graph, std::vector<expr::NodeId> leaves, int length, unsigned seed)
      : graph_(graph), pool_(std::move(leaves)), length_(length), random_(seed) {}

  void Grow(int count, Kinds kinds);
  // One of the later nodes, as a scalar or as an array.
  expr::Expr Pick(int size);

 private:
  expr::Expr Any();
  expr::Expr Smooth();
  expr::Expr Rearranged();
  expr::Expr Switching(Kinds kinds);
  int Below(int count) { return static_cast<int>(random_() % count); }

  expr::Graph& graph_;
  std::vector<expr::NodeId> pool_;
  int length_;
  std::mt19937 random_;
};

}  // namespace malkus::codegen
