#include "server/engine/codegen/kernels/row_kernel.h"

#include <algorithm>

#include "server/engine/codegen/series/series.h"

namespace malkus::codegen {
namespace {

// With rows in the lanes of a vector, each polynomial is code of its own.
constexpr std::size_t kMostPolynomialsAcrossRows = 48;
// A larger row keeps the CPU busy by itself, and a second kernel would only take time to compile.
constexpr int kMostNodesForBatches = 150;

class RowKernelWriter {
 public:
  RowKernelWriter(Program& program, std::span<const NodeId> accurate, int lanes, Allocator& work)
      : program_(program),
        system_(program.system),
        graph_(system_.graph),
        lanes_(lanes),
        work_(work) {
    const SeriesTable& table = program.table;
    const expr::NodeSet usable(accurate.begin(), accurate.end());
    absl::flat_hash_map<NodeId, Block> places;
    for (const auto* section : {&table.states, &table.sources, &table.sums}) {
      for (const auto& [node, place, form] : section->entries) {
        if (section != &table.sources || usable.contains(node)) places[node] = place;
      }
    }
    const expr::NodeSet moving = system_.Moving(system_.columns);
    const auto is_given = [&](NodeId id) { return places.contains(id); };
    for (const NodeId id : expr::NodesNeededBy(graph_, system_.columns, is_given)) {
      if (is_given(id)) polynomials_.push_back({id, places.at(id)});
      node_count_ += is_given(id) ? table.order : 1;
      if (moving.contains(id) && graph_.size(id) != kScalar) across_rows_ = false;
    }
    across_rows_ =
        across_rows_ && polynomials_.size() <= kMostPolynomialsAcrossRows &&
        std::ranges::all_of(system_.columns, [&](NodeId id) { return graph_.size(id) == kScalar; });
  }

  RowKernels Write() {
    program_.rows_per_call = across_rows_ ? lanes_ : 1;
    const auto place = [&](int size) {
      if (across_rows_) size = kRowsInBatch;
      program_.row_values.push_back({work_.Allocate(size), size});
    };
    place(kScalar);
    for (const NodeId column : system_.columns) place(graph_.size(column));
    if (!across_rows_) return {OneRow()};
    if (node_count_ > kMostNodesForBatches) return {AcrossRows()};
    return {AcrossRows(), WholeBatch()};
  }

 private:
  // Gives the times of that many rows their values, and returns how far they lie into the step.
  Expr SetTimes(int rows) {
    values_.clear();
    Expr row = Load(graph_, AddressOf(Slot::kFirstRow));
    if (rows != kScalar) row = row + Expr{&graph_, graph_.Index(rows)};
    const auto setting = [&](Setting which) { return SettingOf(graph_, which); };
    const Expr ticks = row * setting(Setting::kRowSpacing);
    const Expr elapsed = ticks / setting(Setting::kRowScale);
    values_[system_.Elapsed()] = elapsed;
    values_[system_.time] = setting(Setting::kRowBase) +
                            (setting(Setting::kRowStart) + ticks) / setting(Setting::kRowScale);
    return elapsed - Load(graph_, AddressOf(Slot::kStepStart));
  }

  KernelSource OneRow() { return {EvaluateBlocks(SetTimes(kScalar)), Columns(kScalar)}; }

  KernelSource AcrossRows() {
    const Expr x = SetTimes(lanes_);
    for (const auto& [node, place, form] : polynomials_)
      values_[node] = Series(graph_, program_.table, place).Value(x);
    return {Columns(lanes_)};
  }

  // A row of a small model is one long chain of operations. Cut into three loops, the chains of
  // several vectors overlap.
  KernelSource WholeBatch() {
    KernelSource source(2);
    const auto through_memory = [&](Stage& stage, NodeId value) {
      stage.push_back(
          {{Buffer::kWork, work_.Allocate(kRowsInBatch)}, graph_.Broadcast(value, kRowsInBatch)});
      return Load(graph_, stage.back().to, kRowsInBatch);
    };
    const Expr x = through_memory(source[0], SetTimes(kRowsInBatch));
    for (const NodeId time : {system_.Elapsed().id, system_.time})
      values_[time] = through_memory(source[0], values_.at(time));
    for (const auto& [node, place, form] : polynomials_)
      values_[node] = through_memory(source[1], Series(graph_, program_.table, place).Value(x));
    source.push_back(Columns(kRowsInBatch));
    return source;
  }

  Stage EvaluateBlocks(Expr x) {
    const SeriesTable& table = program_.table;
    const Address scratch{Buffer::kWork, work_.Allocate(table.guards.begin)};
    std::vector<std::int64_t> needed;
    for (const auto& [node, place, form] : polynomials_) {
      values_[node] = Load(graph_, scratch + place.offset, place.size);
      needed.push_back(place.offset);
    }
    std::ranges::sort(needed);
    Stage stage;
    for (const auto* section : {&table.states, &table.sources, &table.sums}) {
      for (const Block& block : section->blocks) {
        const auto first = std::ranges::lower_bound(needed, block.offset);
        if (first == needed.end() || *first >= block.offset + block.count()) continue;
        stage.push_back({scratch + block.offset, Series(graph_, table, block).Value(x)});
      }
    }
    return stage;
  }

  // With one row to a call, the solver looks at each value as it copies it, and needs no
  // kRowFault.
  Stage Columns(int rows) {
    Stage stage;
    const Expr time{&graph_, values_.at(system_.time)};
    Expr fault = time.Literal(0);
    const auto add = [&](Expr value) {
      if (across_rows_) value = Broadcast(value, rows);
      const Buffer buffer = across_rows_ ? Buffer::kWindow : Buffer::kWork;
      stage.push_back({{buffer, program_.row_values[stage.size()].offset}, value});
      if (across_rows_) fault = Call(Op::kMultiplyAdd, value, value.Literal(0), fault);
    };
    add(time);
    for (const NodeId column : system_.columns) {
      add({&graph_, expr::Substitute(graph_, column, values_)});
    }
    stage.push_back({AddressOf(Slot::kRowFault), Call(Op::kSum, fault)});
    return stage;
  }

  Program& program_;
  SmoothSystem& system_;
  Graph& graph_;
  int lanes_;
  Allocator& work_;
  std::vector<SeriesTable::Entry> polynomials_;
  bool across_rows_ = true;
  int node_count_ = 0;  // Of one row, roughly.
  expr::NodeMap values_;
};

}  // namespace

std::vector<NodeId> SumsForColumns(const SmoothSystem& system, std::span<const NodeId> accurate) {
  const Graph& graph = system.graph;
  const expr::NodeSet moving = system.Moving(system.columns);
  expr::NodeSet linear(accurate.begin(), accurate.end());
  const expr::NodeSet given = linear;
  const auto is_linear = [&](NodeId id) { return !moving.contains(id) || linear.contains(id); };
  for (const NodeId id : expr::NodesNeededBy(graph, system.columns)) {
    if (system.IsMovingLeaf(id) || (moving.contains(id) && IsAffineStep(graph, id, moving) &&
                                    std::ranges::all_of(graph.operands(id), is_linear))) {
      linear.insert(id);
    }
  }
  const auto is_sum = [&](NodeId id) {
    const Op op = graph[id].op;
    return (op == Op::kSum || op == Op::kElement) && linear.contains(id) && !given.contains(id);
  };
  std::vector<NodeId> sums = expr::NodesNeededBy(
      graph, system.columns, [&](NodeId id) { return given.contains(id) || is_sum(id); });
  std::erase_if(sums, [&](NodeId id) { return !is_sum(id); });
  return sums;
}

RowKernels WriteRowKernels(Program& program, std::span<const NodeId> accurate, int lanes,
                           Allocator& work) {
  return RowKernelWriter(program, accurate, lanes, work).Write();
}

}  // namespace malkus::codegen
