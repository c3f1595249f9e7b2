#include "server/engine/system/lumping/tables.h"

#include <algorithm>
#include <map>
#include <utility>

#include "server/engine/expr/rewrite.h"
#include "server/engine/system/lumping/cells.h"

namespace malkus::engine {
namespace {

using expr::Expr;
using expr::kNoNode;
using expr::kScalar;
using expr::NodeId;
using expr::Op;

class Tabulator {
 public:
  Tabulator(System& system, const Values& values, Terms& terms, double t_start)
      : system_(system), graph_(system.graph), terms_(terms) {
    std::vector<NodeId*> shown = OtherFormulasOf(system);
    for (Named& column : system.columns) shown.push_back(&column.node);
    const std::vector<NodeId> at_points = expr::NodesNeededBy(graph_, expr::NodesAt(shown));
    for (const auto& [key, arrays] : FindArrays()) {
      const std::vector<NodeId> switches = SwitchesIn(arrays);
      const bool is_shown = std::ranges::any_of(
          switches, [&](NodeId id) { return std::ranges::binary_search(at_points, id); });
      std::optional<Cells> cells =
          Cells::Of(system, values, terms, t_start, key.first, arrays, is_shown);
      if (!cells) continue;
      for (std::size_t i = 0; i < arrays.size(); ++i) places_[arrays[i]] = {cells_.size(), i};
      cells_.push_back(*std::move(cells));
      switches_.insert(switches_.end(), switches.begin(), switches.end());
    }
  }

  // Arrays have many numbers, so they are written by cell only if tables are not enough.
  bool Apply() { return !cells_.empty() && (Apply(/*by_cell=*/false) || Apply(/*by_cell=*/true)); }

 private:
  // Events keep their conditions, whose guards the barriers know.
  bool Apply(bool by_cell) {
    by_cell_ = by_cell;
    map_.clear();
    std::vector<NodeId> watched;
    std::vector<NodeId*> places = OtherFormulasOf(system_);
    absl::flat_hash_set<const NodeId*> conditions;
    for (const Event& event : system_.events) {
      conditions.insert(&event.when);
      watched.push_back(event.when);
    }
    std::erase_if(places, [&](const NodeId* place) { return conditions.contains(place); });
    for (Named& column : system_.columns) places.push_back(&column.node);
    for (Variable& each : system_.variables) places.push_back(&each.rate);
    const std::vector<NodeId> results =
        expr::Rewrite(graph_, graph_, expr::NodesAt(places), map_,
                      [&](NodeId id, std::span<const NodeId>) { return Tabulated(id); });

    // Switches that stay would cross at the same borders as the cells, but for rounding.
    watched.insert(watched.end(), results.end() - std::ssize(system_.variables), results.end());
    const std::vector<NodeId> needed = expr::NodesNeededBy(graph_, watched);
    const auto stays = [&](NodeId id) {
      return std::ranges::binary_search(needed, id) ||
             (!replaced_.contains(id) &&
              std::ranges::binary_search(needed, expr::Substitute(graph_, id, map_)));
    };
    if (std::ranges::any_of(switches_, stays)) return false;
    expr::Assign(places, results);
    for (Named& each : system_.definitions) {
      if (const auto now = map_.find(each.node); now != map_.end()) each.node = now->second;
    }
    return true;
  }

  std::vector<NodeId> SwitchesIn(std::span<const NodeId> arrays) const {
    const auto is_given = [&](NodeId id) {
      return graph_.size(id) == kScalar || !graph_[id].varies;
    };
    std::vector<NodeId> nodes = expr::NodesNeededBy(graph_, arrays, is_given);
    std::erase_if(nodes,
                  [&](NodeId id) { return is_given(id) || !expr::JumpsOrKinks(graph_[id].op); });
    return nodes;
  }

  bool IsLongSum(NodeId id) const {
    return graph_[id].op == Op::kSum && graph_[id].varies &&
           graph_.size(graph_.operand(id, 0)) >= kFewestToLump;
  }

  // The moving parts of sums, and the outermost conditions of other arrays, by argument and size.
  std::map<std::pair<NodeId, int>, std::vector<NodeId>> FindArrays() {
    std::map<std::pair<NodeId, int>, std::vector<NodeId>> groups;
    std::vector<NodeId> open = OfEachVariable(system_, &Variable::rate);
    expr::NodeSet added;
    const auto add = [&](NodeId array) {
      if (!graph_[array].varies || added.contains(array)) return true;
      const NodeId x = SoleArgument(graph_, terms_, array);
      if (x == kNoNode || SwitchesIn({&array, 1}).empty()) return false;
      groups[{x, graph_.size(array)}].push_back(array);
      open.push_back(x);
      return added.insert(array).second;
    };
    for (expr::NodeSet seen; !open.empty();) {
      const NodeId id = open.back();
      open.pop_back();
      const expr::Node node = graph_[id];
      if (!node.varies || !seen.insert(id).second) continue;
      const bool steps = expr::IsCondition(node.op) || node.op == Op::kSign;
      if (IsLongSum(id)) {
        for (const Term& term : terms_.Of(graph_.operand(id, 0))) {
          open.push_back(term.scalar);
          if (!add(term.moving)) open.push_back(term.moving);
        }
      } else if (!steps || node.size < kFewestToLump || !add(id)) {
        open.insert(open.end(), graph_.operands(id).begin(), graph_.operands(id).end());
      }
    }
    return groups;
  }

  NodeId ByCell(NodeId id) {
    const auto [group, number] = places_.at(id);
    const NodeId elements = cells_[group].Elements(number);
    if (elements == kNoNode) return kNoNode;
    replaced_.insert(id);
    return expr::Substitute(graph_, elements, map_);
  }

  NodeId Tabulated(NodeId id) {
    if (places_.contains(id) && by_cell_) return ByCell(id);
    if (!IsLongSum(id)) return kNoNode;
    const NodeId array = graph_.operand(id, 0);
    const auto has_table = [&](const Term& term) {
      return places_.contains(term.moving) && terms_.IsFixed(term.weights);
    };
    if (std::ranges::none_of(terms_.Of(array), has_table)) return kNoNode;
    Expr total{&graph_, graph_.Constant(0)};
    for (const Term& term : terms_.Of(array)) {
      if (!has_table(term)) {
        const Expr product{&graph_, terms_.Product(term.weights, term.moving)};
        const Expr sum = Call(Op::kSum, Broadcast(product, graph_.size(array)));
        total = total + terms_.Scaled(term.scalar, sum, !graph_[sum].varies);
        continue;
      }
      const auto [group, number] = places_.at(term.moving);
      const auto [entry, is_new] = tables_.try_emplace(std::pair(term.moving, term.weights));
      if (is_new) entry->second = cells_[group].Sum(number, term.weights);
      total = total +
              terms_.Scaled(term.scalar, {&graph_, entry->second}, cells_[group].IsSteady(number));
    }
    // Its scalars may hold sums that have been replaced.
    return expr::Substitute(graph_, total, map_);
  }

  System& system_;
  expr::Graph& graph_;
  Terms& terms_;
  std::vector<Cells> cells_;
  // Of each array: its cells, and its number there.
  absl::flat_hash_map<NodeId, std::pair<std::size_t, std::size_t>> places_;
  std::vector<NodeId> switches_;  // Within those arrays.
  absl::flat_hash_map<std::pair<NodeId, NodeId>, NodeId> tables_;
  expr::NodeMap map_;
  expr::NodeSet replaced_;
  bool by_cell_ = false;
};

}  // namespace

bool Tabulate(System& system, const Values& values, Terms& terms, double t_start) {
  const std::size_t parameters = system.parameters.size();
  if (Tabulator(system, values, terms, t_start).Apply()) return true;
  system.parameters.resize(parameters);
  return false;
}

}  // namespace malkus::engine
