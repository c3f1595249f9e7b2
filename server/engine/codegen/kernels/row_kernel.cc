#include "server/engine/codegen/kernels/row_kernel.h"

#include <algorithm>

#include "server/engine/codegen/series/series.h"

namespace malkus::codegen {
namespace {

// With rows in the lanes of a vector, each polynomial is code of its own.
constexpr std::size_t kMostPolynomialsAcrossRows = 48;
// So few polynomials leave the CPU waiting, unless two vectors of rows take turns.
constexpr std::size_t kMostPolynomialsForTwoVectors = 8;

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
      const bool is_fixed = graph_[id].op == Op::kInput && !system_.IsMovingLeaf(id);
      const bool is_state = is_given(id) && places.at(id).offset < table.sources.begin;
      if (is_fixed || (is_given(id) && !is_state)) can_wait_ = false;
      if (moving.contains(id) && graph_.size(id) != kScalar) across_rows_ = false;
    }
    across_rows_ =
        across_rows_ && polynomials_.size() <= kMostPolynomialsAcrossRows &&
        std::ranges::all_of(system_.columns, [&](NodeId id) { return graph_.size(id) == kScalar; });
  }

  RowKernels Write() { return across_rows_ ? AcrossRows() : OneRow(); }

 private:
  RowKernels OneRow() {
    const auto setting = [&](Setting which) { return SettingOf(graph_, which); };
    const Expr ticks = Load(graph_, AddressOf(Slot::kFirstRow)) * setting(Setting::kRowSpacing);
    const Expr elapsed = ticks / setting(Setting::kRowScale);
    values_[system_.Elapsed()] = elapsed;
    values_[system_.time] = setting(Setting::kRowBase) +
                            (setting(Setting::kRowStart) + ticks) / setting(Setting::kRowScale);
    const Stage series = EvaluateBlocks(elapsed - Load(graph_, AddressOf(Slot::kStepStart)));
    Stage columns;
    const auto add = [&](NodeId node) {
      program_.row_values.push_back({work_.Allocate(graph_.size(node)), graph_.size(node)});
      columns.push_back({{Buffer::kWork, program_.row_values.back().offset},
                         expr::Substitute(graph_, node, values_)});
    };
    add(system_.time);
    std::ranges::for_each(system_.columns, add);
    return {.rows = {series, columns}};
  }

  RowKernels AcrossRows() {
    const bool is_wide = can_wait_ && polynomials_.size() <= kMostPolynomialsForTwoVectors;
    const int rows = program_.rows_per_call = is_wide ? LongestShortArray(lanes_) : lanes_;
    program_.rows_can_wait = can_wait_;
    // A call may begin at the last row of a batch.
    absl::flat_hash_map<NodeId, Address> arrays;
    const auto new_array = [&](NodeId node) {
      const Address array{Buffer::kWindow, work_.Allocate(kRowsInBatch + kPadding)};
      values_[node] = Load(graph_, array, rows);
      return arrays[node] = array;
    };
    program_.row_elapsed = new_array(system_.Elapsed());
    new_array(system_.time);
    const Expr x =
        Load(graph_, program_.row_elapsed, rows) - Load(graph_, AddressOf(Slot::kStepStart));
    Stage series;
    for (const auto& [node, place, form] : polynomials_) {
      series.push_back({new_array(node), Series(graph_, program_.table, place).Value(x)});
      if (can_wait_) program_.row_states.emplace_back(place.offset, series.back().to);
    }
    Stage columns;
    program_.row_values = {{arrays.at(system_.time).offset, kRowsInBatch}};
    for (const NodeId column : system_.columns) {
      const auto [array, is_new] = arrays.try_emplace(column);
      if (is_new) {
        array->second = {Buffer::kWindow, work_.Allocate(kRowsInBatch)};
        columns.push_back(
            {array->second, graph_.Broadcast(expr::Substitute(graph_, column, values_), rows)});
      }
      program_.row_values.push_back({array->second.offset, kRowsInBatch});
    }
    return {columns.empty() ? KernelSource() : KernelSource{columns}, {series}};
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

  Program& program_;
  SmoothSystem& system_;
  Graph& graph_;
  int lanes_;
  Allocator& work_;
  std::vector<SeriesTable::Entry> polynomials_;
  bool across_rows_ = true;
  bool can_wait_ = true;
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
