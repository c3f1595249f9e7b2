#include <algorithm>
#include <map>
#include <tuple>

#include "server/engine/codegen/series/expansion.h"

namespace malkus::codegen {
namespace {

Address InRow(std::int64_t offset) { return {Buffer::kWindow, offset}; }

// The factors of all scalar convolutions lie side by side, so that one vector loop does them. An
// array is kept once, however many convolutions it is a factor of.
class LoopedExpansion final : public Coefficients {
 public:
  LoopedExpansion(SmoothSystem& system, const Recurrences& rules, SeriesTable& table,
                  Allocator& work)
      : system_(system),
        graph_(system.graph),
        table_(table),
        work_(work),
        k_(Load(graph_, AddressOf(Slot::kOrder))) {
    table.looped = true;
    // No node takes more than two.
    const std::int64_t most_scalars = 2 * rules.convolution_count();
    scalars_.interior = {Buffer::kWork, work.Allocate(std::max<std::int64_t>(most_scalars, 1))};
    current_[system.Elapsed()] = Call(Op::kEqual, k_, k_.Literal(1));
    for (const SeriesTable::Entry& state : table.states.entries) {
      current_[state.node] = Load(graph_, InRow(state.place.offset), state.place.size);
      array_places_[{state.node, false, state.place.size}] = state.place.offset;
    }
    for (const auto& [node, place, form] : table.sources.entries) {
      if (system.IsMovingLeaf(node)) current_[node] = Load(graph_, InRow(place.offset), place.size);
    }
    for (const NodeId id : rules.nodes()) {
      if (expr::IsLeaf(graph_[id].op)) continue;
      const NodeId coefficient = graph_.Broadcast(rules.Next(id, *this), graph_.size(id));
      current_[id] = coefficient;
    }
    scalars_.count = Padded(std::ssize(scalar_factors_));
    scalars_.left = table.stride;
    scalars_.right = scalars_.left + scalars_.count;
    table.stride = (scalars_.right + scalars_.count) | kPadding;  // Odd, as an Extent() is.
    table.convolutions.push_back(scalars_);
    // The states are written one row past the last.
    table.begin = {Buffer::kWork, work.Allocate((table.order + 2) * table.stride)};
  }

  ExpansionSource Stores(bool integrates) {
    ExpansionSource source;
    for (const SeriesTable::Entry& entry : table_.DerivedEntries()) {
      source.first.push_back({table_.At(0, entry.place.offset), entry.form});
      const Expr coefficient = Current(entry.form);
      if (coefficient.id != Load(graph_, InRow(entry.place.offset), entry.place.size).id)
        source.next_order.push_back({InRow(entry.place.offset), coefficient});
    }
    for (std::size_t i = 0; integrates && i < system_.states.size(); ++i) {
      const std::int64_t offset = table_.states.entries[i].place.offset;
      source.first.push_back({table_.At(0, offset), system_.states[i]});
      source.first.push_back({table_.At(1, offset), system_.rates[i]});
      source.next_order.push_back(
          {InRow(table_.stride + offset), Current(system_.rates[i]) * (1.0 / (1.0 + k_))});
    }
    const auto keep = [&](std::int64_t offset, const Factor& factor) {
      const auto& [node, weighted, size] = factor;
      const Expr value = weighted ? k_ * Current(node) : Current(node);
      source.next_order.push_back({InRow(offset), Broadcast(value, size)});
    };
    for (std::int64_t i = 0; i < std::ssize(scalar_factors_); ++i) {
      keep(scalars_.left + i, scalar_factors_[i].first);
      keep(scalars_.right + i, scalar_factors_[i].second);
    }
    for (const auto& [factor, offset] : array_places_) {
      if (offset >= table_.sources.begin) keep(offset, factor);
    }
    CarryFirstOrder(source);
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
    const Factor left{a, weighted, size};
    const Factor right{b, false, size};
    if (size == kScalar) {
      scalar_factors_.emplace_back(left, right);
      return Load(graph_, scalars_.interior + (std::ssize(scalar_factors_) - 1));
    }
    table_.convolutions.push_back(
        {PlaceOf(left), PlaceOf(right), Padded(size), {Buffer::kWork, work_.Allocate(size)}});
    return Load(graph_, table_.convolutions.back().interior, size);
  }

 private:
  using Factor = std::tuple<NodeId, bool, int>;  // The node, whether it is weighted, and the size.

  std::int64_t PlaceOf(const Factor& factor) {
    const auto [place, is_new] = array_places_.try_emplace(factor, table_.stride);
    if (is_new) table_.stride += Extent(std::get<2>(factor));
    return place->second;
  }

  // What is the same for every order is computed with the first, and kept.
  void CarryFirstOrder(ExpansionSource& source) {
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
      const Address place{Buffer::kWork, work_.Allocate(graph_.size(id))};
      source.first.push_back({place, id});
      carried[id] = Load(graph_, place, graph_.size(id));
    }
    expr::Rewrite(graph_, graph_, roots, carried);
    for (Store& store : source.next_order) store.value = carried.at(store.value);
  }

  SmoothSystem& system_;
  Graph& graph_;
  SeriesTable& table_;
  Allocator& work_;
  Expr k_;
  expr::NodeMap current_;
  SeriesTable::Convolution scalars_;
  std::vector<std::pair<Factor, Factor>> scalar_factors_;
  std::map<Factor, std::int64_t> array_places_;  // Within a row. The states' own are among them.
};

}  // namespace

ExpansionSource ExpandLooped(SmoothSystem& system, const Recurrences& rules, bool integrates,
                             SeriesTable& table, Allocator& work) {
  return LoopedExpansion(system, rules, table, work).Stores(integrates);
}

}  // namespace malkus::codegen
