#include "server/engine/codegen/rewrite/symmetry.h"

#include <algorithm>
#include <utility>

namespace malkus::codegen {
namespace {

std::size_t NonLinearCount(const SmoothSystem& system, std::span<const NodeId> roots) {
  const expr::NodeSet moving = system.Moving(roots);
  return std::ranges::count_if(moving,
                               [&](NodeId id) { return IsNonLinear(system.graph, id, moving); });
}

// Writes each node in a normal form, in which like terms have one core.
class SymmetrySharer {
 public:
  SymmetrySharer(SmoothSystem& system, std::span<const NodeId> roots)
      : graph_(system.graph), moving_(system.Moving(roots)) {}

  NodeId Rewrite(NodeId id, std::span<const NodeId> operands) {
    if (!moving_.contains(id)) return id;
    const NodeId plain = graph_.Rebuild(graph_[id], operands);
    const Op op = graph_[id].op;
    const bool has_form = expr::IsElementWise(op) || op == Op::kRoll;
    const Form form =
        has_form ? FormOf({&graph_, id}) : Form{.scale = One(), .core = {&graph_, plain}};
    forms_.emplace(id, form);
    if (!IsNonLinear(graph_, id, moving_)) return plain;
    return Broadcast(Signed(form, 0), graph_.size(id));
  }

 private:
  // sign * scale * roll(core, shift). The scale does not move. If the node does not, its core is 1.
  struct Form {
    int sign = 1;
    Expr scale;
    Expr core;
    std::int64_t shift = 0;
  };

  Expr One() { return {&graph_, graph_.Constant(1)}; }
  Expr Roll(Expr x, std::int64_t shift) { return {&graph_, graph_.Roll(x, shift)}; }
  // The form's value, rolled back by `frame`.
  Expr Unsigned(const Form& x, std::int64_t frame) {
    return Roll(x.scale, -frame) * Roll(x.core, x.shift - frame);
  }
  Expr Signed(const Form& x, std::int64_t frame) {
    return static_cast<double>(x.sign) * Unsigned(x, frame);
  }

  Form Operand(Expr u, int which) {
    const Expr x = u.operand(which);
    if (moving_.contains(x)) return forms_.at(x);
    const bool negative = x.op() == Op::kNegate || graph_.AsConstant(x).value_or(0) < 0;
    return {negative ? -1 : 1, negative ? -x : x, One()};
  }

  // Whether b leads in a + b or a * b. An array leads, so that the result takes its shift.
  static bool Leads(const Form& b, const Form& a) {
    const int size = a.core.size();
    if (b.core.id == a.core.id && size != kScalar) {
      return 2 * (((b.shift - a.shift) % size + size) % size) > size;
    }
    return std::pair(b.core.size(), b.core.id) > std::pair(size, a.core.id);
  }

  Form FormOf(Expr u) {
    const Op op = u.op();
    Form a = Operand(u, 0);
    if (op == Op::kNegate) return {-a.sign, a.scale, a.core, a.shift};
    if (op == Op::kRoll) {
      const std::int64_t shift = graph_[u].payload;
      return {a.sign, Roll(a.scale, shift), a.core, a.shift + shift};
    }
    if (const int parity = expr::TraitsOf(op).parity) {
      return {parity < 0 ? a.sign : 1, One(), Call(op, Unsigned(a, a.shift)), a.shift};
    }
    if (op != Op::kAdd && op != Op::kSubtract && op != Op::kMultiply && op != Op::kDivide) {
      return FormOfOther(u);
    }

    Form b = Operand(u, 1);
    if (op == Op::kSubtract) b.sign = -b.sign;
    if (op != Op::kDivide && Leads(b, a)) std::swap(a, b);
    const std::int64_t frame = a.core.size() != kScalar ? a.shift : b.shift;
    if (op == Op::kMultiply || op == Op::kDivide) {
      return {a.sign * b.sign, Call(op, a.scale, b.scale),
              Call(op, a.core, Roll(b.core, b.shift - frame)), frame};
    }
    const Op combine = a.sign == b.sign ? Op::kAdd : Op::kSubtract;
    return {a.sign, One(), Call(combine, Unsigned(a, frame), Unsigned(b, frame)), frame};
  }

  Form FormOfOther(Expr u) {
    std::vector<Form> forms;
    for (int i = 0; i < std::ssize(graph_.operands(u)); ++i) forms.push_back(Operand(u, i));
    const auto size = [](const Form& each) { return each.core.size(); };
    const std::int64_t frame = std::ranges::max_element(forms, {}, size)->shift;
    std::vector<NodeId> operands;
    for (const Form& each : forms) operands.push_back(Signed(each, frame));
    return {1, One(), {&graph_, graph_.Rebuild(graph_[u], operands)}, frame};
  }

  Graph& graph_;
  expr::NodeSet moving_;
  absl::flat_hash_map<NodeId, Form> forms_;
};

}  // namespace

std::vector<NodeId> ShareSymmetricTerms(SmoothSystem& system, std::span<const NodeId> roots) {
  SymmetrySharer sharer(system, roots);
  expr::NodeMap rewritten;
  const auto rule = [&](NodeId id, std::span<const NodeId> of) { return sharer.Rewrite(id, of); };
  std::vector<NodeId> shared = expr::Rewrite(system.graph, system.graph, roots, rewritten, rule);
  if (NonLinearCount(system, shared) < NonLinearCount(system, roots)) return shared;
  return {roots.begin(), roots.end()};
}

}  // namespace malkus::codegen
