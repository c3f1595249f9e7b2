#include "server/engine/codegen/lanes/lowering.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "server/engine/codegen/rewrite/algebra.h"
#include "server/engine/expr/evaluate.h"

namespace malkus::codegen::lanes {
namespace {

// Up to here, products and a square root cost less than a logarithm and an exponential.
constexpr double kLargestMultipliedPower = 16;

Expr PowerOf(Expr x, Expr exponent) {
  const double p = x.graph->AsConstant(exponent).value_or(kNever);
  if (std::abs(p) > kLargestMultipliedPower || std::fmod(p, 0.5) != 0)
    return Call(Op::kPower, x, exponent);
  Expr power = WholePower(x, static_cast<int>(std::abs(p)));
  if (p != std::floor(p)) power = Abs(power * Call(Op::kSqrt, x));
  return p < 0 ? 1.0 / power : power;
}

}  // namespace

Variable Lowering::At(Address address) {
  const std::pair key(address.buffer, address.offset);
  if (!variables_.contains(key)) variables_.emplace(key, to_.New());
  return variables_.at(key);
}

bool Lowering::IsShared(NodeId id) {
  for (auto next = static_cast<NodeId>(is_shared_.size()); next <= id; ++next) {
    const expr::Node node = from_[next];
    is_shared_.push_back(
        !node.varies &&
        (node.op != Op::kParameter || std::ranges::count(varied_, node.payload) == 0) &&
        std::ranges::all_of(from_.operands(next), [&](NodeId each) { return is_shared_[each]; }));
  }
  return is_shared_[id];
}

Expr Lowering::Uniform(NodeId id, int element) {
  if (const auto literal = from_.AsConstant(id)) return to_.Number(*literal);
  const auto [place, is_new] =
      scalar_places_.try_emplace(std::pair(id, element), uniforms_.scalars.size());
  if (is_new) uniforms_.scalars.push_back({id, element});
  return {&to_.graph(), to_.graph().Parameter(place->second)};
}

Expr Lowering::Gather(NodeId array, Expr index) {
  const auto [place, is_new] = array_places_.try_emplace(array, array_elements_);
  if (is_new) {
    uniforms_.arrays.push_back(array);
    array_elements_ += from_.size(array);
  }
  const Expr all{index.graph, index.graph->Parameter(place->second, from_.size(array))};
  return Call(Op::kGather, all, index);
}

Expr Lowering::Search(NodeId array, Expr x) {
  const auto size = static_cast<unsigned>(from_.size(array));
  Expr count = x.Literal(0);
  for (unsigned stride = std::bit_floor(size); stride > 0; stride /= 2) {
    const Expr more = Min(static_cast<double>(stride) + count, x.Literal(size));
    count = Select(Gather(array, -1.0 + more) <= x, more, count);
  }
  return count;
}

std::vector<Elements> Lowering::Of(std::span<const NodeId> nodes, Care care, Given given) {
  const auto is_given = [&](NodeId id) { return given.contains(id) || IsShared(id); };
  for (const NodeId id : expr::NodesNeededBy(from_, nodes, is_given)) {
    if (is_given(id)) continue;
    Elements elements;
    for (int i = 0; i < expr::ElementCount(from_.size(id)); ++i)
      elements.push_back(Compute(id, i, from_[id].varies ? care : Care::kExact, given));
    given[id] = std::move(elements);
  }
  std::vector<Elements> values;
  for (const NodeId id : nodes) {
    values.emplace_back();
    for (int i = 0; i < expr::ElementCount(from_.size(id)); ++i)
      values.back().push_back(ElementOf(id, i, given));
  }
  return values;
}

void Lowering::Run(const KernelSource& source, Care care, const Given& given) {
  for (const Stage& stage : source) {
    std::vector<NodeId> nodes;
    for (const Store& store : stage) nodes.push_back(store.value);
    const std::vector<Elements> values = Of(nodes, care, given);
    for (std::size_t s = 0; s < stage.size(); ++s) {
      for (int i = 0; const Expr value : values[s]) At(stage[s].to + i++).Set(value);
    }
  }
}

Expr Lowering::ElementOf(NodeId id, int element, const Given& known) {
  if (from_.size(id) == kScalar) element = 0;
  return IsShared(id) ? Uniform(id, element) : known.at(id)[element];
}

Expr Lowering::Compute(NodeId id, int element, Care care, const Given& known) {
  const expr::Node node = from_[id];
  const auto operand = [&](int which, int i) {
    return ElementOf(from_.operand(id, which), i, known);
  };
  switch (node.op) {
    case Op::kParameter:
      return to_.Input(
          static_cast<int>(std::ranges::find(varied_, node.payload) - varied_.begin()));
    case Op::kInput: {
      // A run whose point holds a NaN is given up.
      const Expr value = *At(AddressOf(node) + element);
      if (AddressOf(node).buffer == Buffer::kPoint) numbers_.insert(value.id);
      return value;
    }
    case Op::kBroadcast:
      return operand(0, 0);
    case Op::kArray:
      return operand(element, 0);
    case Op::kElement:
      return operand(0, static_cast<int>(node.payload));
    case Op::kRoll:
      return operand(0, static_cast<int>((element + node.size - node.payload) % node.size));
    case Op::kGather:
      return UnlessNan(operand(1, element),
                       Choose(from_.operand(id, 0), operand(1, element), known));
    case Op::kSearch:
      return UnlessNan(operand(1, element), Search(from_.operand(id, 0), operand(1, element)));
    default:
      break;
  }
  if (expr::IsReduction(node.op)) return Reduce(node.op, from_.operand(id, 0), care, known);
  Elements x;
  for (int i = 0; i < expr::Arity(node.op); ++i) x.push_back(operand(i, element));
  return care == Care::kRough ? Roughly(node.op, x) : Exactly(node.op, x);
}

// In two chains, which halves the latency.
Expr Lowering::Reduce(Op op, NodeId array, Care care, const Given& known) {
  const auto combine = [&](Expr a, Expr b) {
    if (op == Op::kSum) return FusedAdd(a, b);
    const Op extreme = op == Op::kSmallest ? Op::kMin : Op::kMax;
    return care == Care::kRough ? Call(extreme, a, b) : Exactly(extreme, {a, b});
  };
  Elements chains;
  for (int i = 0; i < from_.size(array); ++i) {
    const Expr x = ElementOf(array, i, known);
    i < 2 ? chains.push_back(x) : void(chains[i % 2] = combine(chains[i % 2], x));
  }
  return chains.size() == 1 ? chains[0] : combine(chains[0], chains[1]);
}

Expr Lowering::Choose(NodeId array, Expr index, const Given& known) {
  if (IsShared(array)) return Gather(array, index);
  Expr chosen = ElementOf(array, 0, known);
  for (int i = 1; i < from_.size(array); ++i)
    chosen = Select(index >= static_cast<double>(i), ElementOf(array, i, known), chosen);
  return chosen;
}

Expr Lowering::Roughly(Op op, const Elements& x) {
  if (op == Op::kDivide && !x[1].graph->AsConstant(x[1])) return x[0] * RoughInverse(x[1]);
  if (op == Op::kMin || op == Op::kMax || expr::IsComparison(op)) return Call(op, x[0], x[1]);
  return op == Op::kSelect ? Select(x[0], x[1], x[2]) : Exactly(op, x);
}

Expr Lowering::UnlessNan(Expr x, Expr value) {
  const bool is_number =
      numbers_.contains(x.id) || !std::isnan(x.graph->AsConstant(x).value_or(NAN));
  return is_number ? value : Select(Equal(x, x), value, x);
}

Expr Lowering::Exactly(Op op, const Elements& x) {
  const Expr zero = x[0].Literal(0);
  const auto truth = [&](Expr of) { return Exactly(Op::kNotEqual, {of, zero}); };
  switch (op) {
    case Op::kLess:
    case Op::kLessEqual:
    case Op::kEqual:
    case Op::kNotEqual: {
      const Expr plain = Call(op, x[0], x[1]);
      numbers_.insert(plain.id);
      return UnlessNan(x[0], UnlessNan(x[1], plain));
    }
    case Op::kMin:  // The machine's gives its second operand if either is NaN.
    case Op::kMax:
      return UnlessNan(x[0], Call(op, x[0], x[1]));
    case Op::kSelect:
      return UnlessNan(x[0], Select(x[0], x[1], x[2]));
    case Op::kNot:
      return Exactly(Op::kEqual, {x[0], zero});
    case Op::kAnd:
      return Exactly(Op::kSelect, {x[0], truth(x[1]), zero});
    case Op::kOr:
      return Exactly(Op::kSelect, {x[0], zero.Literal(1), truth(x[1])});
    case Op::kSign:
      return UnlessNan(x[0], (x[0] > zero) - (x[0] < zero));
    case Op::kMod:
      return x[0] - x[1] * Floor(x[0] / x[1]);
    case Op::kPower:
      return PowerOf(x[0], x[1]);
    case Op::kMultiplyAdd:  // Many coefficients turn out to be literals.
      if (x[0].IsZero() || x[1].IsZero() || x[2].IsZero()) return x[2] + x[0] * x[1];
      return Call(op, x[0], x[1], x[2]);
    default:
      return x.size() == 1 ? Call(op, x[0]) : Call(op, x[0], x[1]);
  }
}

}  // namespace malkus::codegen::lanes
