#include "server/codegen/structure.h"

#include <cmath>
#include <utility>

#include "server/codegen/kernel.h"
#include "server/expr/check.h"
#include "server/expr/rewrite.h"

namespace malkus::codegen {
namespace {

// Below this, the sum t_start + elapsed keeps 12 digits after the point.
constexpr double kFarOrigin = 4096;

class StructureCopier {
 public:
  StructureCopier(const model::System& system, Structure& structure)
      : system_(system), from_(system.graph), to_(structure) {
    FindWholeExponents();
  }

  // Depth first, with a stack of its own, since expressions may be very deep.
  NodeId Copy(NodeId root) {
    if (root == kNoNode) return Note(kNoNode);
    std::vector<std::pair<NodeId, std::size_t>> stack = {{root, 0}};
    while (!stack.empty()) {
      auto& [id, visited] = stack.back();
      const std::size_t needed = whole_exponents_.contains(id) ? 1 : from_.operands(id).size();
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

 private:
  void FindWholeExponents() {
    std::vector<NodeId> powers;
    std::vector<NodeId> exponents;
    for (NodeId id = 0; id < from_.node_count(); ++id) {
      if (from_[id].op != Op::kPower || !from_[id].varies) continue;
      const NodeId exponent = from_.operand(id, 1);
      if (from_[exponent].varies || from_.size(exponent) != kScalar) continue;
      powers.push_back(id);
      exponents.push_back(exponent);
    }
    expr::Evaluator values(from_, exponents);
    values.Evaluate(ParametersOf(system_));
    for (const NodeId id : values.nodes()) {
      if (from_[id].op != Op::kParameter) continue;
      to_.shaping_parameters.push_back(static_cast<int>(from_[id].payload));
    }
    for (std::size_t i = 0; i < powers.size(); ++i) {
      const double value = values[exponents[i]][0];
      if (value == std::rint(value)) whole_exponents_[powers[i]] = value;
    }
  }

  void CopyNode(NodeId id, std::size_t operand_count) {
    Graph& graph = to_.graph;
    const expr::Node node = from_[id];
    std::vector<NodeId> operands;
    for (const NodeId operand : from_.operands(id).first(operand_count)) {
      operands.push_back(copies_.at(operand));
    }
    if (whole_exponents_.contains(id)) {
      operands.push_back(graph.Constant(Note(whole_exponents_.at(id))));
    }
    Note(node.op);
    Note(node.size);
    Note(node.payload);
    Note(operands.size());
    for (const NodeId operand : operands) Note(operand);
    copies_[id] = graph.Rebuild(node, operands);
    to_.system_nodes.resize(graph.node_count(), id);
  }

  const model::System& system_;
  const Graph& from_;
  Structure& to_;
  expr::NodeMap copies_;
  absl::flat_hash_map<NodeId, double> whole_exponents_;  // By power.
};

}  // namespace

Structure StructureOf(const model::System& system, double t_start) {
  Structure structure;
  StructureCopier copier(system, structure);
  structure.far_origin = copier.Note(std::abs(t_start) >= kFarOrigin);
  copier.Note(system.graph.tables().size());
  for (const expr::Table& table : system.graph.tables()) {
    structure.tables.push_back(
        {copier.Note(static_cast<int>(table.x.size())), copier.Note(table.hold)});
  }
  copier.Note(system.variables.size());
  for (const model::Variable& variable : system.variables) {
    MALKUS_CHECK(system.graph.size(variable.rate) == variable.size);
    structure.rates.push_back(copier.Copy(variable.rate));
  }
  copier.Note(system.events.size());
  for (const model::Event& event : system.events) {
    model::Event& copy = structure.events.emplace_back();
    copy.when = copier.Copy(event.when);
    copy.every = copier.Copy(event.every);
    copy.stop = copier.Note(event.stop);
    copier.Note(event.set.size());
    for (const model::Assignment& each : event.set) {
      copy.set.push_back({copier.Note(each.variable), copier.Copy(each.value)});
    }
  }
  structure.dynamics_key_size = structure.key.size();
  copier.Note(system.columns.size());
  for (const model::Named& column : system.columns) {
    structure.columns.push_back(copier.Copy(column.node));
  }
  return structure;
}

expr::Evaluator::Leaves ParametersOf(const model::System& system) {
  return [&system](const expr::Node& leaf) -> std::span<const double> {
    MALKUS_CHECK(leaf.op == Op::kParameter);
    return system.parameters[leaf.payload].values;
  };
}

}  // namespace malkus::codegen
