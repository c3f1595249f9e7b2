#include "server/engine/codegen/structure.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "server/engine/codegen/kernel.h"
#include "server/engine/expr/check.h"
#include "server/engine/expr/reformulate/reformulate.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/system/lumping.h"
#include "server/engine/system/reformulate.h"

namespace malkus::codegen {
namespace {

class StructureCopier {
 public:
  StructureCopier(const engine::System& system, const engine::Values& values, Structure& structure)
      : parameters_(values.Leaves(system)), from_(system.graph), to_(structure) {
    for (const auto& each : system.tangents.directions) moved_.insert(each.parameter);
    FindWholeExponents();
  }

  // Depth first, with a stack of its own, since expressions may be very deep.
  NodeId Copy(NodeId root) {
    if (root == kNoNode) return Note(kNoNode);
    std::vector<std::pair<NodeId, std::size_t>> stack = {{root, 0}};
    while (!stack.empty()) {
      auto& [id, visited] = stack.back();
      const std::size_t needed = HasWholeExponent(id) ? 1 : from_.operands(id).size();
      if (!copies_.contains(id) && visited < needed) {
        stack.emplace_back(from_.operand(id, static_cast<int>(visited++)), 0);
        continue;
      }
      if (!copies_.contains(id)) CopyNode(id, needed);
      stack.pop_back();
    }
    return Note(copies_.at(root));
  }

  template <class Number>
  Number Note(Number number) {
    to_.key.append(reinterpret_cast<const char*>(&number), sizeof number);
    return number;
  }

  // Which rewrites apply may depend on the parameters' values, so what they add joins the key.
  void Reformulate() {
    Graph& graph = to_.graph;
    std::vector<NodeId*> places = engine::OtherFormulasOf(to_);
    for (NodeId& rate : to_.rates) places.push_back(&rate);
    for (NodeId& column : to_.columns) places.push_back(&column);
    const std::vector<NodeId> roots = expr::NodesAt(places);
    const NodeId first_added = graph.node_count();
    const expr::Reformulation all = expr::Reformulate(graph, roots, parameters_);
    for (NodeId id = std::ssize(to_.system_nodes); id < graph.node_count(); ++id) {
      to_.system_nodes.push_back(to_.system_nodes[all.origins[id]]);
    }
    if (std::ranges::all_of(roots, [&](NodeId root) { return all(root) == root; })) return;
    for (NodeId* const place : places) *place = Note(all(*place));
    for (NodeId id = first_added; id < graph.node_count(); ++id)
      NoteNode(graph[id], graph.operands(id));
  }

  void FindArrayExponents() {
    const Graph& graph = to_.graph;
    std::vector<NodeId> exponents = ConstantExponents(graph);
    std::erase_if(exponents, [&](NodeId id) { return graph.size(id) == kScalar; });
    std::vector<NodeId> written;
    for (const NodeId id : exponents) written.push_back(to_.system_nodes[id]);
    const expr::Evaluator values = Shaping(written);
    for (const NodeId id : exponents) {
      Structure::ArrayExponent kinds;
      for (const double n : values[to_.system_nodes[id]]) {
        const bool is_whole = n == std::floor(n) && std::abs(n) <= kLargestWholeElement;
        (is_whole ? kinds.has_whole : kinds.has_fraction) = true;
        if (!is_whole) continue;
        kinds.has_negative_whole = kinds.has_negative_whole || n < 0;
        kinds.whole_bits =
            std::max<int>(kinds.whole_bits, std::bit_width(static_cast<unsigned>(std::abs(n))));
      }
      to_.array_exponents[id] = {Note(kinds.whole_bits), Note(kinds.has_whole),
                                 Note(kinds.has_negative_whole), Note(kinds.has_fraction)};
    }
  }

 private:
  // Those of the powers that vary, each once, unless a tangent moves them.
  std::vector<NodeId> ConstantExponents(const Graph& graph) const {
    std::vector<NodeId> exponents;
    expr::NodeSet seen;
    for (NodeId id = 0; id < graph.node_count(); ++id) {
      if (graph[id].op != Op::kPower || !graph[id].varies) continue;
      const NodeId exponent = graph.operand(id, 1);
      if (!graph[exponent].varies && seen.insert(exponent).second) exponents.push_back(exponent);
    }
    const expr::NodeSet moved = expr::Dependents(graph, exponents, [&](NodeId id) {
      return graph[id].op == Op::kParameter && moved_.contains(static_cast<int>(graph[id].payload));
    });
    std::erase_if(exponents, [&](NodeId id) { return moved.contains(id); });
    return exponents;
  }

  // The values of constants of the system that shape the code.
  expr::Evaluator Shaping(std::span<const NodeId> constants) {
    expr::Evaluator values(from_, constants);
    values.Evaluate(parameters_);
    for (const NodeId id : values.nodes()) {
      if (from_[id].op != Op::kParameter) continue;
      to_.shaping_parameters.push_back(static_cast<int>(from_[id].payload));
    }
    return values;
  }

  void FindWholeExponents() {
    std::vector<NodeId> exponents = ConstantExponents(from_);
    std::erase_if(exponents, [&](NodeId id) { return from_.size(id) != kScalar; });
    const expr::Evaluator values = Shaping(exponents);
    for (const NodeId id : exponents) {
      if (values[id][0] == std::rint(values[id][0])) whole_exponents_[id] = values[id][0];
    }
  }

  bool HasWholeExponent(NodeId id) const {
    return from_[id].op == Op::kPower && whole_exponents_.contains(from_.operand(id, 1));
  }

  void NoteNode(const expr::Node& node, std::span<const NodeId> operands) {
    Note(node.op);
    Note(node.size);
    Note(node.payload);
    Note(operands.size());
    for (const NodeId operand : operands) Note(operand);
  }

  void CopyNode(NodeId id, std::size_t operand_count) {
    Graph& graph = to_.graph;
    const expr::Node node = from_[id];
    std::vector<NodeId> operands;
    for (const NodeId operand : from_.operands(id).first(operand_count)) {
      operands.push_back(copies_.at(operand));
    }
    if (HasWholeExponent(id)) {
      operands.push_back(graph.Constant(Note(whole_exponents_.at(from_.operand(id, 1)))));
    }
    NoteNode(node, operands);
    copies_[id] = graph.Rebuild(node, operands);
    to_.system_nodes.resize(graph.node_count(), id);
  }

  const expr::Evaluator::Leaves parameters_;
  const Graph& from_;
  Structure& to_;
  absl::flat_hash_set<int> moved_;  // Parameters.
  expr::NodeMap copies_;
  absl::flat_hash_map<NodeId, double> whole_exponents_;  // By their nodes.
};

}  // namespace

Structure StructureOf(const engine::System& system, double t_start, const engine::Values& values) {
  Structure structure;
  StructureCopier copier(system, values, structure);
  structure.far_origin = copier.Note(std::abs(t_start) >= engine::kFarOrigin);
  copier.Note(system.graph.tables().size());
  for (const expr::Table& table : system.graph.tables()) {
    structure.tables.push_back(
        {copier.Note(static_cast<int>(table.x.size())), copier.Note(table.hold)});
  }
  copier.Note(system.variables.size());
  for (const engine::Variable& variable : system.variables) {
    MALKUS_CHECK(system.graph.size(variable.rate) == variable.size);
    structure.rates.push_back(copier.Copy(variable.rate));
  }
  copier.Note(system.events.size());
  for (const engine::Event& event : system.events) {
    engine::Event& copy = structure.events.emplace_back();
    copy.when = copier.Copy(event.when);
    copy.every = copier.Copy(event.every);
    copy.stop = copier.Note(event.stop);
    copier.Note(event.set.size());
    for (const engine::Assignment& each : event.set) {
      copy.set.push_back({copier.Note(each.variable), copier.Copy(each.value)});
    }
    copy.delay = copier.Copy(event.delay);
    copy.priority = copier.Copy(event.priority);
    copy.lot = copier.Copy(event.lot);
    copier.Note(event.scale.size());
    for (const engine::Assignment& each : event.scale) {
      copy.scale.push_back({copier.Note(each.variable), copier.Copy(each.value)});
    }
  }
  copier.Note(system.unknowns.size());
  for (const engine::Unknown& each : system.unknowns)
    structure.unknown_sizes.push_back(copier.Note(each.size));
  copier.Note(system.residuals.size());
  for (const NodeId residual : system.residuals)
    structure.residuals.push_back(copier.Copy(residual));
  copier.Note(system.clocks.size());
  for (const engine::Clock& each : system.clocks)
    structure.clock_sizes.push_back(copier.Note(system.graph.size(each.period)));
  copier.Note(system.held.size());
  for (const engine::Held& each : system.held)
    structure.held.push_back(
        {.size = each.size, .next = copier.Copy(each.next), .clock = copier.Note(each.clock)});
  copier.Note(system.delays.size());
  for (const engine::Delay& each : system.delays) {
    structure.delays.push_back(
        {"", copier.Copy(each.signal), copier.Copy(each.lag), copier.Copy(each.before)});
  }
  copier.Note(system.predictors.size());
  for (const engine::Predictor& each : system.predictors) {
    engine::Predictor& copy = structure.predictors.emplace_back(each);
    const auto copy_all = [&](std::vector<NodeId>& nodes) {
      copier.Note(nodes.size());
      for (NodeId& node : nodes) node = copier.Copy(node);
    };
    copier.Note(each.first_given);
    copy_all(copy.given);
    std::ranges::for_each(copy.functions, copy_all);
  }
  copier.Note(system.columns.size());
  for (const engine::Named& column : system.columns) {
    structure.columns.push_back(copier.Copy(column.node));
  }
  const engine::Tangents& tangents = structure.tangents = system.tangents;
  if (copier.Note(tangents.count()) > 0) {
    for (const auto& each : tangents.directions) {
      copier.Note(each.parameter);
      copier.Note(each.followers.size());
      for (const auto& [other, slope] : each.followers)
        copier.Note(std::array<double, 2>{1.0 * other, slope});
    }
    copier.Note(std::array{tangents.variables, tangents.held, tangents.delays, tangents.columns});
    for (const engine::Clock& each : system.clocks)
      structure.clocks.push_back({"", copier.Copy(each.period), copier.Copy(each.offset)});
  }
  copier.Reformulate();
  copier.FindArrayExponents();
  return structure;
}

}  // namespace malkus::codegen
