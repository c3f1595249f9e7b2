#include "server/codegen/expansion.h"

#include <algorithm>
#include <tuple>

#include "server/codegen/recurrences.h"

namespace malkus::codegen {
namespace {

// About a fifth of a second of code generation.
constexpr std::int64_t kMostUnrolledOperations = 4000;

template <class Visit>
void ForEachDerivedEntry(const SeriesTable& table, const Visit& visit) {
  for (const auto* section : {&table.sources, &table.sums, &table.guards}) {
    for (const SeriesTable::Entry& entry : section->entries) visit(entry);
  }
}

NodeId Elapsed(Graph& graph) { return Load(graph, {Buffer::kPoint, PointLayout::kElapsed}); }

class UnrolledExpansion final : public Coefficients {
 public:
  UnrolledExpansion(SmoothSystem& system, const Recurrences& rules, const SeriesTable& table,
                    int given_orders)
      : system_(system), graph_(system.graph), table_(table), given_orders_(given_orders) {
    for (const NodeId id : rules.nodes()) series_[id] = {id};
    for (const NodeId id : system.states) series_[id] = {id};
    series_[Elapsed(graph_)] = {Elapsed(graph_)};
    for (k_ = 1; k_ <= table.order; ++k_) {
      series_.at(Elapsed(graph_)).push_back(graph_.Constant(k_ == 1 ? 1 : 0));
      for (std::size_t i = 0; i < system.states.size(); ++i) ExtendState(i);
      for (const NodeId id : rules.nodes()) {
        if (!expr::IsLeaf(graph_[id].op)) Extend(id, rules.Next(id, *this));
      }
    }
  }

  Stage Stores() {
    Stage stage;
    for (int k = 0; k <= table_.order; ++k) {
      const auto store = [&](const SeriesTable::Entry& entry) {
        stage.push_back({table_.At(k, entry.place.offset), At(entry.node, k)});
      };
      if (given_orders_ < 0) std::ranges::for_each(table_.states.entries, store);
      ForEachDerivedEntry(table_, store);
    }
    return stage;
  }

  Expr Current(NodeId a) override { return At(a, k_); }
  Expr InverseOrder() override { return {&graph_, graph_.Constant(1.0 / k_)}; }

  // From the middle outwards, the order in which the terms become known.
  Expr Interior(NodeId a, NodeId b, bool weighted) override {
    const bool symmetric = a == b && !weighted;
    const auto term = [&](int j) { return (weighted ? Weighted(a, j) : At(a, j)) * At(b, k_ - j); };
    const Expr middle = k_ % 2 == 0 ? term(k_ / 2) : InverseOrder().Literal(0);
    Expr sum = symmetric ? middle.Literal(0) : middle;
    for (int j = (k_ - 1) / 2; j >= 1; --j) {
      sum = FusedAdd(sum, term(j));
      if (!symmetric) sum = FusedAdd(sum, term(k_ - j));
    }
    return symmetric ? FusedAdd(middle, 2.0 * sum) : sum;
  }

 private:
  Expr At(NodeId id, int k) {
    const auto series = series_.find(id);
    if (series != series_.end()) return {&graph_, series->second[k]};
    return {&graph_, k == 0 ? id : graph_.Broadcast(graph_.Constant(0), graph_.size(id))};
  }

  Expr Weighted(NodeId a, int j) {
    const auto rate = rate_of_.find(a);
    return rate != rate_of_.end() ? At(rate->second, j - 1) : static_cast<double>(j) * At(a, j);
  }

  void Extend(NodeId id, NodeId coefficient) {
    series_.at(id).push_back(graph_.Broadcast(coefficient, graph_.size(id)));
  }

  void ExtendState(std::size_t i) {
    const auto& [state, place] = table_.states.entries[i];
    if (given_orders_ < 0) {
      rate_of_[state] = system_.rates[i];
      Extend(state, At(system_.rates[i], k_ - 1) * InverseOrder());
    } else if (k_ <= given_orders_) {
      Extend(state, Load(graph_, table_.At(k_, place.offset), place.size));
    } else {
      Extend(state, graph_.Constant(0));
    }
  }

  SmoothSystem& system_;
  Graph& graph_;
  const SeriesTable& table_;
  int given_orders_;
  int k_ = 0;
  absl::flat_hash_map<NodeId, std::vector<NodeId>> series_;
  expr::NodeMap rate_of_;
};

class LoopedExpansion final : public Coefficients {
 public:
  LoopedExpansion(SmoothSystem& system, const Recurrences& rules, SeriesTable& table,
                  Allocator& work)
      : system_(system),
        graph_(system.graph),
        table_(table),
        k_(Load(graph_, AddressOf(Slot::kOrder))) {
    table.looped = true;
    table.interior = {Buffer::kWork, work.size()};
    current_[Elapsed(graph_)] = Call(Op::kEqual, k_, k_.Literal(1));
    for (const auto& [state, place] : table.states.entries) {
      current_[state] = Load(graph_, {Buffer::kOrder, place.offset}, place.size);
    }
    for (const NodeId id : rules.nodes()) {
      if (expr::IsLeaf(graph_[id].op)) continue;
      const NodeId coefficient = graph_.Broadcast(rules.Next(id, *this), graph_.size(id));
      current_[id] = coefficient;
    }
    table.factor_count = factor_places_.size();
    table.left = table.stride;
    table.right = table.left + table.factor_count;
    table.stride = table.right + table.factor_count;
    work.Allocate(table.factor_count);
  }

  ExpansionSource Stores(bool integrates, Allocator& work) {
    ExpansionSource source;
    const auto in_row = [](std::int64_t offset) { return Address{Buffer::kOrder, offset}; };
    ForEachDerivedEntry(table_, [&](const SeriesTable::Entry& entry) {
      source.first.push_back({table_.At(0, entry.place.offset), entry.node});
      source.next_order.push_back({in_row(entry.place.offset), Current(entry.node)});
    });
    for (std::size_t i = 0; integrates && i < system_.states.size(); ++i) {
      const auto& [state, place] = table_.states.entries[i];
      source.first.push_back({table_.At(0, place.offset), state});
      source.first.push_back({table_.At(1, place.offset), system_.rates[i]});
      source.next_order.push_back(
          {in_row(table_.stride + place.offset), Current(system_.rates[i]) * (1.0 / (1.0 + k_))});
    }
    for (const auto& [a, b, weighted, place] : factors_) {
      const Expr left = weighted ? k_ * Current(a) : Current(a);
      source.next_order.push_back(
          {in_row(table_.left + place.offset), Broadcast(left, place.size)});
      source.next_order.push_back(
          {in_row(table_.right + place.offset), Broadcast(Current(b), place.size)});
    }
    CarryFirstOrder(source, work);
    return source;
  }

  Expr Current(NodeId a) override {
    const auto known = current_.find(a);
    if (known != current_.end()) return {&graph_, known->second};
    return Broadcast(k_.Literal(0), graph_.size(a));
  }

  Expr InverseOrder() override { return 1.0 / k_; }

  Expr Interior(NodeId a, NodeId b, bool weighted) override {
    const int size = std::max(graph_.size(a), graph_.size(b));
    factors_.emplace_back(a, b, weighted, Block{factor_places_.Allocate(size), size});
    return Load(graph_, table_.interior + std::get<Block>(factors_.back()).offset, size);
  }

 private:
  // What is the same for every order is computed with the first, and kept.
  void CarryFirstOrder(ExpansionSource& source, Allocator& work) {
    std::vector<NodeId> roots;
    for (const Store& store : source.next_order) roots.push_back(store.value);
    const expr::NodeSet of_order = expr::Dependents(graph_, roots, [&](NodeId id) {
      return graph_[id].op == Op::kInput && AddressOf(graph_[id]).buffer != Buffer::kPoint;
    });
    const auto is_carried = [&](NodeId id) { return !of_order.contains(id); };
    expr::NodeMap carried;
    for (const NodeId id : expr::NodesNeededBy(graph_, roots, is_carried)) {
      if (!is_carried(id)) continue;
      carried[id] = id;
      if (!graph_[id].varies || graph_[id].op == Op::kInput) continue;
      const Address place{Buffer::kWork, work.Allocate(graph_.size(id))};
      source.first.push_back({place, id});
      carried[id] = Load(graph_, place, graph_.size(id));
    }
    expr::Rewrite(graph_, graph_, roots, carried);
    for (Store& store : source.next_order) store.value = carried.at(store.value);
  }

  SmoothSystem& system_;
  Graph& graph_;
  SeriesTable& table_;
  Expr k_;
  expr::NodeMap current_;
  Allocator factor_places_;
  std::vector<std::tuple<NodeId, NodeId, bool, Block>> factors_;
};

}  // namespace

ExpansionSource Expand(SmoothSystem& system, int given_orders, SeriesTable& table,
                       Allocator& work) {
  const bool integrates = given_orders < 0;
  std::vector<NodeId> roots;
  if (integrates) roots = system.rates;
  ForEachDerivedEntry(table, [&](const SeriesTable::Entry& entry) { roots.push_back(entry.node); });
  const Recurrences rules(system, roots);
  // A looped expansion writes the states one row past the last.
  const auto allocate = [&] {
    table.begin = {Buffer::kWork, work.Allocate((table.order + 2) * table.stride)};
  };
  const std::int64_t per_order =
      std::ssize(rules.nodes()) + std::ssize(roots) + rules.convolution_count() * table.order / 2;
  if (per_order * table.order <= kMostUnrolledOperations) {
    allocate();
    return {UnrolledExpansion(system, rules, table, given_orders).Stores()};
  }
  LoopedExpansion expansion(system, rules, table, work);
  allocate();
  return expansion.Stores(integrates, work);
}

}  // namespace malkus::codegen
