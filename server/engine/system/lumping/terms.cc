#include "server/engine/system/lumping/terms.h"

#include <algorithm>
#include <optional>

#include "server/engine/expr/evaluate.h"

namespace malkus::engine {
namespace {

using expr::Expr;
using expr::kScalar;
using expr::NodeId;
using expr::Op;

// Each term may become a variable or a table of its own.
constexpr std::size_t kMostTerms = 16;

}  // namespace

Terms::Facts Terms::FactsOf(NodeId id) {
  for (auto next = static_cast<NodeId>(facts_.size()); next <= id; ++next) {
    const expr::Node node = graph_[next];
    const std::span<const NodeId> operands = graph_.operands(next);
    const bool is_varied =
        node.op == Op::kParameter && varied_.contains(static_cast<int>(node.payload));
    Facts facts{!node.varies && !is_varied, node.varies && operands.empty()};
    if (node.varies && !operands.empty()) {
      const bool scales = node.op == Op::kDivide && !graph_[operands[1]].varies;
      facts.may_be_undefined =
          !scales && expr::MayBeUndefined(node.op, graph_.AsConstant(operands.back()));
    }
    for (const NodeId operand : operands) {
      facts.is_fixed &= facts_[operand].is_fixed;
      facts.reads_array_leaf |= facts_[operand].reads_array_leaf;
      facts.may_be_undefined |= facts_[operand].may_be_undefined;
    }
    facts.reads_array_leaf &= node.size != kScalar;
    facts_.push_back(facts);
  }
  return facts_[id];
}

NodeId Terms::Product(NodeId a, NodeId b) {
  return graph_.Make(Op::kMultiply, {std::min(a, b), std::max(a, b)});
}

Expr Terms::Scaled(NodeId scalar, Expr sum, bool sum_is_steady) {
  const Expr product = Expr{&graph_, scalar} * sum;
  if (!sum_is_steady || !FactsOf(scalar).may_be_undefined) return product;
  return Select(sum, product, sum.Literal(0));
}

bool Terms::IsAtom(NodeId id) {
  return graph_.size(id) == kScalar || IsFixed(id) || !expr::IsElementWise(graph_[id].op);
}

Terms::Form Terms::Whole(NodeId id) const {
  if (graph_[id].op == Op::kBroadcast) id = graph_.operand(id, 0);
  if (graph_.AsConstant(id) == 0.0) return {};
  if (graph_.size(id) == kScalar) return {{{id, one_, one_}}};
  return {{graph_[id].varies ? Term{one_, one_, id} : Term{one_, id, one_}}};
}

const std::vector<Term>& Terms::Of(NodeId array) {
  const auto is_given = [&](NodeId id) { return forms_.contains(id) || IsAtom(id); };
  for (const NodeId id : expr::NodesNeededBy(graph_, {&array, 1}, is_given)) {
    if (forms_.contains(id)) continue;
    Form form = IsAtom(id) ? Whole(id) : Separate(id);
    forms_[id] = form.terms.size() <= kMostTerms ? std::move(form) : Whole(id);
  }
  return forms_.at(array).terms;
}

void Terms::Add(Form& form, Term term) {
  const auto like = std::ranges::find_if(form.terms, [&](const Term& each) {
    return each.weights == term.weights && each.moving == term.moving;
  });
  if (like == form.terms.end()) return form.terms.push_back(term);
  like->scalar = graph_.Make(Op::kAdd, {like->scalar, term.scalar});
}

Terms::Form Terms::Multiply(const Form& a, const Form& b) {
  Form product{.is_wave = a.is_wave && b.is_wave};
  for (const Term& x : a.terms) {
    for (const Term& y : b.terms) {
      Add(product, {Product(x.scalar, y.scalar), Product(x.weights, y.weights),
                    Product(x.moving, y.moving)});
    }
  }
  return product;
}

// By the angle-sum identity. It has no terms unless the angle is a scalar plus a constant array.
Terms::Form Terms::Wave(Op op, const Form& angle) {
  Expr x{&graph_, graph_.Constant(0)};
  Expr c = x;
  for (const auto [scalar, weights, moving] : angle.terms) {
    if (moving != one_ || (weights != one_ && graph_[scalar].varies)) return {};
    Expr& part = weights == one_ ? x : c;
    part = part + Expr{&graph_, Product(scalar, weights)};
  }
  const Expr slope = op == Op::kSin ? Call(Op::kCos, x) : -Call(Op::kSin, x);
  Form wave{.is_wave = true};
  Add(wave, {Call(op, x), Call(Op::kCos, c), one_});
  Add(wave, {slope, Call(Op::kSin, c), one_});
  return wave;
}

// A term that both branches have needs no condition.
Terms::Form Terms::Choose(NodeId condition, const Form& a, const Form& b) {
  const Expr test{&graph_, condition};
  const Expr zero = test.Literal(0);
  Form choice;
  for (const bool first : {true, false}) {
    const auto masked = [&](NodeId id) {
      const Expr value{&graph_, id};
      if (first && id == one_ && expr::IsCondition(test.op())) return condition;
      return (first ? Select(test, value, zero) : Select(test, zero, value)).id;
    };
    for (Term term : (first ? a : b).terms) {
      const bool is_shared = std::ranges::any_of((first ? b : a).terms, [&](const Term& each) {
        return each.scalar == term.scalar && each.weights == term.weights &&
               each.moving == term.moving;
      });
      NodeId& part = test.size() == kScalar ? term.scalar
                     : graph_[test].varies  ? term.moving
                                            : term.weights;
      if (!is_shared) part = masked(part);
      if (!is_shared || first) Add(choice, term);
    }
  }
  return choice;
}

Terms::Form Terms::Separate(NodeId id) {
  const Expr node{&graph_, id};
  const auto of = [&](int i) -> const Form& { return forms_.at(node.operand(i).id); };
  const auto has_defined_parts = [&](int i) {
    return std::ranges::none_of(
        of(i).terms, [&](const Term& term) { return FactsOf(term.moving).may_be_undefined; });
  };
  switch (const Op op = node.op()) {
    case Op::kNegate:
      return Multiply(of(0), {{{graph_.Constant(-1), one_, one_}}, /*is_wave=*/true});
    case Op::kAdd:
    case Op::kSubtract: {
      Form sum{of(0).terms};
      for (Term term : of(1).terms) {
        if (op == Op::kSubtract) term.scalar = graph_.Make(Op::kNegate, {term.scalar});
        Add(sum, term);
      }
      return sum;
    }
    // Any other product of two sums, as in sum((x - mean)**2), would lose its digits.
    case Op::kMultiply:
      if (std::min(of(0).terms.size(), of(1).terms.size()) > 1 && !of(0).is_wave && !of(1).is_wave)
        break;
      return Multiply(of(0), of(1));
    case Op::kPower:
      if (graph_.AsConstant(node.operand(1)) != 2.0 || !of(0).is_wave) break;
      return Multiply(of(0), of(0));
    case Op::kDivide: {
      if (of(1).terms.size() != 1 || of(1).terms[0].moving != one_) break;
      Form quotient{of(0).terms};
      for (Term& term : quotient.terms) {
        term.scalar = graph_.Make(op, {term.scalar, of(1).terms[0].scalar});
        term.weights = graph_.Make(op, {term.weights, of(1).terms[0].weights});
      }
      return quotient;
    }
    case Op::kSin:
    case Op::kCos:
      if (Form wave = Wave(op, of(0)); !wave.terms.empty()) return wave;
      break;
    case Op::kSelect:
      if (!has_defined_parts(1) || !has_defined_parts(2)) break;
      return Choose(node.operand(0), of(1), of(2));
    case Op::kAnd:
      for (const int i : {0, 1}) {
        const Expr other = node.operand(1 - i);
        if (node.operand(i).size() == kScalar && expr::IsCondition(other.op()) &&
            !FactsOf(node.operand(1)).may_be_undefined) {
          return Choose(node.operand(i), of(1 - i), {});
        }
      }
      break;
    default:
      break;
  }
  return Whole(id);
}

}  // namespace malkus::engine
