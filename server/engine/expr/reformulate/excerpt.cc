#include "server/engine/expr/reformulate/excerpt.h"

#include <cmath>
#include <utility>

#include "server/engine/expr/rewrite.h"

namespace malkus::expr {
namespace {

// The Goldman-Hodgkin-Katz current, written out, has about 30.
constexpr int kMostNodesInExcerpt = 64;
// A tolerance is rounded up to a power of 2**this, so that new values seldom need new code.
constexpr int kToleranceBits = 8;

// The operation with signs outside, and its operands in order. It rounds as the original does.
Expr InNormalForm(Op op, Expr a, Expr b) {
  if (op == Op::kMultiply || op == Op::kDivide) {
    if (a.op() == Op::kNegate) return -InNormalForm(op, a.operand(0), b);
    if (b.op() == Op::kNegate) return -InNormalForm(op, a, b.operand(0));
  }
  if (b.id < a.id && op == Op::kSubtract) return -(b - a);
  if (b.id < a.id && (op == Op::kAdd || op == Op::kMultiply)) std::swap(a, b);
  return Call(op, a, b);
}

}  // namespace

Excerpt::Excerpt(const Passes& passes, NodeId root) : passes_(passes) {
  const Graph& model = passes.graph();
  nodes_ = NodesNear({root}, kMostNodesInExcerpt, [&](NodeId id, std::vector<NodeId>& parts) {
    if (!IsAnalytic(model[id].op) && model[id].op != Op::kBroadcast) return;
    parts.insert(parts.end(), model.operands(id).begin(), model.operands(id).end());
  });
  for (const Nearby& node : nodes_) {
    const Expr copy = Copy(node);
    copies_.push_back(copy);
    originals_.resize(graph_.node_count());
    const bool negated = copy.op() == Op::kNegate;
    Original& original = originals_[negated ? copy.operand(0) : copy];
    if (original.id == kNoNode) original = {node.id, negated};
  }
}

Expr Excerpt::Copy(const Nearby& node) {
  const Expr x{&passes_.graph(), node.id};
  if (node.is_unknown) {
    const double literal = x.graph->AsConstant(x).value_or(2);
    if (literal == 0 || std::abs(literal) == 1) return {&graph_, graph_.Constant(literal)};
    has_parameters_ = has_parameters_ || x.op() == Op::kParameter;
    return {&graph_,
            graph_.Leaf(Varies(x) ? Op::kInput : Op::kParameter, std::ssize(copies_), kScalar)};
  }
  const Expr a = CopyOf(x.operand(0));
  if (x.op() == Op::kBroadcast) return a;
  if (Arity(x.op()) == 1) return Call(x.op(), a);
  const std::optional<double> p = x.graph->AsConstant(x.operand(1));
  if (x.op() != Op::kPower || !p) return InNormalForm(x.op(), a, CopyOf(x.operand(1)));
  const Expr power = Call(Op::kPower, a, a.Literal(std::abs(*p)));
  return *p < 0 ? 1.0 / power : power;
}

Expr Excerpt::CopyOf(NodeId original) {
  const int position = PositionOf(nodes_, original);
  return {&graph_, position < 0 ? kNoNode : copies_[position]};
}

bool Excerpt::IsNumber(NodeId id) const {
  return graph_.AsConstant(id) || (IsCopy(id) && passes_.graph().AsConstant(originals_[id].id));
}

Samples Excerpt::SamplesOf(NodeId id, Parameters parameters) {
  std::vector<std::optional<Samples>>& samples = samples_[static_cast<int>(parameters)];
  samples.resize(graph_.node_count());
  if (!samples[id]) samples[id] = Evaluate(id, parameters);
  return *samples[id];
}

Samples Excerpt::Evaluate(NodeId id, Parameters parameters) {
  const Node node = graph_[id];
  if (node.op == Op::kConstant) return Samples::Of(*graph_.AsConstant(id));
  if (node.op == Op::kFloor) return Samples::Whole();
  if (IsLeaf(node.op)) {
    const Graph& model = passes_.graph();
    const NodeId original = nodes_[node.payload].id;
    if (const auto literal = model.AsConstant(original)) return Samples::Of(*literal);
    const bool is_given =
        parameters == Parameters::kPresent && model[original].op == Op::kParameter;
    return is_given ? Samples::Of(passes_.parameters()(model[original])[0])
                    : Samples::Unknown(static_cast<int>(node.payload));
  }
  if (!IsAnalytic(node.op)) return Samples::Of(std::nan(""));
  return Samples::Of(node.op, SamplesOf(graph_.operand(id, 0), parameters),
                     SamplesOf(graph_.operands(id).back(), parameters));
}

Expr Excerpt::StillVanishes(Expr x) {
  const int point = SamplesOf(x, Parameters::kPresent).FirstDefined();
  const auto sample = [&](NodeId id) { return SamplesOf(id, Parameters::kPresent).points[point]; };
  NodeMap at_point;
  for (const NodeId id : NodesNeededBy(graph_, {&x.id, 1})) {
    if (graph_[id].op == Op::kInput) at_point[id] = graph_.Constant(sample(id).value);
  }
  const double error = sample(x).error;
  const double tolerance = std::exp2(kToleranceBits * std::ceil(std::log2(error) / kToleranceBits));
  return Call(Op::kLessEqual, Abs({&graph_, Substitute(graph_, x, at_point)}),
              x.Literal(tolerance));
}

Expr Excerpt::Export(Expr x) {
  NodeMap exported;
  for (const NodeId id : NodesNeededBy(graph_, {&x.id, 1}, [&](NodeId n) { return IsCopy(n); })) {
    if (!IsCopy(id)) continue;
    const Expr original = passes_.Now(originals_[id].id);
    exported[id] = originals_[id].negated ? -original : original;
  }
  return {&passes_.graph(), Rewrite(graph_, passes_.graph(), {&x.id, 1}, exported)[0]};
}

}  // namespace malkus::expr
