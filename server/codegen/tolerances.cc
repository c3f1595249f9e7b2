#include "server/codegen/tolerances.h"

#include <algorithm>

#include "server/codegen/algebra.h"

namespace malkus::codegen {
namespace {

// Ahead of a front, a field's elements grow from next to nothing. To follow each through a hundred
// decades would take a hundred times the steps, so it begins to count at this share of the largest.
constexpr double kShareOfField = 1e-6;

}  // namespace

Expr LeastFloor(SmoothSystem& system, Block block, Expr start) {
  Graph& graph = system.graph;
  const Expr rtol = SettingOf(graph, Setting::kRtol);
  Expr at_first = start.Literal(kToleranceAtZero);
  const auto is_block = [&](Block each) {
    return each.offset == block.offset && each.size == block.size;
  };
  if (std::ranges::count(system.field_sizes, block.size) > 0 &&
      std::ranges::any_of(system.point.variables, is_block)) {
    const Expr now = Load(graph, {Buffer::kPoint, PointLayout::kState + block.offset}, block.size);
    at_first = at_first + kShareOfField * rtol * Call(Op::kLargest, Abs(now));
  }
  const Expr peak = Load(graph, system.point.Peaks() + block.offset, block.size);
  const Expr once_large =
      Select(Call(Op::kLess, at_first, rtol * peak), start.Literal(kLeastTolerance), at_first);
  return Select(start, once_large, at_first);
}

}  // namespace malkus::codegen
