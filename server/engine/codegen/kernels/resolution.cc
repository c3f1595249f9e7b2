#include "server/engine/codegen/kernels/resolution.h"

#include <algorithm>

#include "server/engine/codegen/kernels/intervals.h"
#include "server/engine/codegen/rewrite/propagation.h"
#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/codegen/series/series.h"
#include "server/engine/expr/differentiate.h"

namespace malkus::codegen {
namespace {

using Limit = SteepOperand::Limit;

// A resolved operation changes by e to this power at most, which is 55. Steps of the Taylor method
// change one that matters by e or e², so the limit seldom shortens them.
constexpr double kMostChange = 4;
// That of a product, shared between its factors.
constexpr double kMostGrowth = 7;
// A polynomial of this degree hides nothing from a method of order 5 or more.
constexpr int kHighestPlainDegree = 6;
// A steep operation counts for so much in a degree that the third power of one is steep again.
constexpr int kDegreeOfSteep = 3;

class SteepFinder {
 public:
  SteepFinder(SmoothSystem& system, std::span<const NodeId> roots) : graph_(system.graph) {
    const expr::NodeSet moving = system.Moving(roots);
    for (const NodeId id : expr::NodesNeededBy(graph_, roots)) {
      if (moving.contains(id)) degrees_[id] = Visit({&graph_, id});
    }
  }

  std::vector<SteepOperand> found;

 private:
  int DegreeOf(NodeId id) const {
    const auto known = degrees_.find(id);
    return known == degrees_.end() ? 0 : known->second;
  }

  int Add(Expr node, Expr operand, Limit limit, Expr scale) {
    found.push_back({node, operand, limit, scale});
    return kDegreeOfSteep;
  }

  // Returns the node's degree as a polynomial in what moves.
  int Visit(Expr x) {
    if (expr::IsLeaf(x.op())) return 1;
    const Expr a = x.operand(0);
    const Expr change = x.Literal(kMostChange);
    // Each function is steep where its derivative's denominator, or its exponent, is.
    const auto ratio_of = [&](Expr operand) { return Add(x, operand, Limit::kRatio, change); };
    switch (x.op()) {
      case Op::kMultiply:
        return VisitProduct(x);
      case Op::kDivide:
        return DegreeOf(a) + (DegreeOf(x.operand(1)) > 0 ? ratio_of(x.operand(1)) : 0);
      case Op::kPower: {
        const Expr p = x.operand(1);
        if (DegreeOf(p) > 0) return Add(x, p * Call(Op::kLog, a), Limit::kDifference, change);
        return Add(x, a, Limit::kRatio, change / Max(Abs(p), p.Literal(1)));
      }
      case Op::kExp:
      case Op::kExpm1:
      case Op::kSinh:
      case Op::kCosh:
        return Add(x, a, Limit::kDifference, change);
      case Op::kTanh:
      case Op::kErf:
        return Add(x, a, Limit::kDifference, 0.5 * change);
      case Op::kSqrt:
      case Op::kLog:
      case Op::kLog10:
        return ratio_of(a);
      case Op::kLog1p:
        return ratio_of(1.0 + a);
      case Op::kTan:
        return ratio_of(Call(Op::kCos, a));
      case Op::kAtan:
      case Op::kAsinh:
        return ratio_of(1.0 + a * a);
      case Op::kAsin:
      case Op::kAcos:
      case Op::kAtanh:
      case Op::kAcosh:
        return ratio_of(1.0 - a * a);
      case Op::kAtan2:
        return ratio_of(a * a + x.operand(1) * x.operand(1));
      case Op::kSin:  // Never flat, so what they do always shows.
      case Op::kCos:
        return 1;
      default:
        int degree = 1;
        for (const NodeId each : graph_.operands(x)) degree = std::max(degree, DegreeOf(each));
        return degree;
    }
  }

  int VisitProduct(Expr x) {
    const Expr a = x.operand(0);
    const Expr b = x.operand(1);
    const int degree = DegreeOf(a) + DegreeOf(b);
    if (degree <= kHighestPlainDegree || DegreeOf(a) == 0 || DegreeOf(b) == 0) return degree;
    if (a.id != b.id) Add(x, a, Limit::kGrowth, x.Literal(kMostGrowth));
    return 1 + Add(x, b, Limit::kGrowth, x.Literal(kMostGrowth));
  }

  Graph& graph_;
  absl::flat_hash_map<NodeId, int> degrees_;  // Of the nodes that move.
};

Expr StepOf(Graph& graph) { return Load(graph, AddressOf(Slot::kStep)); }

// How far a node may be, within the step, from what the integrator has seen of it.
class Doubts final : public ErrorPropagation {
 public:
  Doubts(Program& program, std::span<const SteepOperand> steep)
      : program_(program), graph_(program.system.graph), h_(StepOf(graph_)), ranges_(graph_) {
    const Expr start = Load(graph_, AddressOf(Slot::kStepStart));
    ranges_.Set(program.system.Elapsed(), {start, start + h_});
    for (const auto& [node, place, form] : program.table.states.entries) {
      ranges_.Set(node, RangeOf(Series(graph_, program.table, place), h_));
    }
    for (const auto& [node, place, form] : program.table.sources.entries) {
      if (program.system.IsMovingLeaf(node))
        ranges_.Set(node, RangeOf(Series(graph_, program.table, place), h_));
    }
    for (const SteepOperand& each : steep) steep_[each.node].push_back(each);
    for (const auto& [node, place, form] : program.table.operands.entries) places_[node] = place;
  }

  Intervals& ranges() { return ranges_; }

 private:
  Expr Effect(Expr node, int operand, Expr error) override {
    Narrow(node);
    return ranges_.Of(expr::Partial(node, operand)).Largest() * error;
  }

  Expr Total(Expr node, Expr inherited) override {
    const auto steep = steep_.find(node.id);
    if (steep == steep_.end()) {
      const bool may_overflow = !inherited.IsZero() && node.op() == Op::kMultiply;
      return may_overflow ? Min(inherited, node.Literal(kUnbounded)) : inherited;
    }
    Narrow(node);
    const Expr width = ranges_.Of(node).Width();
    Expr doubt = inherited.IsZero() ? inherited : Min(inherited, width);
    for (const SteepOperand& each : steep->second) doubt = Select(IsResolved(each), doubt, width);
    return doubt;
  }

  // Interval arithmetic cannot see that a - b is small where a and b move together. The series of
  // a - b can.
  void Narrow(Expr node) {
    const auto steep = steep_.find(node.id);
    if (steep == steep_.end()) return;
    for (const SteepOperand& each : steep->second) {
      if (!narrowed_.insert(each.operand).second) continue;
      const Block place = places_.at(each.operand);
      const std::int64_t i = place.offset - program_.table.operands.begin;
      const Expr start = Load(graph_, program_.starts + i, place.size);
      Expr reach = Load(graph_, program_.reaches + i, place.size);
      if (errors_.contains(each.operand)) reach = reach + Expr{&graph_, errors_.at(each.operand)};
      const auto [low, high] = ranges_.Of(each.operand);
      const auto within = [&](Expr x) { return Min(Max(x, start - reach), start + reach); };
      ranges_.Set(each.operand, {within(low), within(high)});
    }
  }

  Expr IsResolved(const SteepOperand& each) {
    const Interval range = ranges_.Of(each.operand);
    const Expr scale{&graph_, each.scale};
    if (each.limit == Limit::kDifference) return Call(Op::kLessEqual, range.Width(), scale);
    if (each.limit == Limit::kRatio) {
      return Call(Op::kLess, range.Largest(), Call(Op::kExp, scale) * range.Least());
    }
    const Block place = places_.at(each.operand);
    const Address tangent = program_.tangents + (place.offset - program_.table.operands.begin);
    return Call(Op::kLessEqual, range.Largest(), scale * Load(graph_, tangent, place.size));
  }

  Program& program_;
  Graph& graph_;
  Expr h_;
  Intervals ranges_;
  absl::flat_hash_map<NodeId, std::vector<SteepOperand>> steep_;
  absl::flat_hash_map<NodeId, Block> places_;
  expr::NodeSet narrowed_;
};

// A series that reaches no further from its start u than `relative` |u| + `absolute` is resolved.
struct Allowance {
  Expr relative;
  Expr absolute;
  Expr of_slope;  // Of the change along the tangent, likewise.
};

Allowance AllowanceOf(Graph& graph, const SteepOperand& each) {
  const Expr scale{&graph, each.scale};
  const Expr zero = scale.Literal(0);
  if (each.limit == Limit::kDifference) return {zero, 0.5 * scale, zero};
  if (each.limit == Limit::kRatio) return {Call(Op::kTanh, 0.5 * scale), zero, zero};
  return {-1.0 + scale, zero, scale};
}

}  // namespace

std::vector<SteepOperand> FindSteepOperands(SmoothSystem& system, std::span<const NodeId> roots) {
  return SteepFinder(system, roots).found;
}

KernelSource Survey(Program& program, std::span<const SteepOperand> steep) {
  Graph& graph = program.system.graph;
  const SeriesTable::Section& operands = program.table.operands;
  const Expr h = StepOf(graph);
  // An operand of several operations gets the least that any allows.
  absl::flat_hash_map<NodeId, Allowance> allowances;
  for (const SteepOperand& each : steep) {
    const Allowance own = AllowanceOf(graph, each);
    const auto [known, is_new] = allowances.try_emplace(each.operand, own);
    const auto least = [&](Expr a, Expr b) { return a.id == b.id ? a : Min(a, b); };
    const Allowance other = known->second;
    known->second = {least(own.relative, other.relative), least(own.absolute, other.absolute),
                     least(own.of_slope, other.of_slope)};
  }
  Stage stage;
  std::vector<Expr> excesses;
  auto entry = operands.entries.begin();
  for (const Block& block : operands.blocks) {
    const auto first = entry;
    entry += entry->place.size == block.size ? 1 : block.size;
    const auto allowed = [&](Expr Allowance::* part) {
      std::vector<NodeId> each;
      for (auto i = first; i != entry; ++i) {
        const Expr value = allowances.at(i->node).*part;
        each.push_back(value.size() == i->place.size ? value : Call(Op::kSmallest, value));
      }
      const bool same = std::ranges::count(each, each[0]) == std::ssize(each);
      return Expr{&graph, same ? each[0] : graph.Make(Op::kArray, each)};
    };
    const Series series(graph, program.table, block);
    const Expr start = series.Coefficient(0);
    const Expr along_tangent = h * Abs(series.Coefficient(1));
    const Expr reach = FusedAdd(along_tangent, h * series.Bend(h));
    const std::int64_t i = block.offset - operands.begin;
    stage.push_back({program.starts + i, start});
    stage.push_back({program.reaches + i, reach});
    stage.push_back({program.tangents + i, Abs(start) + along_tangent});
    excesses.push_back(reach -
                       (allowed(&Allowance::absolute) + allowed(&Allowance::relative) * Abs(start) +
                        allowed(&Allowance::of_slope) * along_tangent));
  }
  stage.push_back({AddressOf(Slot::kUnresolved), Fold(Op::kMax, excesses, h)});
  return {stage};
}

KernelSource Bound(Program& program, std::span<const SteepOperand> steep,
                   const std::function<Expr(Block, Expr)>& tolerance) {
  Graph& graph = program.system.graph;
  const Expr h = StepOf(graph);
  const std::vector<NodeId>& rates = program.system.rates;
  Doubts doubts(program, steep);
  std::vector<Expr> of_states;
  for (std::size_t i = 0; i < rates.size(); ++i) {
    const Expr doubt = doubts.ErrorOf({&graph, rates[i]});
    if (doubt.IsZero()) continue;
    const auto& [state, place, form] = program.table.states.entries[i];
    of_states.push_back(h * doubt / tolerance(place, doubts.ranges().Of(state).Largest()));
  }
  std::vector<Expr> of_sources;
  for (const auto& [source, place, form] : program.table.sources.entries) {
    const Expr doubt = doubts.ErrorOf({&graph, form});
    if (doubt.IsZero()) continue;
    of_sources.push_back(doubt / tolerance(place, doubts.ranges().Of(form).Least()));
  }
  // What hides in a residual hides in the unknowns, and so in both.
  const expr::NodeSet residuals(program.system.residuals.begin(), program.system.residuals.end());
  expr::NodeMap magnitudes;
  for (const auto& [node, place, form] : program.table.kept.entries) {
    const Expr doubt = residuals.contains(node) ? doubts.ErrorOf({&graph, form}) : h.Literal(0);
    if (doubt.IsZero()) continue;
    of_states.push_back(doubt /
                        (SettingOf(graph, Setting::kAtol) +
                         SettingOf(graph, Setting::kRtol) * Magnitude({&graph, form}, magnitudes)));
    of_sources.push_back(of_states.back());
  }
  return {{{AddressOf(Slot::kDoubtOfRates), Fold(Op::kMax, of_states, h.Literal(0))},
           {AddressOf(Slot::kDoubtOfGuards), Fold(Op::kMax, of_sources, h.Literal(0))}}};
}

}  // namespace malkus::codegen
