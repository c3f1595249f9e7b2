#include <optional>

#include "server/engine/codegen/series/expansion.h"
#include "server/engine/codegen/series/separation.h"

namespace malkus::codegen {
namespace {

constexpr int kLongestChain = 5;
// Below this, storing a sum and loading it again costs as much as it saves.
constexpr int kLeastOrderToShare = 4;

class UnrolledExpansion final : public Coefficients {
 public:
  UnrolledExpansion(SmoothSystem& system, const Recurrences& rules, int given_orders,
                    SeriesTable& table, Allocator& work)
      : system_(system),
        graph_(system.graph),
        table_(table),
        work_(work),
        given_orders_(given_orders) {
    if (given_orders < 0) separation_.emplace(system, rules);
    entries_ = table.DerivedEntries();
    if (given_orders < 0) {
      entries_.insert(entries_.end(), table.states.entries.begin(), table.states.entries.end());
    }
    PlaceWeights();
    table.begin = {Buffer::kWork, work.Allocate((table.order + 1) * table.stride)};

    const NodeId elapsed = system.Elapsed();
    for (const NodeId id : rules.nodes()) series_[id] = {id};
    for (const NodeId id : system.states) series_[id] = {id};
    series_[elapsed] = {elapsed};
    for (k_ = 1; k_ <= table.order; ++k_) {
      series_.at(elapsed).push_back(graph_.Constant(k_ == 1 ? 1 : 0));
      for (std::size_t i = 0; i < system.states.size(); ++i) ExtendState(i);
      for (const NodeId id : rules.nodes()) {
        if (expr::IsLeaf(graph_[id].op)) continue;
        const std::optional<Expr> shortcut = NextOfReading({&graph_, id});
        Extend(id, shortcut ? *shortcut : rules.Next(id, *this));
      }
    }
  }

  Stage Stores() {
    Stage stage = early_sums_;
    for (const SeriesTable::Entry& entry : entries_) {
      const std::int64_t offset = entry.place.offset;
      const Separation::Terms* const terms = TermsOf(entry.form);
      // Nothing else needs an operand's last term, since the rates end at order P - 1.
      const bool ends_early =
          given_orders_ < 0 && offset >= table_.operands.begin && offset < table_.guards.begin;
      for (int k = 0; k <= (terms != nullptr ? 0 : table_.order - (ends_early ? 1 : 0)); ++k) {
        stage.push_back({table_.At(k, offset), At(entry.form, k)});
      }
      if (terms == nullptr) continue;
      const std::int64_t weights = table_.SeparatedAt(offset)->weights;
      int r = 0;
      for (const NodeId basis : Separation::BasesOf(*terms)) {
        stage.push_back({table_.At(1 + r, offset), basis});
        for (int k = 1; k <= table_.order; ++k) {
          stage.push_back({table_.At(k, weights + r), Weight(terms, basis, k)});
        }
        ++r;
      }
    }
    return stage;
  }

  Expr Current(NodeId a) override { return At(a, k_); }
  Expr InverseOrder() override { return Literal(1.0 / k_); }

  // From the middle outwards, the order in which the terms become known. A long sum is two chains,
  // since a CPU does not look far enough ahead to overlap one order's sums with the next's.
  Expr Interior(NodeId a, NodeId b, bool weighted) override {
    const bool symmetric = a == b && !weighted;
    const auto term = [&](int j) { return (weighted ? Weighted(a, j) : At(a, j)) * At(b, k_ - j); };
    const Expr middle = k_ % 2 == 0 ? term(k_ / 2) : Literal(0);
    Expr sum = symmetric ? Literal(0) : middle;
    Expr second = Literal(0);
    Expr& other = k_ > kLongestChain ? second : sum;
    for (int j = (k_ - 1) / 2; j >= 1; --j) {
      sum = FusedAdd(sum, term(j));
      if (!symmetric) other = FusedAdd(other, term(k_ - j));
    }
    const Expr total = symmetric ? FusedAdd(middle, 2.0 * sum) : sum + second;
    SumInEarlierLoop(total);
    return total;
  }

 private:
  Expr Literal(double value) { return {&graph_, graph_.Constant(value)}; }

  // The loop of order k - 1 reads every coefficient that the sum of order k needs. A sum that is
  // stored is computed there, which saves every second pass over arrays that do not fit the CPU's
  // first cache. The rates end at order P - 1.
  void SumInEarlierLoop(Expr sum) {
    if (sum.size() < kLongArray || !graph_[sum].varies || k_ < kLeastOrderToShare ||
        (table_.order - k_) % 2 == 0)
      return;
    early_sums_.push_back({{Buffer::kWork, work_.Allocate(sum.size())}, sum});
  }

  const Separation::Terms* TermsOf(NodeId id) const {
    return separation_ ? separation_->Of(id) : nullptr;
  }

  void PlaceWeights() {
    for (const SeriesTable::Entry& entry : entries_) {
      const Separation::Terms* const terms = TermsOf(entry.form);
      if (terms == nullptr) continue;
      const auto rank = static_cast<int>(Separation::BasesOf(*terms).size());
      table_.separated.push_back({entry.place, table_.stride, rank});
      table_.stride += rank;
    }
    table_.stride = Padded(table_.stride) | kPadding;  // Odd, as an Extent() is.
  }

  Expr At(NodeId id, int k) {
    const auto series = series_.find(id);
    if (series != series_.end()) return {&graph_, series->second[k]};
    return k == 0 ? Expr{&graph_, id} : Broadcast(Literal(0), graph_.size(id));
  }

  Expr Weighted(NodeId a, int j) {
    const auto rate = rate_of_.find(a);
    return rate != rate_of_.end() ? At(rate->second, j - 1) : static_cast<double>(j) * At(a, j);
  }

  // What multiplies that basis at order k >= 1. No terms stand for an array that does not move.
  Expr Weight(const Separation::Terms* terms, NodeId basis, int k) {
    Expr weight = Literal(0);
    if (terms == nullptr) return weight;
    for (const Separation::Term& term : *terms) {
      if (term.basis != basis) continue;
      weight = weight + Expr{&graph_, term.factor} * At(term.source, k);
    }
    return weight;
  }

  // The current coefficient of a linear function of a separated array. Nothing is fused here or in
  // the weights, so that equal and opposite terms cancel.
  template <class Linear>
  Expr OverBases(const Separation::Terms& terms, const Linear& function) {
    Expr total = Literal(0);
    for (const NodeId basis : Separation::BasesOf(terms)) {
      total = total + Weight(&terms, basis, k_) * Expr{&graph_, function(basis)};
    }
    return total;
  }

  // For a sum or an element of an array, if there is a cheaper way than through its coefficient.
  std::optional<Expr> NextOfReading(Expr u) {
    if (u.op() != Op::kSum && u.op() != Op::kElement) return std::nullopt;
    const auto read = [&](NodeId array) { return graph_.Rebuild(graph_[u], {&array, 1}); };
    if (const auto* terms = TermsOf(u.operand(0))) return OverBases(*terms, read);
    const auto rate = rate_of_.find(u.operand(0).id);
    if (rate == rate_of_.end() || u.op() != Op::kSum) return std::nullopt;
    return Expr{&graph_, read(At(rate->second, k_ - 1))} * InverseOrder();
  }

  void Extend(NodeId id, NodeId coefficient) {
    series_.at(id).push_back(graph_.Broadcast(coefficient, graph_.size(id)));
  }

  void ExtendState(std::size_t i) {
    const NodeId state = system_.states[i];
    const NodeId rate = system_.rates[i];
    if (given_orders_ >= 0) {
      const Block place = table_.states.entries[i].place;
      return Extend(state, k_ <= given_orders_
                               ? Load(graph_, table_.At(k_, place.offset), place.size)
                               : Literal(0));
    }
    const Separation::Terms* const terms = TermsOf(state);
    if (terms == nullptr) {
      rate_of_[state] = rate;
      const Expr last = At(rate, k_ - 1);
      const bool negates = last.op() == Op::kNegate && k_ > 1;
      return Extend(state, negates ? last.operand(0) * -InverseOrder() : last * InverseOrder());
    }
    for (const Separation::Term& term : *terms) {
      if (k_ == 1) series_[term.source] = {Literal(0)};
      Extend(term.source, k_ == 1 ? Literal(term.basis == rate ? 1 : 0)
                                  : Weight(TermsOf(rate), term.basis, k_ - 1) * InverseOrder());
    }
    Extend(state, OverBases(*terms, [](NodeId basis) { return basis; }));
  }

  SmoothSystem& system_;
  Graph& graph_;
  SeriesTable& table_;
  Allocator& work_;
  int given_orders_;
  std::optional<Separation> separation_;
  std::vector<SeriesTable::Entry> entries_;  // Those that this fills.
  Stage early_sums_;
  int k_ = 0;
  absl::flat_hash_map<NodeId, std::vector<NodeId>> series_;
  expr::NodeMap rate_of_;
};

}  // namespace

Stage ExpandUnrolled(SmoothSystem& system, const Recurrences& rules, int given_orders,
                     SeriesTable& table, Allocator& work) {
  return UnrolledExpansion(system, rules, given_orders, table, work).Stores();
}

}  // namespace malkus::codegen
