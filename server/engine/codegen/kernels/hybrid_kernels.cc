#include "server/engine/codegen/kernels/hybrid_kernels.h"

#include <algorithm>

#include "server/engine/codegen/kernels/intervals.h"
#include "server/engine/codegen/rewrite/propagation.h"
#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/evaluate.h"

namespace malkus::codegen {
namespace {

absl::flat_hash_map<NodeId, std::int64_t> OffsetsIn(const SeriesTable::Section& section) {
  absl::flat_hash_map<NodeId, std::int64_t> offsets;
  for (const auto& [node, place, form] : section.entries) offsets[node] = place.offset;
  return offsets;
}

// Linear residuals have a product that reads no unknown, and constant ones read nothing that
// varies.
void ClassifyResiduals(Program& program) {
  SmoothSystem& system = program.system;
  Graph& graph = system.graph;
  expr::NodeMap direction = DirectionOf(program);
  for (const NodeId state : system.states) direction.erase(state);
  AlgebraicPlaces& places = program.algebraic;
  places.is_linear = places.is_constant = true;
  for (const NodeId id :
       expr::NodesNeededBy(graph, expr::Differentiate(graph, system.residuals, direction))) {
    if (graph[id].op != Op::kInput || AddressOf(graph[id]).buffer != Buffer::kPoint) continue;
    places.is_constant = false;
    places.is_linear = places.is_linear && !direction.contains(id);
  }
}

}  // namespace

std::vector<NodeId> DelayedSeries(const SmoothSystem& system) {
  std::vector<NodeId> nodes;
  for (std::size_t i = 0; const SmoothSystem::Delay& each : system.delays) {
    if (system.point.delays[i++].coefficients.size() > 1) nodes.push_back(each.signal);
    if (each.lag != kNoNode && !system.Moving({&each.lag, 1}).empty()) nodes.push_back(each.lag);
  }
  return nodes;
}

expr::NodeMap DirectionOf(Program& program) {
  SmoothSystem& system = program.system;
  expr::NodeMap direction;
  for (std::size_t i = 0; const auto [offset, size] : system.point.variables)
    direction[system.states[i++]] = Load(system.graph, program.direction + offset, size);
  for (std::size_t i = 0; const auto& [value, noise] : system.unknowns)
    direction[value] =
        Load(system.graph, program.unknown_directions[i++], system.graph.size(value));
  return direction;
}

std::pair<KernelSource, KernelSource> WriteResidualKernels(Program& program, Allocator& work) {
  SmoothSystem& system = program.system;
  Graph& graph = system.graph;
  AlgebraicPlaces& places = program.algebraic;
  const auto allocate = [&](int size) { return Address{Buffer::kWork, work.Allocate(size)}; };
  const auto sources = OffsetsIn(program.table.sources);
  for (const auto& [value, noise] : system.unknowns) {
    const Address direction = program.unknown_directions.emplace_back(allocate(graph.size(value)));
    for (int i = 0; i < expr::ElementCount(graph.size(value)); ++i) {
      places.unknowns.push_back({AddressOf(graph[value]).offset + i,
                                 AddressOf(graph[noise]).offset + i, sources.at(value) + i,
                                 direction.offset + i});
    }
  }
  places.direction_of_time = allocate(kScalar);
  expr::NodeMap direction = DirectionOf(program);
  direction[system.Elapsed()] = Load(graph, places.direction_of_time);
  const std::vector<NodeId> slopes = expr::Differentiate(graph, system.residuals, direction);
  const auto kept = OffsetsIn(program.table.kept);
  PointErrors errors(system, PointErrors::Unknowns::kExact);
  Stage values, products;
  for (std::size_t j = 0; const NodeId residual : system.residuals) {
    const int size = graph.size(residual);
    const Address value = allocate(size), noise = allocate(size), product = allocate(size);
    values.push_back({value, residual});
    values.push_back({noise, errors.ErrorOf({&graph, residual})});
    products.push_back({product, slopes[j++]});
    for (int i = 0; i < expr::ElementCount(size); ++i) {
      places.residuals.push_back(
          {value.offset + i, noise.offset + i, product.offset + i, kept.at(residual) + i});
    }
  }
  places.jacobian = PlanJacobianOfResiduals(system);
  ClassifyResiduals(program);
  return {{values}, {products}};
}

KernelSource WriteTickKernel(Program& program, Allocator& work) {
  Stage stage;
  for (const NodeId next : program.system.next_held) {
    program.next_held.push_back({Buffer::kWork, work.Allocate(program.system.graph.size(next))});
    stage.push_back({program.next_held.back(), next});
  }
  return {stage};
}

std::vector<KernelSource> WritePredictorKernels(Program& program, Allocator& work) {
  std::vector<KernelSource> sources;
  const auto add = [&](Address first, std::span<const NodeId> nodes) {
    Stage& stage = sources.emplace_back().emplace_back();
    for (const NodeId node : nodes) stage.push_back({first + std::ssize(stage), node});
  };
  for (const engine::Predictor& each : program.system.predictors) {
    const auto& longest = std::ranges::max(each.functions, {}, &std::vector<NodeId>::size);
    PredictorCode& code = program.predictors.emplace_back();
    code.arguments.offset = work.Allocate(each.first_given + std::ssize(each.given));
    code.results.offset = work.Allocate(std::ssize(longest));
    add({Buffer::kWindow, each.first_given}, each.given);
    for (const std::vector<NodeId>& function : each.functions) add(code.results, function);
  }
  return sources;
}

KernelSource WriteSignalKernel(Program& program) {
  SmoothSystem& system = program.system;
  Graph& graph = system.graph;
  const auto kept = OffsetsIn(program.table.kept);
  Intervals ranges(graph);
  const Expr huge = system.Elapsed().Literal(kUnbounded);
  expr::NodeMap magnitudes;
  Stage stage;
  for (std::size_t i = 0; const SmoothSystem::Delay& each : system.delays) {
    const PointLayout::Delay& at = system.point.delays[i++];
    const auto store = [&](std::int64_t offset, NodeId node) {
      stage.push_back({{Buffer::kPoint, offset}, graph.Broadcast(node, at.size)});
    };
    store(at.value, each.value);
    store(at.signal, each.signal);
    store(at.magnitude, Magnitude({&graph, each.signal}, magnitudes));
    DelayPlaces& places = program.delays.emplace_back();
    if (each.lag == kNoNode) continue;
    store(at.lag, each.lag);
    if (at.coefficients.size() > 1) places.signal = kept.at(each.signal);
    if (!system.Moving({&each.lag, 1}).empty()) places.lag = kept.at(each.lag);
    for (const NodeId id : expr::NodesNeededBy(graph, {&each.lag_as_written, 1})) {
      if (graph[id].op == Op::kInput)
        ranges.Set(id, {Broadcast(-huge, graph.size(id)), Broadcast(huge, graph.size(id))});
    }
    const NodeId longest = ranges.Of(each.lag_as_written).high;
    places.longest_lag = graph.Broadcast(graph[longest].varies ? huge.id : longest, at.size);
  }
  return {stage};
}

}  // namespace malkus::codegen
