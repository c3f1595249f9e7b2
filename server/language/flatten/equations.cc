#include "server/language/flatten/equations.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/base/poll.h"
#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/linear.h"
#include "server/language/plan/order.h"

namespace malkus::language {
namespace {

using expr::kNoNode;
using expr::NodeId;
using expr::Op;

constexpr int kUnmatched = -1;

// "a", "a and b", "a, b, c and 7 more".
std::string Listed(std::span<const int> items, const auto& name_of) {
  constexpr std::size_t kShown = 4;
  const std::size_t shown = items.size() > kShown ? kShown - 1 : items.size();
  std::string text;
  for (std::size_t i = 0; i < shown; ++i)
    text += Cat(i == 0 ? "" : i + 1 == items.size() ? " and " : ", ", name_of(items[i]));
  return shown == items.size() ? text : Cat(text, " and ", items.size() - shown, " more");
}

}  // namespace

NodeId Equations::AddUnknown(engine::Unknown unknown) {
  unknown.guess =
      graph_.Broadcast(unknown.guess == kNoNode ? graph_.Constant(0) : unknown.guess, unknown.size);
  unknowns_.push_back(std::move(unknown));
  return graph_.Leaf(Op::kInput, first_ + std::ssize(unknowns_) - 1, unknowns_.back().size);
}

void Equations::Add(Equation equation, NodeId meant_for) {
  equations_.push_back(std::move(equation));
  meant_for_.push_back(meant_for == kNoNode ? kUnmatched
                                            : static_cast<int>(graph_[meant_for].payload) - first_);
}

bool Equations::HasStandIn(NodeId id) {
  for (auto next = static_cast<NodeId>(has_stand_in_.size()); next <= id; ++next) {
    has_stand_in_.push_back(graph_[next].op == Op::kInput ||
                            std::ranges::any_of(graph_.operands(next), [&](NodeId each) {
                              return bool{has_stand_in_[each]};
                            }));
  }
  return has_stand_in_[id];
}

std::vector<NodeId> Equations::OpenNodes(std::span<const NodeId> roots) {
  return expr::NodesNeededBy(graph_, roots,
                             [&](NodeId id) { return !HasStandIn(id) || resolved_.contains(id); });
}

// Only what is fully resolved is remembered, since the rest will change again.
NodeId Equations::Resolved(NodeId node) {
  if (node == kNoNode || !HasStandIn(node)) return node;
  expr::NodeMap partly;
  const auto now = [&](NodeId id) {
    return !HasStandIn(id) ? id : resolved_.contains(id) ? resolved_.at(id) : partly.at(id);
  };
  for (const NodeId id : OpenNodes({&node, 1})) {
    if (!HasStandIn(id) || resolved_.contains(id)) continue;
    std::vector<NodeId> operands;
    for (const NodeId operand : graph_.operands(id)) operands.push_back(now(operand));
    const NodeId result = graph_.Rebuild(graph_[id], operands);
    (HasStandIn(result) ? partly : resolved_)[id] = result;
  }
  return now(node);
}

// The equation of each unknown, in a largest matching of those of equal sizes. It grows by
// augmenting paths, which are found breadth first.
std::vector<int> Equations::Match(const std::vector<std::vector<int>>& reads) const {
  std::vector<int> owners(unknowns_.size(), kUnmatched);
  std::vector<int> owned(equations_.size(), kUnmatched);
  const auto fits = [&](int equation, int unknown) {
    return graph_.size(equations_[equation].residual) == unknowns_[unknown].size;
  };
  for (int e = 0; e < std::ssize(equations_); ++e) {
    const int u = meant_for_[e];
    if (std::ranges::count(reads[e], u) > 0 && fits(e, u) && owners[u] == kUnmatched)
      owners[owned[e] = u] = e;
  }
  std::vector<int> seen_for(unknowns_.size(), kUnmatched);
  std::vector<int> reached_from(unknowns_.size());
  for (int start = 0; start < std::ssize(equations_); ++start) {
    std::vector<int> queue = {start};
    for (std::size_t i = 0; i < queue.size() && owned[start] == kUnmatched; ++i) {
      base::Poll();
      for (int u : reads[queue[i]]) {
        if (!fits(queue[i], u) || std::exchange(seen_for[u], start) == start) continue;
        reached_from[u] = queue[i];
        if (owners[u] != kUnmatched) {
          queue.push_back(owners[u]);
          continue;
        }
        while (u != kUnmatched) u = std::exchange(owned[owners[u] = reached_from[u]], u);
        break;
      }
    }
  }
  return owners;
}

std::string Equations::NamesOf(std::span<const int> equations) const {
  return Listed(equations, [&](int e) { return equations_[e].name; });
}

// Where sizes keep a connected set from matching, as with two equations for an array of two, all of
// it is one block: `ring` gives each of its equations the next. Among scalars that is a fault.
bool Equations::Lump(const std::vector<std::vector<int>>& reads, std::vector<int>& owners,
                     std::vector<int>& ring, Host& host) const {
  const int count = static_cast<int>(equations_.size());
  std::vector<bool> is_matched(count);
  std::vector<int> free;
  for (int u = 0; u < std::ssize(owners); ++u) {
    if (owners[u] == kUnmatched) free.push_back(u);
    if (owners[u] != kUnmatched) is_matched[owners[u]] = true;
  }
  std::vector<std::vector<int>> readers(unknowns_.size());
  for (int e = 0; e < count; ++e) {
    for (const int u : reads[e]) readers[u].push_back(e);
  }
  std::vector<bool> is_seen(unknowns_.size());
  for (int first = 0; first < count; ++first) {
    if (is_matched[first] || ring[first] != kUnmatched) continue;
    std::vector<int> set = {ring[first] = first};
    std::int64_t surplus = 0;
    for (std::size_t i = 0; i < set.size(); ++i) {
      surplus += expr::ElementCount(graph_.size(equations_[set[i]].residual));
      for (const int u : reads[set[i]]) {
        if (is_seen[u]) continue;
        is_seen[u] = true;
        owners[u] = first;
        surplus -= expr::ElementCount(unknowns_[u].size);
        for (const int e : readers[u]) {
          if (std::exchange(ring[e], first) == kUnmatched) set.push_back(e);
        }
      }
    }
    const bool has_arrays = std::ranges::any_of(set, [&](int e) {
      return graph_.size(equations_[e].residual) != expr::kScalar ||
             std::ranges::any_of(reads[e],
                                 [&](int u) { return unknowns_[u].size != expr::kScalar; });
    });
    for (std::size_t i = 0; i < set.size(); ++i) ring[set[i]] = set[(i + 1) % set.size()];
    if (surplus == 0 && has_arrays) continue;
    const std::string left = Listed(free, [&](int u) { return unknowns_[u].path; });
    host.Refuse(
        equations_[first],
        reads[first].empty()
            ? Cat(equations_[first].name, " has no unknown in it, so nothing determines ", left,
                  ". A constraint on variables has an index above 1: differentiate it until an "
                  "unknown appears")
            : Cat(NamesOf(set), set.size() == 1 ? " does" : " do", " not determine ", left,
                  ": some equations have too few unknowns between them. The system is "
                  "singular, or has an index above 1"));
    return false;
  }
  const auto lost = std::ranges::find(owners, kUnmatched);
  if (lost == owners.end()) return true;
  host.Refuse(equations_[0], Cat("no equation determines ", unknowns_[lost - owners.begin()].path));
  return false;
}

bool Equations::Solve(Host& host) {
  std::vector<std::vector<int>> reads(equations_.size());
  for (std::size_t e = 0; Equation & equation : equations_) {
    const std::vector<NodeId> nodes =
        OpenNodes({&(equation.residual = Resolved(equation.residual)), 1});
    constexpr std::size_t kNodesOfEquation = 8;
    if (!host.Spend(kNodesOfEquation + nodes.size() / 8, equation)) return false;
    for (const NodeId id : nodes) {
      if (graph_[id].op == Op::kInput)
        reads[e].push_back(static_cast<int>(graph_[id].payload) - first_);
    }
    ++e;
  }
  std::vector<int> owners = Match(reads);
  std::vector<int> ring(equations_.size(), kUnmatched);
  if (!Lump(reads, owners, ring, host)) return false;
  std::vector<std::vector<int>> owned(equations_.size());
  for (int u = 0; u < std::ssize(owners); ++u) owned[owners[u]].push_back(u);
  const auto needs = [&](int e, std::vector<int>& needed) {
    for (const int u : reads[e]) needed.push_back(owners[u]);
    if (ring[e] != kUnmatched) needed.push_back(ring[e]);
  };
  for (std::vector<int>& block : StronglyConnected(static_cast<int>(equations_.size()), needs)) {
    std::ranges::sort(block);
    std::vector<int> unknowns;
    for (const int e : block) std::ranges::copy(owned[e], std::back_inserter(unknowns));
    const int before = graph_.node_count();
    if (!SolveBlock(block, unknowns, host) ||
        !host.Spend(graph_.node_count() - before, equations_[block[0]]))
      return false;
  }
  first_ += static_cast<int>(unknowns_.size());
  unknowns_.clear();
  equations_.clear();
  meant_for_.clear();
  return true;
}

// Arrays must also keep their elements apart.
bool Equations::IsLinear(std::span<const NodeId> nodes, int size) {
  expr::NodeSet open;
  for (const NodeId id : nodes) {
    if (!HasStandIn(id)) continue;
    open.insert(id);
    if (graph_[id].op == Op::kInput
            ? graph_.size(id) != size
            : !expr::IsAffineStep(graph_, id, open) ||
                  (size != expr::kScalar && !expr::IsElementWise(graph_[id].op)))
      return false;
  }
  return true;
}

// At z = 0 such an equation has no slope, so Newton's method could not let a flow come to rest.
std::optional<std::pair<NodeId, double>> Equations::AsOddPower(std::span<const NodeId> nodes,
                                                               int size) {
  struct Form {
    NodeId factor = kNoNode;
    double power = 1;
    bool is_odd = true;
    bool is_shifted = false;  // It may have a term without z.
  };
  absl::flat_hash_map<NodeId, Form> forms;
  for (const NodeId id : nodes) {
    if (!HasStandIn(id)) continue;
    const Op op = graph_[id].op;
    if (graph_.size(id) != size) return std::nullopt;
    if (op == Op::kInput) {
      forms[id] = {graph_.Constant(1)};
      continue;
    }
    const bool is_sum = op == Op::kAdd || op == Op::kSubtract;
    std::vector<NodeId> factors(graph_.operands(id).begin(), graph_.operands(id).end());
    std::vector<Form> open;
    for (NodeId& each : factors) {
      if (forms.contains(each)) {
        each = open.emplace_back(forms.at(each)).factor;
      } else if (is_sum) {
        each = graph_.Constant(0);
      }
    }
    Form form = open.front();
    const Form other = open.back();
    const bool is_scaled = op == Op::kNegate || (op == Op::kMultiply && open.size() == 1) ||
                           (op == Op::kDivide && !forms.contains(graph_.operand(id, 1)));
    if (is_sum) {
      if (form.power != other.power || form.is_odd != other.is_odd) return std::nullopt;
      form.is_shifted |= other.is_shifted || open.size() == 1;
    } else if (!is_scaled && (form.is_shifted || other.is_shifted)) {
      return std::nullopt;
    } else if (op == Op::kMultiply && !is_scaled) {
      form = {kNoNode, form.power + other.power, form.is_odd != other.is_odd};
    } else if (op == Op::kAbs) {
      form.is_odd = false;
    } else if (op == Op::kSign) {
      form.power = 0;
    } else if (op == Op::kPower || op == Op::kSqrt) {
      const double n = op == Op::kSqrt ? 0.5 : graph_.AsConstant(graph_.operand(id, 1)).value_or(0);
      if (!(n > 0) || (form.is_odd && n != std::floor(n))) return std::nullopt;
      form = {kNoNode, form.power * n, form.is_odd && std::fmod(n, 2) == 1};
    } else if (!is_scaled) {
      return std::nullopt;
    }
    form.factor = graph_.Make(op, factors);
    forms[id] = form;
  }
  const auto last = forms.find(nodes.back());
  if (last == forms.end() || !last->second.is_odd || !(last->second.power > 0)) return std::nullopt;
  return std::pair(last->second.factor, last->second.power);
}

bool Equations::SolveBlock(std::span<const int> equations, std::span<const int> unknowns,
                           Host& host) {
  std::vector<NodeId> residuals;
  std::vector<NodeId> leaves;
  for (const int e : equations) residuals.push_back(Resolved(equations_[e].residual));
  for (const int u : unknowns)
    leaves.push_back(graph_.Leaf(Op::kInput, first_ + u, unknowns_[u].size));
  const std::vector<NodeId> nodes = OpenNodes(residuals);
  const int size = unknowns_[unknowns[0]].size;
  const std::size_t n = residuals.size();
  const bool is_small =
      n == leaves.size() && n <= expr::kLargestForCramer &&
      std::ranges::all_of(residuals, [&](NodeId id) { return graph_.size(id) == size; });
  const bool is_linear = is_small && IsLinear(nodes, size);
  const auto odd_power = is_small && !is_linear && n == 1 ? AsOddPower(nodes, size) : std::nullopt;
  if (!is_linear && !odd_power) {
    Block block{system_.unknowns.size(), system_.unknowns.size() + leaves.size(),
                system_.residuals.size(), system_.residuals.size() + n};
    const std::string names = NamesOf(equations);
    for (std::size_t i = 0; const int u : unknowns) {
      resolved_[leaves[i++]] =
          graph_.Leaf(Op::kUnknown, std::ssize(system_.unknowns), unknowns_[u].size);
      system_.unknowns.push_back(unknowns_[u]);
      if (system_.unknowns.back().equations.empty()) system_.unknowns.back().equations = names;
    }
    for (const NodeId residual : residuals) system_.residuals.push_back(Resolved(residual));
    blocks_.push_back(block);
    return true;
  }
  // The residuals are a z - b. Neither pass enters what has no stand-in.
  const NodeId zero = graph_.Constant(0);
  expr::NodeMap at_zero;
  expr::NodeMap still;
  for (const NodeId id : nodes) {
    if (HasStandIn(id) && graph_[id].op != Op::kInput) continue;
    still[id] = graph_.Broadcast(zero, graph_.size(id));
    at_zero[id] = HasStandIn(id) ? still[id] : id;
  }
  std::vector<NodeId> b = expr::Rewrite(graph_, graph_, residuals, at_zero);
  for (NodeId& each : b) each = graph_.Make(Op::kNegate, {each});
  std::vector<NodeId> a(n * n);
  if (odd_power) a[0] = odd_power->first;
  for (std::size_t column = 0; is_linear && column < n; ++column) {
    expr::NodeMap direction = still;
    direction[leaves[column]] = graph_.Broadcast(graph_.Constant(1), size);
    const std::vector<NodeId> slopes = expr::Differentiate(graph_, residuals, std::move(direction));
    for (std::size_t row = 0; row < n; ++row) a[row * n + column] = slopes[row];
  }
  expr::LinearSolution solution = expr::SolveByCramer(graph_, a, b);
  const Equation& first = equations_[equations[0]];
  if (expr::IsAlwaysSingular(graph_, a, solution,
                             [&](NodeId id) { return host.HasZero(id, first); })) {
    host.Refuse(first, Cat(NamesOf(equations), n == 1 ? " has" : " have", " no solution for ",
                           Listed(unknowns, [&](int u) { return unknowns_[u].path; }),
                           ", or more than one: the system is singular"));
    return false;
  }
  // These name the equations if a run makes them singular.
  if (graph_[solution.pivot].varies && n > 1)
    system_.definitions.push_back({"the determinant of " + NamesOf(equations), solution.pivot});
  if (odd_power) {
    const expr::Expr w{&graph_, solution.x[0]};
    const double power = odd_power->second;
    solution.x[0] =
        Call(Op::kSign, w) *
        (power == 2 ? Call(Op::kSqrt, Abs(w)) : Call(Op::kPower, Abs(w), w.Literal(1 / power)));
  }
  for (std::size_t i = 0; i < n; ++i) {
    resolved_[leaves[i]] = graph_.Broadcast(solution.x[i], size);
    if (graph_[solution.pivot].varies)
      system_.definitions.push_back({unknowns_[unknowns[i]].path, resolved_[leaves[i]]});
  }
  return true;
}

}  // namespace malkus::language
