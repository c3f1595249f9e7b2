#include "server/engine/system/lumping/arrays.h"

#include <algorithm>
#include <string>
#include <utility>

#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/rewrite.h"

namespace malkus::engine {
namespace {

using expr::Expr;
using expr::kNoNode;
using expr::kScalar;
using expr::NodeId;
using expr::Op;

// More scalars than this cost more code than a loop over the array.
constexpr int kMostSumsOfArray = 24;
// An array that stays may read others, which must then stay too. Each attempt is a pass over the
// model.
constexpr int kMostAttempts = 6;

// Tries to lump all the candidates at once, and finds those that stand in the way.
class LumpingAttempt {
 public:
  LumpingAttempt(System& system, Terms& terms, const std::vector<bool>& candidates)
      : system_(system),
        graph_(system.graph),
        terms_(terms),
        candidates_(candidates),
        counts_(candidates.size()),
        next_number_(static_cast<int>(candidates.size())) {
    places_ = OtherFormulasOf(system);
    for (Named& column : system.columns) places_.push_back(&column.node);
    for (Variable& each : system.variables) places_.push_back(&each.rate);
    // The laws of the candidates are no readings of them.
    absl::flat_hash_set<const NodeId*> laws;
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      if (candidates[i]) laws.insert(&system.variables[i].rate);
    }
    for (std::size_t i = 0; i < system.events.size(); ++i) {
      for (const Assignment& each : system.events[i].set) {
        if (!candidates[each.variable]) continue;
        laws.insert(&each.value);
        settings_[each.variable].emplace_back(i, each.value);
      }
    }
    std::erase_if(places_, [&](const NodeId* place) { return laws.contains(place); });

    readings_ = Rewritten(expr::NodesAt(places_));
    const std::size_t done = CloseSums(0);
    for (int i = 0; i < std::ssize(candidates); ++i) {
      if (candidates[i] && counts_[i] == 0) SumOf(i, terms.one());  // Nothing reads it.
    }
    CloseSums(done);
    std::vector<NodeId> roots = readings_;
    for (const Sum& each : sums_) {
      roots.push_back(each.rate);
      for (const auto& [event, value] : each.settings) roots.push_back(value);
    }
    for (const NodeId id : expr::NodesNeededBy(graph_, roots)) {
      if (IsCandidate(id)) rejected_.push_back(static_cast<int>(graph_[id].payload));
    }
  }

  const std::vector<int>& rejected() const { return rejected_; }

  void Commit() {
    expr::Assign(places_, readings_);
    for (Event& event : system_.events)
      std::erase_if(event.set, [&](const Assignment& each) { return candidates_[each.variable]; });
    const std::vector<Variable> arrays = system_.variables;
    system_.variables.resize(next_number_);
    for (const Sum& each : sums_) {
      const Variable& array = arrays[each.array];
      system_.variables[each.number] = {NameOf(array, each.weights), kScalar, each.rate,
                                        Total(each.weights, array.initial, array.size)};
      for (const auto& [event, value] : each.settings)
        system_.events[event].set.push_back({each.number, value});
    }
    for (Named& each : system_.definitions) {
      if (const auto now = map_.find(each.node); now != map_.end()) each.node = now->second;
    }
  }

 private:
  using Settings = std::vector<std::pair<std::size_t, NodeId>>;  // Events, and what they set.
  struct Sum {
    int array;
    NodeId weights;
    int number;
    NodeId rate = kNoNode;
    Settings settings;
  };

  bool IsCandidate(NodeId id) const {
    const expr::Node node = graph_[id];
    return node.op == Op::kState && node.size != kScalar && candidates_[node.payload];
  }

  std::string NameOf(const Variable& array, NodeId weights) const {
    if (weights == terms_.one()) return "sum(" + array.path + ")";
    const auto element = elements_.find(weights);
    if (element == elements_.end()) return "a weighted sum of " + array.path;
    return ElementPath(array.path, array.size, element->second);
  }

  Expr Total(NodeId weights, NodeId array, int size) {
    return Call(Op::kSum, Broadcast(Expr{&graph_, terms_.Product(weights, array)}, size));
  }

  Expr SumOf(int array, NodeId weights) {
    const auto [entry, is_new] = numbers_.try_emplace(std::pair(array, weights), array);
    if (is_new && counts_[array] == std::min(kMostSumsOfArray, system_.variables[array].size - 1)) {
      rejected_.push_back(array);
    } else if (is_new) {
      if (counts_[array]++ > 0) entry->second = next_number_++;
      sums_.push_back({array, weights, entry->second});
    }
    return {&graph_, graph_.State(entry->second)};
  }

  // sum(weights * array), in the new variables.
  Expr Reduce(NodeId weights, NodeId array) {
    Expr total{&graph_, graph_.Constant(0)};
    for (const Term& term : terms_.Of(array)) {
      const NodeId both = terms_.Product(weights, term.weights);
      const Expr sum = IsCandidate(term.moving)
                           ? SumOf(static_cast<int>(graph_[term.moving].payload), both)
                           : Total(both, term.moving, graph_.size(array));
      const Op op = graph_[term.moving].op;
      const bool is_steady = !graph_[sum].varies || expr::IsCondition(op) || op == Op::kSelect;
      total = total + terms_.Scaled(term.scalar, sum, is_steady);
    }
    return total;
  }

  std::vector<NodeId> Rewritten(std::span<const NodeId> roots) {
    return expr::Rewrite(graph_, graph_, roots, map_, [&](NodeId id, std::span<const NodeId> of) {
      const expr::Node node = graph_[id];
      if ((node.op != Op::kSum && node.op != Op::kElement) || !terms_.ReadsArrayLeaf(of[0]) ||
          std::ranges::none_of(terms_.Of(of[0]),
                               [&](const Term& term) { return IsCandidate(term.moving); })) {
        return kNoNode;
      }
      if (node.op == Op::kSum) return Reduce(terms_.one(), of[0]).id;
      const Expr index{&graph_, graph_.Index(graph_.size(of[0]))};
      const Expr weights = Call(Op::kEqual, index, index.Literal(1.0 * node.payload));
      elements_[weights] = node.payload;
      return Reduce(weights, of[0]).id;
    });
  }

  // A law that reads an array which stays would cost as much for each sum as it did for all.
  NodeId Law(int array, NodeId weights, NodeId written) {
    const NodeId law = Rewritten({&written, 1})[0];
    for (const Term& term : terms_.Of(law)) {
      if (!IsCandidate(term.moving) && terms_.ReadsArrayLeaf(term.moving))
        rejected_.push_back(array);
    }
    return Reduce(weights, graph_.Broadcast(law, system_.variables[array].size));
  }

  // Writes the laws of the sums from that one on, which may need more sums.
  std::size_t CloseSums(std::size_t next) {
    for (; next < sums_.size(); ++next) {
      Sum sum = sums_[next];
      sum.rate = Law(sum.array, sum.weights, system_.variables[sum.array].rate);
      for (const auto& [event, value] : settings_[sum.array])
        sum.settings.emplace_back(event, Law(sum.array, sum.weights, value));
      sums_[next] = std::move(sum);
    }
    return next;
  }

  System& system_;
  expr::Graph& graph_;
  Terms& terms_;
  const std::vector<bool>& candidates_;
  std::vector<NodeId*> places_;
  std::vector<NodeId> readings_;  // For each of those.
  absl::flat_hash_map<int, Settings> settings_;
  expr::NodeMap map_;
  std::vector<Sum> sums_;
  absl::flat_hash_map<std::pair<int, NodeId>, int> numbers_;
  absl::flat_hash_map<NodeId, std::int64_t> elements_;  // By the weights that pick them.
  std::vector<int> counts_;                             // Of each array's sums.
  int next_number_;
  std::vector<int> rejected_;
};

}  // namespace

bool LumpArrays(System& system, Terms& terms) {
  std::vector<bool> candidates;
  for (const Variable& each : system.variables) candidates.push_back(each.size >= kFewestToLump);
  for (const Event& event : system.events) {
    const NodeId trigger = event.when != kNoNode ? event.when : event.every;
    if (system.graph.size(trigger) == kScalar && !event.is_queued) continue;
    for (const Assignment& each : event.set) candidates[each.variable] = false;
  }
  for (int i = 0; i < kMostAttempts && std::ranges::count(candidates, true) > 0; ++i) {
    LumpingAttempt attempt(system, terms, candidates);
    if (attempt.rejected().empty()) {
      attempt.Commit();
      return true;
    }
    for (const int array : attempt.rejected()) candidates[array] = false;
  }
  return false;
}

}  // namespace malkus::engine
