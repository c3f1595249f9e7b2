#include "server/engine/solve/run/joined_columns.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "server/engine/codegen/rewrite/singular_points.h"
#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/solve/run/coupling.h"
#include "server/engine/solve/run/row_writer.h"

namespace malkus::solve {
namespace {

using expr::NodeId;
using expr::Op;

std::vector<NodeId> ColumnNodes(const engine::System& system) {
  std::vector<NodeId> nodes;
  for (const engine::Named& column : system.columns) nodes.push_back(column.node);
  return nodes;
}

// Whether the operation is undefined whenever any element of that operand is.
bool LooksAtAllOf(Op op, int operand) {
  if (op == Op::kSelect || op == Op::kAnd || op == Op::kOr) return operand == 0;
  return op != Op::kElement && op != Op::kGather;
}

Op FoldOf(Op reduction) {
  return reduction == Op::kSum ? Op::kAdd : reduction == Op::kSmallest ? Op::kMin : Op::kMax;
}

}  // namespace

JoinedColumns::JoinedColumns(const Problem& whole, int copies) : whole_(whole), copies_(copies) {
  FindParts();
  const expr::Graph& from = whole.system().graph;
  for (const expr::Table& table : from.tables()) graph_.AddTable(table);
  expr::NodeMap nodes;
  expr::NodeMap errors;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const int size = from.size(parts_[i].node);
    const expr::Expr value{&graph_, graph_.Leaf(Op::kInput, 2 * i, size)};
    const expr::Expr peak{&graph_, graph_.Leaf(Op::kInput, 2 * i + 1, size)};
    nodes[parts_[i].node] = value;
    errors[value] = (folds_[i] == Op::kAdd ? copies : 1) * whole.Tolerance(0) +
                    whole.rtol() * (Abs(value) + codegen::kShareOfPeak * peak);
    values_.emplace_back(expr::ElementCount(size));
  }
  peaks_ = values_;
  codegen::PointErrors tolerances(std::move(errors));
  const auto rule = [&](NodeId id, std::span<const NodeId> operands) {
    if (!from[id].varies || !codegen::IsRoot(from, id)) return expr::kNoNode;
    return codegen::Root(graph_, operands).ClampedWithin(tolerances).id;
  };
  columns_ = expr::Rewrite(from, graph_, ColumnNodes(whole.system()), nodes, rule);
  evaluator_.emplace(graph_, columns_);
}

// A block fails if a part is undefined. So a part that a column may pass over, as it does most of
// log(x) in log(x)[3], is cut down to what is always defined.
void JoinedColumns::FindParts() {
  const engine::System& system = whole_.system();
  const expr::Graph& graph = system.graph;
  const std::vector<NodeId> roots = ColumnNodes(system);
  const expr::NodeSet coupling = CouplingNodes(graph, roots, copies_);
  const expr::NodeSet may_be_undefined = expr::Dependents(
      graph, roots, [&](NodeId id) { return codegen::HasPolesOrEdges(graph, id); });
  struct Use {
    const std::string* column;
    bool is_in_full;
  };
  absl::flat_hash_map<NodeId, Use> uses;
  for (const engine::Named& column : system.columns)
    uses.insert({column.node, {&column.name, true}});
  const std::vector<NodeId> nodes = expr::NodesNeededBy(graph, roots);
  for (const NodeId id : std::views::reverse(nodes)) {
    if (!uses.contains(id) || !graph[id].varies) continue;
    const Use use = uses.at(id);
    const bool is_total =
        expr::IsReduction(graph[id].op) && !coupling.contains(graph.operand(id, 0));
    if ((is_total || !coupling.contains(id)) &&
        (use.is_in_full || !may_be_undefined.contains(id))) {
      parts_.push_back({*use.column, id});
      folds_.push_back(coupling.contains(id) ? std::optional(FoldOf(graph[id].op)) : std::nullopt);
      continue;
    }
    for (int i = 0; const NodeId operand : graph.operands(id)) {
      Use& below = uses.insert({operand, {use.column, false}}).first->second;
      below.is_in_full |= use.is_in_full && LooksAtAllOf(graph[id].op, i);
      ++i;
    }
  }
}

void JoinedColumns::Take(const Rows& row, Share share, bool leads) {
  if (leads) t_ = row.column(0)[0];
  std::size_t column = 1;
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    std::vector<double>& values = values_[part];
    if (const std::optional<Op> fold = folds_[part]) {
      const double own = row.column(column++)[0];
      values[0] = share.first == 0 ? own : expr::Apply(*fold, values[0], own);
      continue;
    }
    const bool of_copies = std::ssize(values) == copies_;
    const std::size_t count = of_copies ? share.count : leads ? values.size() : 0;
    double* const to = values.data() + (of_copies ? share.first : 0);
    for (std::size_t i = 0; i < count; ++i) to[i] = row.column(column + i)[0];
    column += of_copies ? share.size : values.size();
  }
}

std::optional<Fault> JoinedColumns::Write(Rows& rows) {
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    std::ranges::transform(peaks_[i], values_[i], peaks_[i].begin(),
                           [](double peak, double x) { return std::max(peak, std::abs(x)); });
  }
  evaluator_->Evaluate([this](const expr::Node& leaf) -> std::span<const double> {
    if (leaf.op == Op::kInput) return (leaf.payload % 2 == 0 ? values_ : peaks_)[leaf.payload / 2];
    return whole_.values().Of(whole_.system(), static_cast<int>(leaf.payload));
  });
  return AppendRow(t_, *evaluator_, columns_, rows);
}

}  // namespace malkus::solve
