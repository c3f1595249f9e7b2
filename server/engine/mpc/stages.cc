#include "server/engine/mpc/stages.h"

#include <algorithm>
#include <span>

#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/mpc/optimiser.h"

namespace malkus::mpc {
namespace {

using expr::Expr;
using expr::kNoNode;
using expr::NodeId;
using expr::Op;
using Nodes = std::vector<NodeId>;

// Arrays are taken apart, so that the zeros of the Jacobians and Hessians cost nothing.
class FunctionWriter {
 public:
  FunctionWriter(expr::Graph& graph, engine::Predictor& predictor,
                 const std::function<bool(std::int64_t)>& spend)
      : graph_(graph),
        predictor_(predictor),
        spend_(spend),
        directions_(predictor.sizes.states + predictor.sizes.moves) {}

  bool Run(const Formulas& formulas) {
    Nodes roots = formulas.rates;
    roots.insert(roots.end(), {formulas.cost, formulas.final_cost});
    roots.insert(roots.end(), formulas.keep.begin(), formulas.keep.end());
    Nodes scalars;
    if (!TakeApart(roots, scalars)) return false;
    Sizes& sizes = predictor_.sizes;
    const auto costs = scalars.begin() + sizes.states;
    const Expr zero{&graph_, graph_.Constant(0)};
    steered_ = Dependents(graph_, {costs, 2}, [&](NodeId id) {
      return IsArgument(graph_[id]) &&
             engine::Predictor::Argument(graph_[id].payload) < directions_;
    });
    const Expr running = WithoutKinks({&graph_, costs[0]}, zero.Literal(1));
    costs[0] = running + Select(Weight(0), WithoutKinks({&graph_, costs[1]}, Weight(0)), zero);
    scalars.erase(costs + 1);
    scalars.insert(scalars.end(), kinks_.begin(), kinks_.end());
    sizes.keeps += static_cast<int>(kinks_.size());
    predictor_.given.push_back(graph_.Constant(static_cast<double>(kinks_.size())));
    predictor_.first_given = directions_ + 1 + std::max(sizes.states, 1 + sizes.keeps);
    scalars = WithGivenValues(scalars);
    // A device is asked for the time only if something reads it.
    if (!std::ranges::binary_search(NodesNeededBy(graph_, scalars),
                                    ArgumentLeaf(graph_, directions_)))
      predictor_.given[sizes.states + 3 * sizes.moves] = zero;
    auto& functions = predictor_.functions;
    const auto first_cost = scalars.begin() + predictor_.sizes.states;
    functions[kSlopes] = functions[kRates] = Nodes(scalars.begin(), first_cost);
    functions[kCosts] = Nodes(first_cost, scalars.end());
    return AddDerivatives(functions[kRates], 0, functions[kSlopes], functions[kCurvature]) &&
           AddDerivatives(functions[kCosts], 1, functions[kCostSlopes], functions[kCostSlopes]);
  }

 private:
  Expr Weight(int i) { return {&graph_, ArgumentLeaf(graph_, directions_ + 1 + i)}; }
  expr::NodeSet Moving(std::span<const NodeId> roots) const {
    return Dependents(graph_, roots, [&](NodeId id) { return IsArgument(graph_[id]); });
  }

  // Arrays of literals, such as the indices of a matrix product, become numbers.
  void FoldLiterals(std::span<const NodeId> roots, Nodes still) {
    const expr::NodeSet open = Dependents(graph_, roots, [&](NodeId id) {
      return graph_[id].varies || graph_[id].op == Op::kParameter;
    });
    std::erase_if(still, [&](NodeId id) { return open.contains(id); });
    expr::Evaluator values(graph_, still);
    values.Evaluate(nullptr);
    for (const NodeId id : still) {
      for (const double each : values[id]) elements_[id].push_back(graph_.Constant(each));
    }
  }

  // A scalar stands for every element.
  NodeId At(NodeId id, int i) {
    if (graph_.size(id) == expr::kScalar) i = 0;
    if (const auto known = elements_.find(id); known != elements_.end()) return known->second[i];
    return graph_.size(id) == expr::kScalar ? id : graph_.Element(id, i);
  }

  NodeId Gather(NodeId array, Expr index) {
    const int last = graph_.size(array) - 1;
    if (const auto number = graph_.AsConstant(index); number && *number == *number)
      return At(array, static_cast<int>(std::clamp<double>(*number, 0, last)));
    Expr chosen{&graph_, At(array, last)};
    for (int i = last - 1; i >= 0; --i)
      chosen =
          Select(Call(Op::kLess, index, index.Literal(i + 1)), {&graph_, At(array, i)}, chosen);
    return chosen;
  }

  NodeId ElementOf(NodeId id, int i) {
    const expr::Node node = graph_[id];
    if (expr::IsLeaf(node.op)) return id;
    if (node.op == Op::kArray) return At(graph_.operand(id, i), 0);
    const NodeId x = graph_.operand(id, 0);
    Nodes parts;
    switch (node.op) {
      case Op::kBroadcast:
        return At(x, 0);
      case Op::kElement:
        return At(x, static_cast<int>(node.payload));
      case Op::kRoll:
        return At(x, static_cast<int>((i + node.size - node.payload) % node.size));
      case Op::kGather:
        return Gather(x, {&graph_, At(graph_.operand(id, 1), i)});
      case Op::kSearch:
        for (int j = 0; j < graph_.size(x); ++j)
          parts.push_back(graph_.Make(Op::kLessEqual, {At(x, j), At(graph_.operand(id, 1), i)}));
        return graph_.AddAll(parts);
      case Op::kSum:
        for (int j = 0; j < graph_.size(x); ++j) parts.push_back(At(x, j));
        return graph_.AddAll(parts);
      case Op::kSmallest:
      case Op::kLargest: {
        NodeId extreme = At(x, 0);
        for (int j = 1; j < graph_.size(x); ++j)
          extreme = graph_.Make(node.op == Op::kLargest ? Op::kMax : Op::kMin, {extreme, At(x, j)});
        return extreme;
      }
      default:
        for (int j = 0; j < expr::Arity(node.op); ++j)
          parts.push_back(At(graph_.operand(id, j), i));
        return graph_.Rebuild(node, parts);
    }
  }

  bool TakeApart(std::span<const NodeId> roots, Nodes& scalars) {
    const expr::NodeSet moving = Moving(roots);
    const auto is_still = [&](NodeId id) { return !moving.contains(id); };
    const Nodes nodes = NodesNeededBy(graph_, roots, is_still);
    Nodes still;
    std::ranges::copy_if(nodes, std::back_inserter(still), is_still);
    std::int64_t count = 0;
    for (const NodeId id : nodes) count += expr::ElementCount(graph_.size(id));
    if (!spend_(count)) return false;
    FoldLiterals(roots, still);
    for (const NodeId id : nodes) {
      if (is_still(id)) continue;
      Nodes elements;
      for (int i = 0; i < expr::ElementCount(graph_.size(id)); ++i) {
        const int before = graph_.node_count();
        elements.push_back(ElementOf(id, i));
        if (!spend_(std::max(graph_.node_count() - before - 1, 0))) return false;
      }
      elements_[id] = std::move(elements);
    }
    for (const NodeId root : roots) {
      for (int i = 0; i < expr::ElementCount(graph_.size(root)); ++i)
        scalars.push_back(At(root, i));
    }
    return true;
  }

  // Takes the terms abs, max and min out of a cost that counts `factor` times: see optimiser.c. One
  // that makes the cost concave stays, since no optimum lies on it.
  Expr WithoutKinks(Expr term, Expr factor) {
    // It also bounds the depth, and the work on terms that occur many times.
    constexpr int kMostTerms = 1000;
    if (!steered_.contains(term) || ++terms_ > kMostTerms) return term;
    const Op op = term.op();
    if (op == Op::kNegate) return -WithoutKinks(term.operand(0), -factor);
    if (op != Op::kAbs && expr::Arity(op) != 2) return term;
    const Expr a = term.operand(0);
    const Expr b = op == Op::kAbs ? -a : term.operand(1);
    if (op == Op::kAdd || op == Op::kSubtract) {
      const Expr first = WithoutKinks(a, factor);
      return Call(op, first, WithoutKinks(b, op == Op::kAdd ? factor : -factor));
    }
    if (op == Op::kMultiply && !steered_.contains(a)) return a * WithoutKinks(b, factor * a);
    if ((op == Op::kMultiply || op == Op::kDivide) && !steered_.contains(b))
      return Call(op, WithoutKinks(a, Call(op, factor, b)), b);
    if (op != Op::kAbs && op != Op::kMax && op != Op::kMin) return term;
    // max(a, b) = b + max(a - b, 0), and min(a, b) = b - max(b - a, 0).
    const Expr zero = term.Literal(0);
    const Expr price = op == Op::kMin ? -factor : factor;
    const Expr is_convex = Call(Op::kLess, zero, price);
    if (is_convex.IsZero()) return term;
    kinks_.push_back(Select(is_convex, factor * (a - b), zero));
    return Select(is_convex, b, term);
  }

  // What stays the same throughout a tick is computed once, and passed as an argument.
  Nodes WithGivenValues(std::span<const NodeId> roots) {
    const expr::NodeSet moving = Moving(roots);
    const auto is_still = [&](NodeId id) { return !moving.contains(id); };
    expr::NodeMap map;
    for (const NodeId id : NodesNeededBy(graph_, roots, is_still)) {
      if (!is_still(id) || graph_.AsConstant(id)) continue;
      map[id] =
          ArgumentLeaf(graph_, predictor_.first_given + static_cast<int>(predictor_.given.size()));
      predictor_.given.push_back(id);
    }
    return Rewrite(graph_, graph_, roots, map);
  }

  // The usual slope of a power is wrong at zero once it is differentiated again, and that of a
  // table is a new table each time. kNoNode for any other node.
  NodeId SpecialSlope(Expr u, std::span<const NodeId> slopes) {
    const Expr along{&graph_, slopes[0]};
    if (u.op() == Op::kTable) {
      if (!table_slopes_.contains(u)) table_slopes_[u] = Partial(u, 0);
      return Expr{&graph_, table_slopes_.at(u)} * along;
    }
    if (u.op() != Op::kPower) return kNoNode;
    const Expr base = u.operand(0);
    const Expr n = u.operand(1);
    const Expr zero = u.Literal(0);
    const Expr slope = n * Call(Op::kPower, base, n - u.Literal(1));
    return Select(Call(Op::kLess, n, u.Literal(1)), Select(base, slope, zero), slope) * along +
           Partial(u, 1) * Expr{&graph_, slopes[1]};
  }

  // Empty if that takes too many nodes.
  Nodes Slopes(std::span<const NodeId> roots, int direction) {
    const NodeId zero = graph_.Constant(0);
    const int before = graph_.node_count();
    expr::NodeMap map = {{ArgumentLeaf(graph_, direction), graph_.Constant(1)}};
    Nodes slopes = Rewrite(graph_, graph_, roots, map, [&](NodeId id, std::span<const NodeId> of) {
      const auto is_zero = [&](NodeId each) { return graph_.AsConstant(each) == 0.0; };
      if (std::ranges::all_of(of, is_zero)) return zero;
      const NodeId special = SpecialSlope({&graph_, id}, of);
      return special != kNoNode ? special : expr::Derivative({&graph_, id}, of);
    });
    return spend_(graph_.node_count() - before + std::ssize(roots)) ? slopes : Nodes();
  }

  // Appends the Jacobian, and the Hessian of the weighted sum. The first few have no weight.
  bool AddDerivatives(const Nodes& values, int unweighted, Nodes& jacobian, Nodes& hessian) {
    const int d = directions_;
    std::vector<Nodes> columns;
    Nodes gradient;
    for (int j = 0; j < d; ++j) {
      Nodes terms = columns.emplace_back(Slopes(values, j));
      if (terms.size() != values.size()) return false;
      for (int i = unweighted; i < std::ssize(terms); ++i)
        terms[i] = Weight(i) * Expr{&graph_, terms[i]};
      gradient.push_back(graph_.AddAll(terms));
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      for (const Nodes& column : columns) jacobian.push_back(column[i]);
    }
    std::vector<Nodes> triangle;
    for (int j = 0; j < d; ++j) {
      if (triangle.emplace_back(Slopes(std::span(gradient).first(j + 1), j)).empty()) return false;
    }
    for (int i = 0; i < d; ++i) {
      for (int j = 0; j < d; ++j) hessian.push_back(triangle[std::max(i, j)][std::min(i, j)]);
    }
    return true;
  }

  expr::Graph& graph_;
  engine::Predictor& predictor_;
  const std::function<bool(std::int64_t)>& spend_;
  int directions_;
  absl::flat_hash_map<NodeId, Nodes> elements_;
  expr::NodeMap table_slopes_;
  expr::NodeSet steered_;  // The parts of the costs that read the state or the moves.
  Nodes kinks_;
  int terms_ = 0;
};

}  // namespace

bool WriteFunctions(const Formulas& formulas, expr::Graph& graph, engine::Predictor& predictor,
                    const std::function<bool(std::int64_t)>& spend) {
  return FunctionWriter(graph, predictor, spend).Run(formulas);
}

}  // namespace malkus::mpc
