#include "server/engine/codegen/series/separation.h"

#include <algorithm>

#include "server/engine/expr/evaluate.h"

namespace malkus::codegen {
namespace {

// Bases take the places of coefficients in the table, and more would save little.
constexpr std::size_t kMostBases = 4;
constexpr std::size_t kMostTerms = 12;
// One vector's own coefficients cost no more than its weights would.
constexpr int kLeastSeparatedSize = 5;

bool HasOtherState(const Separation::Terms& terms, NodeId state) {
  return std::ranges::any_of(terms, [state](const Separation::Term& term) {
    return term.state != kNoNode && term.state != state;
  });
}

}  // namespace

Separation::Separation(SmoothSystem& system, const Recurrences& rules)
    : system_(system), graph_(system.graph), rules_(rules) {
  may_be_undefined_ = expr::Dependents(graph_, rules.nodes(), [&](NodeId id) {
    return graph_[id].varies && HasPolesOrEdges(graph_, id);
  });
  absl::flat_hash_map<NodeId, Terms> states;
  for (std::size_t i = 0; i < system.states.size(); ++i) {
    if (graph_.size(system.states[i]) < kLeastSeparatedSize) continue;
    states[system.states[i]] = {NewTerm(system.states[i], system.rates[i])};
  }
  do {
    terms_ = states;
    for (const NodeId id : rules.nodes()) {
      if (graph_.size(id) < kLeastSeparatedSize || expr::IsLeaf(graph_[id].op)) continue;
      if (std::optional<Terms> terms = Separate({&graph_, id})) terms_[id] = *std::move(terms);
    }
  } while (ExtendStates(states));
}

const Separation::Terms* Separation::Of(NodeId id) const {
  const auto found = terms_.find(id);
  return found != terms_.end() ? &found->second : nullptr;
}

std::vector<NodeId> Separation::BasesOf(const Terms& terms) {
  std::vector<NodeId> bases;
  for (const Term& term : terms) {
    if (std::ranges::count(bases, term.basis) == 0) bases.push_back(term.basis);
  }
  return bases;
}

bool Separation::ExtendStates(absl::flat_hash_map<NodeId, Terms>& states) {
  bool changed = false;
  for (std::size_t i = 0; i < system_.states.size(); ++i) {
    const auto state = states.find(system_.states[i]);
    if (state == states.end() || !rules_.Moves(system_.rates[i])) continue;
    Terms& terms = state->second;
    const Terms* const of_rate = Of(system_.rates[i]);
    for (const NodeId basis : of_rate != nullptr ? BasesOf(*of_rate) : std::vector<NodeId>()) {
      if (std::ranges::count(terms, basis, &Term::basis) > 0) continue;
      terms.push_back(NewTerm(state->first, basis));
      changed = true;
    }
    if (of_rate == nullptr || HasOtherState(*of_rate, state->first) || terms.size() > kMostBases) {
      states.erase(state);
      changed = true;
    }
  }
  return changed;
}

Separation::Term Separation::NewTerm(NodeId state, NodeId basis) {
  return {basis, graph_.Constant(1), Load(graph_, {Buffer::kWindow, leaves_++}), state};
}

bool Separation::HasDoubtfulFactor(const Terms& terms) const {
  std::vector<NodeId> factors;
  for (const Term& term : terms) factors.push_back(term.factor);
  return std::ranges::any_of(expr::NodesNeededBy(graph_, factors), [&](NodeId id) {
    return graph_[id].op == Op::kDivide || HasPolesOrEdges(graph_, id);
  });
}

template <class Change>
bool Separation::Take(Expr x, int operand, Terms& terms, const Change& change) const {
  const Expr a = x.operand(operand);
  if (!rules_.Moves(a)) return true;
  const Terms of_scalar = {{Broadcast(a.Literal(1), x.size()), a.Literal(1), a}};
  const Terms* const given = a.size() == kScalar ? &of_scalar : Of(a);
  if (given == nullptr) return false;
  for (const Term& term : *given) {
    Expr basis{&graph_, term.basis};
    Expr factor{&graph_, term.factor};
    change(basis, factor);
    terms.push_back({basis, factor, term.source, term.state});
  }
  return true;
}

std::optional<Separation::Terms> Separation::Separate(Expr x) const {
  const Op op = x.op();
  const auto moves = [&](int i) { return rules_.Moves(x.operand(i)); };
  const auto keep = [](Expr&, Expr&) {};
  const auto negate = [](Expr&, Expr& factor) { factor = -factor; };
  Terms terms;
  bool separates = false;
  if (op == Op::kBroadcast) {
    separates = Take(x, 0, terms, keep);
  } else if (op == Op::kNegate) {
    separates = Take(x, 0, terms, negate);
  } else if (op == Op::kAdd || op == Op::kSubtract) {
    separates = Take(x, 0, terms, keep) &&
                (op == Op::kAdd ? Take(x, 1, terms, keep) : Take(x, 1, terms, negate));
  } else if ((op == Op::kMultiply && !moves(0)) ||
             ((op == Op::kMultiply || op == Op::kDivide) && !moves(1))) {
    const Expr fixed = x.operand(moves(0) ? 1 : 0);
    separates = Take(x, moves(0) ? 0 : 1, terms, [&](Expr& basis, Expr& factor) {
      Expr& scaled = fixed.size() == kScalar ? factor : basis;
      scaled = Call(op, scaled, fixed);
    });
  } else if (op == Op::kSelect && !moves(0)) {
    // A weight that is undefined would spread to the elements that do not take its branch.
    const Expr zero = x.Literal(0);
    separates =
        !may_be_undefined_.contains(x.operand(1)) && !may_be_undefined_.contains(x.operand(2)) &&
        Take(x, 1, terms, [&](Expr& basis, Expr&) { basis = Select(x.operand(0), basis, zero); }) &&
        Take(x, 2, terms, [&](Expr& basis, Expr&) { basis = Select(x.operand(0), zero, basis); }) &&
        !HasDoubtfulFactor(terms);
  }
  if (!separates || terms.size() > kMostTerms || BasesOf(terms).size() > kMostBases ||
      HasOtherState(terms, std::ranges::max(terms, {}, &Term::state).state)) {
    return std::nullopt;
  }
  return terms;
}

}  // namespace malkus::codegen
