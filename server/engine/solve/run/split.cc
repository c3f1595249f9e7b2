#include "server/engine/solve/run/split.h"

#include <algorithm>

#include "server/engine/expr/syntax/print.h"
#include "server/engine/solve/run/coupling.h"

namespace malkus::solve {
namespace {

using expr::NodeId;
using expr::Op;

// An instant in a block of this size costs about twice what it does for one copy alone, and a step
// not much more for each copy than in a long array.
constexpr int kLeastBlockSize = 32;
constexpr int kLeastBlocks = 4;
// A block takes some tens of kilobytes, however small it is.
constexpr std::int64_t kMostBlocks = 4096;
// Each block has its own tables and shared arrays. All together they may take this many numbers.
constexpr std::int64_t kMostRepeatedNumbers = 16 << 20;
// A node, with its series; and a table's point, with its slope, in the model and the work buffer.
constexpr int kNumbersPerNode = 32;
constexpr int kNumbersPerPoint = 6;
constexpr int kNumbersPerGuard = 3;  // See Checkpoint::switches.

}  // namespace

int Split::BlockSize(const engine::System& whole, int copies) {
  const expr::Graph& graph = whole.graph;
  std::int64_t repeated = 1;
  for (const expr::Table& table : graph.tables()) repeated += kNumbersPerPoint * table.x.size();
  absl::flat_hash_set<int> sizes;
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    sizes.insert(graph.size(id));
    const int elements = graph.size(id) == copies ? 0 : graph.size(id);
    repeated += kNumbersPerNode + std::int64_t{graph[id].varies ? kNumbersPerNode : 2} * elements;
  }
  const std::int64_t blocks =
      std::clamp<std::int64_t>(kMostRepeatedNumbers / repeated, 1, kMostBlocks);
  int size = kLeastBlockSize * static_cast<int>(1 + (copies - 1) / (blocks * kLeastBlockSize));
  while (sizes.contains(size)) size += codegen::kPadding;
  return copies >= kLeastBlocks * size ? size : 0;
}

Split::Split(const Problem& whole, int copies, int block_size,
             const std::vector<engine::Named>& columns)
    : copies_(copies),
      size_(block_size),
      system_(std::make_shared<const engine::System>(BlockOf(whole, columns))),
      structure_(std::make_shared<const codegen::Structure>(
          codegen::StructureOf(*system_, whole.grid().t_start, ValuesOf(0)))) {
  for (const engine::Variable& each : system_->variables) variable_sizes_.push_back(each.size);
  const codegen::SmoothSystem smooth = codegen::Smooth(*structure_, /*sliding=*/false);
  for (const codegen::Switch& each : smooth.switches) {
    using Role = codegen::Switch::Role;
    guard_sizes_.push_back(each.size);
    has_switching_rates_ |= each.role == Role::kJump || each.role == Role::kKink;
  }
}

engine::System Split::BlockOf(const Problem& problem, const std::vector<engine::Named>& columns) {
  const engine::System& whole = problem.system();
  engine::System block;
  const expr::Graph& from = whole.graph;
  expr::Graph& to = block.graph;
  for (const expr::Table& table : from.tables()) to.AddTable(table);
  std::vector<NodeId> roots = DynamicsOf(whole);
  for (const engine::Variable& each : whole.variables) roots.push_back(each.initial);
  for (const engine::Named& each : columns) roots.push_back(each.node);

  // A constant that depends on a copy's place among the others, such as `index`, becomes a
  // parameter.
  const auto is_parameter = [&](NodeId id) {
    return from[id].op == Op::kParameter || (!from[id].varies && SpansCopies(from, id, copies_));
  };
  std::vector<NodeId> parameters = expr::NodesNeededBy(from, roots, is_parameter);
  std::erase_if(parameters, [&](NodeId id) { return !is_parameter(id); });
  expr::Evaluator values(from, parameters);
  values.Evaluate(problem.Constants());
  absl::flat_hash_map<NodeId, std::string> names;
  for (const engine::Named& each : whole.definitions) names.try_emplace(each.node, each.name);
  const auto name_of = [&](NodeId id) {
    if (from[id].op == Op::kParameter) return whole.parameters[from[id].payload].path;
    return names.contains(id) ? names.at(id) : std::string();
  };
  expr::NodeMap nodes;
  for (const NodeId id : parameters) {
    nodes[id] = to.Parameter(static_cast<int>(dealt_.size()), InBlock(from.size(id)));
    const std::string name = name_of(id);
    const std::span<const double> all = values[id];
    block.parameters.push_back(
        {name.empty() ? expr::Describe(from, id, name_of) : name,
         {all.begin(), all.begin() + expr::ElementCount(to.size(nodes[id]))}});
    dealt_.emplace_back(all.begin(), from.size(id) == copies_ ? all.end() : all.begin());
  }

  // The last parameter is the number of copies in the block, which keeps its padding out of sums.
  const NodeId count = to.Parameter(static_cast<int>(dealt_.size()));
  block.parameters.push_back({"count", {0}});
  expr::Rewrite(from, to, roots, nodes, [&](NodeId id, std::span<const NodeId> operands) {
    expr::Node node = from[id];
    if (node.op == Op::kSum && SpansCopies(from, id, copies_)) {
      const NodeId is_copy = to.Make(Op::kLess, {to.Index(size_), count});
      return to.Make(Op::kSum, {to.Make(Op::kMultiply, {is_copy, operands[0]})});
    }
    node.size = InBlock(node.size);
    return to.Rebuild(node, operands);
  });
  nodes[expr::kNoNode] = expr::kNoNode;
  for (const engine::Variable& each : whole.variables) {
    block.variables.push_back(
        {each.path, InBlock(each.size), nodes.at(each.rate), nodes.at(each.initial)});
  }
  block.events = whole.events;
  for (engine::Event& event : block.events) {
    event.when = nodes.at(event.when);
    event.every = nodes.at(event.every);
    for (engine::Assignment& each : event.set) each.value = nodes.at(each.value);
  }
  for (const auto& [name, node] : columns) block.columns.push_back({name, nodes.at(node)});
  for (const auto& [name, node] : whole.definitions) {
    if (nodes.contains(node)) block.definitions.push_back({name, nodes.at(node)});
  }
  return block;
}

Share Split::ShareOf(int block) const {
  return {.size = size_, .first = block * size_, .count = std::min(size_, copies_ - block * size_)};
}

engine::Values Split::ValuesOf(int block) const {
  engine::Values values;
  const int count = static_cast<int>(dealt_.size());
  for (int i = 0; i < count; ++i) {
    if (dealt_[i].empty()) continue;
    std::ranges::copy(Cut(dealt_[i], {&size_, 1}, 1, block), values.Set(*system_, i).begin());
  }
  values.Set(*system_, count)[0] = ShareOf(block).count;
  return values;
}

bool Split::shares_code() const {
  return std::ranges::all_of(structure_->shaping_parameters,
                             [&](int parameter) { return dealt_[parameter].empty(); });
}

bool Split::Fits(const std::vector<double>& switches) const {
  std::int64_t guards = 0;
  for (const int size : guard_sizes_) guards += CountInWhole(size);
  return switches.empty() || std::ssize(switches) == kNumbersPerGuard * guards;
}

Checkpoint Split::Cut(const Checkpoint& whole, int block) const {
  Checkpoint part{.t_start = whole.t_start,
                  .elapsed = whole.elapsed,
                  .state = Cut(whole.state, variable_sizes_, 1, block),
                  .peaks = Cut(whole.peaks, variable_sizes_, 1, block),
                  .begun = whole.begun};
  if (!whole.switches.empty()) {
    part.switches = Cut(whole.switches, guard_sizes_, kNumbersPerGuard, block);
  }
  return part;
}

std::vector<double> Split::Cut(std::span<const double> values, std::span<const int> sizes,
                               int width, int block) const {
  const Share share = ShareOf(block);
  std::vector<double> part;
  for (const int size : sizes) {
    for (int i = 0; i < expr::ElementCount(size); ++i) {
      const auto numbers = values.subspan(width * share.InWhole(size, i), width);
      part.insert(part.end(), numbers.begin(), numbers.end());
    }
    values = values.subspan(std::size_t{1} * width * CountInWhole(size));
  }
  return part;
}

Checkpoint Split::Join(const std::vector<Checkpoint>& blocks, int leader) const {
  Checkpoint whole = blocks[leader];
  whole.state = Join(blocks, &Checkpoint::state, variable_sizes_, 1, leader);
  whole.peaks = Join(blocks, &Checkpoint::peaks, variable_sizes_, 1, leader);
  whole.switches = Join(blocks, &Checkpoint::switches, guard_sizes_, kNumbersPerGuard, leader);
  return whole;
}

std::vector<double> Split::Join(const std::vector<Checkpoint>& blocks,
                                std::vector<double> Checkpoint::* values,
                                std::span<const int> sizes, int width, int leader) const {
  std::vector<double> whole;
  std::int64_t offset = 0;
  const auto append = [&](int block, int count) {
    const auto first = (blocks[block].*values).begin() + width * offset;
    whole.insert(whole.end(), first, first + std::int64_t{width} * count);
  };
  for (const int size : sizes) {
    if (size == size_) {
      for (int block = 0; block < block_count(); ++block) append(block, ShareOf(block).count);
    } else {
      append(leader, expr::ElementCount(size));
    }
    offset += expr::ElementCount(size);
  }
  return whole;
}

}  // namespace malkus::solve
