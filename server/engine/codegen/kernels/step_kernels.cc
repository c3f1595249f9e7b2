#include "server/engine/codegen/kernels/step_kernels.h"

#include <algorithm>
#include <iterator>

#include "server/engine/codegen/kernels/hybrid_kernels.h"
#include "server/engine/codegen/rewrite/propagation.h"
#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/expr/differentiate.h"

namespace malkus::codegen {
namespace {

using PerGuard = PointLayout::PerGuard;

// The step size aims at an error near one tolerance. The check is there for series that misled it,
// and leaves room for the roughness of both estimates.
constexpr double kStateSlack = 8;
// A source also carries the errors of the states that it is a function of.
constexpr double kSourceSlack = 1000;
// Terms below this share of a value, and of its tolerance, may grow as they like. Near a removable
// singularity, as of sin(x)/x, rounding errors do.
constexpr double kRounding = 1e-14;
constexpr double kNegligible = 1e-6;

// A value that lies in the guard's region.
Expr Inside(Graph& graph, const Switch& each) {
  const Expr mode{&graph, each.mode};
  if (each.kind == Switch::Kind::kInterval) {
    return Call(Op::kGather, Expr{&graph, each.breakpoints}, -1.0 + mode);
  }
  const bool has_one_region =
      each.kind == Switch::Kind::kLeader || each.kind == Switch::Kind::kRoot;
  return has_one_region ? mode.Literal(1) : mode;
}

Expr InForceOrAtRest(Graph& graph, const Switch& each, NodeId value) {
  return Select({&graph, each.active}, {&graph, value}, Inside(graph, each));
}

Expr MixOrAtRest(SmoothSystem& system, const Switch& each) {
  const Expr sliding =
      Load(system.graph, system.point.Of(PerGuard::kSliding) + each.offset, each.size);
  return Select(sliding, {&system.graph, each.mix}, sliding.Literal(0.5));
}

}  // namespace

std::vector<SeriesTable::Entry> WatchedSeries(SmoothSystem& system, bool taylor) {
  std::vector<SeriesTable::Entry> entries;
  for (const Switch& each : system.switches) {
    const NodeId watched = taylor && each.kind == Switch::Kind::kRoot ? each.root : each.guard;
    entries.push_back({InForceOrAtRest(system.graph, each, watched), {each.offset, each.size}});
    if (each.mix == kNoNode) continue;
    entries.push_back(
        {MixOrAtRest(system, each), {system.point.guards.size() + each.offset, each.size}});
  }
  return entries;
}

// A choice is a source as a whole, so that the branch not taken does not limit the step.
std::vector<NodeId> SourcesOf(const SmoothSystem& system, std::span<const NodeId> roots) {
  const Graph& graph = system.graph;
  const expr::NodeSet moving = system.Moving(roots);
  const expr::NodeSet nonlinear = expr::Dependents(graph, roots, [&](NodeId id) {
    return moving.contains(id) && IsNonLinear(graph, id, moving);
  });
  const auto is_source = [&](NodeId id) {
    return nonlinear.contains(id) &&
           (graph[id].op == Op::kSelect || !IsAffineStep(graph, id, moving));
  };
  std::vector<NodeId> sources = expr::NodesNeededBy(graph, roots, is_source);
  std::erase_if(sources, [&](NodeId id) { return !is_source(id); });
  return sources;
}

StepKernels::StepKernels(Program& program, Allocator& work)
    : program_(program),
      graph_(program.system.graph),
      table_(program.table),
      point_(program.system.point),
      taylor_(program.variant.taylor_order > 0),
      relative_(program.variant.relative),
      h_(Load(graph_, AddressOf(Slot::kStep))) {
  const auto allocate = [&](std::int64_t size) {
    return Address{Buffer::kWork, work.Allocate(std::max<std::int64_t>(size, 1))};
  };
  program.margins = allocate(point_.guard_places());
  program.rates = allocate(point_.state.size());
  program.direction =
      allocate(taylor_ && program.system.unknowns.empty() ? 0 : point_.state.size());
  program.product = allocate(taylor_ ? 0 : point_.state.size());
  slopes_ = allocate(taylor_ ? point_.state.size() : 0);
  divergence_ = allocate(1);
  for (Address* each : {&probed_sources_, &source_noise_}) {
    *each = allocate(table_.sums.begin - table_.sources.begin) + -table_.sources.begin;
  }
  for (Address* each : {&program.starts, &program.reaches, &program.tangents}) {
    *each = allocate(table_.guards.begin - table_.operands.begin);
  }
  program.noise = allocate(relative_ ? point_.state.size() : 0);
}

Series StepKernels::SeriesOf(Block block) const { return {graph_, table_, block}; }

// As of the last step's end.
Expr StepKernels::Floor(Block block) const {
  const Expr atol = SettingOf(graph_, Setting::kAtol);
  if (block.offset >= table_.sources.begin) {
    return atol + Load(graph_, source_noise_ + block.offset, block.size);
  }
  return relative_ ? Load(graph_, point_.Floors() + block.offset, block.size) : atol;
}

Expr StepKernels::Tolerance(Block block, Expr size) const {
  return FusedAdd(Floor(block), Rtol() * size);
}

KernelSource StepKernels::Measure() const {
  std::vector<Block> blocks = table_.sources.blocks;
  if (taylor_)
    blocks.insert(blocks.end(), table_.states.blocks.begin(), table_.states.blocks.end());
  const auto norm = [&](int k) {
    std::vector<Expr> terms;
    for (const Block& block : blocks) {
      const Series series = SeriesOf(block);
      Expr size = Abs(series.Coefficient(0));
      if (relative_) {
        const Expr x = kShareOfStepForSize * h_;
        size = FusedAdd(size, x * (Abs(series.Coefficient(1)) + series.Bend(x)));
      }
      terms.push_back(series.Norm(k, 1.0 / Tolerance(block, size)));
    }
    return Fold(Op::kMax, terms, h_.Literal(0));
  };
  const auto radius = [&](int k) { return Call(Op::kRoughRoot, norm(k), h_.Literal(k)); };
  const Expr both = norm(table_.order - 1) + norm(table_.order);
  const Expr least = Min(radius(table_.order - 1), radius(table_.order));
  Stage stage = {{AddressOf(Slot::kRadius), least + (both - both)}};  // NaN if a norm is infinite.
  if (taylor_) std::ranges::copy(Peaks(table_.At(0, 0)), std::back_inserter(stage));
  return {stage};
}

Stage StepKernels::Peaks(Address state) const {
  if (!relative_ && !program_.system.has_directions) return {};
  Stage stage;
  for (const Block& block : table_.states.blocks) {
    const Address place = point_.Peaks() + block.offset;
    const Expr peak = Load(graph_, place, block.size);
    const Expr size = Abs(Load(graph_, state + block.offset, block.size));
    stage.push_back({place, Select(Call(Op::kLess, peak, size), kHeadroom * size, peak)});
  }
  return stage;
}

// On [0, h] a guard lies within f_0 + t (f_1 ± bend), where bend = Σ_{k>1} |f_k| h^(k-1). So a
// guard that is leaving the border that it has just crossed is cleared too.
KernelSource StepKernels::Screen() const {
  const Expr zero = h_.Literal(0);
  Stage stage;
  std::vector<Expr> margins;
  for (const Block& block : table_.guards.blocks) {
    const Series series = SeriesOf(block);
    const Expr bend = series.Bend(h_);
    const std::int64_t place = block.offset - table_.guards.begin;
    const auto bound = [&](PerGuard which) {
      return Load(graph_, point_.Of(which) + place, block.size);
    };
    const Expr value = series.Coefficient(0);
    const Expr slope = series.Coefficient(1);
    margins.push_back(
        Min(FusedAdd(value - bound(PerGuard::kLower), h_ * Min(zero, slope - bend)),
            FusedAdd(bound(PerGuard::kUpper) - value, -(h_ * Max(zero, slope + bend)))));
    stage.push_back({program_.margins + place, margins.back()});
  }
  stage.push_back({AddressOf(Slot::kLeastMargin), Fold(Op::kMin, margins, h_.Literal(1))});
  return {stage};
}

KernelSource StepKernels::Advance() const {
  Stage stage;
  std::vector<Expr> divergences;
  for (const Block& block : table_.states.blocks) {
    stage.push_back(
        {{Buffer::kPoint, PointLayout::kState + block.offset}, SeriesOf(block).Value(h_)});
    if (!IsReadOnce(block)) continue;
    stage.push_back({slopes_ + block.offset, SeriesOf(block).Slope(h_)});
    divergences.push_back(Divergence(block, Floor(block)));
  }
  for (const auto& [node, place, form] : table_.sources.entries) {
    if (program_.system.IsMovingLeaf(node))
      stage.push_back({AddressOf(graph_[node]), SeriesOf(place).Value(h_)});
  }
  if (!divergences.empty()) stage.push_back({divergence_, Fold(Op::kMax, divergences, h_)});
  return {stage};
}

// Such series do not fit the CPU's first cache, so Advance() takes from them what Check() needs.
bool StepKernels::IsReadOnce(Block block) const {
  return taylor_ && block.size >= kLongArray && table_.SeparatedAt(block.offset) == nullptr;
}

Stage StepKernels::InStateLayout(Address to, std::span<const NodeId> values) const {
  Stage stage;
  for (std::size_t i = 0; i < values.size(); ++i) {
    stage.push_back({to + point_.variables[i].offset, values[i]});
  }
  return stage;
}

KernelSource StepKernels::Probe(std::span<const SeriesTable::Entry> guards) const {
  Stage stage = taylor_ ? InStateLayout(program_.rates, program_.system.rates) : Stage();
  PointErrors noise(program_.system);
  for (std::size_t i = 0; taylor_ && relative_ && i < point_.variables.size(); ++i) {
    stage.push_back({program_.noise + point_.variables[i].offset,
                     noise.ErrorOf({&graph_, program_.system.rates[i]})});
  }
  for (const auto& [node, place, form] : table_.sources.entries) {
    stage.push_back({probed_sources_ + place.offset, form});
    stage.push_back({source_noise_ + place.offset, noise.ErrorOf({&graph_, form})});
  }
  // An unknown's noise tells the size of the terms that determine it.
  expr::NodeMap magnitudes;
  for (const auto& [value, rounding] : program_.system.unknowns)
    magnitudes[value] = FusedAdd(Abs(Expr{&graph_, value}), 1 / kNoise * Expr{&graph_, rounding});
  for (const auto& [node, place, form] : guards) {
    const Expr value{&graph_, form};
    const bool is_mix = place.offset >= point_.guards.size();
    const Expr magnitude = is_mix ? value.Literal(1) : Magnitude(value, magnitudes);
    stage.push_back({point_.Of(PerGuard::kValue) + place.offset, value});
    stage.push_back(
        {point_.Of(PerGuard::kMagnitude) + place.offset, Broadcast(magnitude, place.size)});
  }
  return {stage};
}

// Above 1 if a series' last terms at h are over half of those before, and more than rounding. The
// step is then near its radius of convergence, however small the terms: s' = -s/(K + s), with a
// tiny K, would run straight through zero.
Expr StepKernels::Divergence(Block block, Expr floor) const {
  const int order = table_.order;
  const Series series = SeriesOf(block);
  const Expr power = WholePower(h_, order - 3);
  const Expr rounding = FusedAdd((relative_ ? 1 : kNegligible) * floor,
                                 (kRounding + kNegligible * Rtol()) * Abs(series.Coefficient(0)));
  return series.PairSize(order, h_, 2.0 * power * (h_ * h_)) /
         FusedAdd(rounding, series.PairSize(order - 2, h_, power));
}

// A series can look finished when it is not, as that of t**20 does at t = 0. The polynomial's slope
// then differs from the rate at its end. If the first term left out is c t^(P+1), the error is that
// difference times h/(P + 1).
KernelSource StepKernels::Check() const {
  Stage stage;
  std::vector<Expr> errors;
  const auto add = [&](Block block, Expr floor, Expr end, Expr difference) {
    const Expr size = Max(Abs(SeriesOf(block).Coefficient(0)), Abs(end));
    const Expr tolerance = FusedAdd(floor, Rtol() * size);
    const bool known = block.offset < table_.sources.begin && IsReadOnce(block);
    const Expr divergence = known ? Load(graph_, divergence_) : Divergence(block, floor);
    const Expr error = Abs(difference) / tolerance + (end - end);  // NaN if `end` is infinite.
    errors.push_back(Max(error, divergence));
  };
  const Expr per_slope = 1 / (kStateSlack * (table_.order + 1)) * h_;
  for (const Block& block : taylor_ ? table_.states.blocks : std::vector<Block>()) {
    const Expr rate = Load(graph_, program_.rates + block.offset, block.size);
    const Expr slope = IsReadOnce(block) ? Load(graph_, slopes_ + block.offset, block.size)
                                         : SeriesOf(block).Slope(h_);
    Expr floor = Floor(block);
    if (relative_) {
      floor = FusedAdd(LeastFloor(program_.system, block, SeriesOf(block).Coefficient(0)),
                       h_ * Load(graph_, program_.noise + block.offset, block.size));
      stage.push_back({point_.Floors() + block.offset, floor});
    }
    add(block, floor,
        Load(graph_, {Buffer::kPoint, PointLayout::kState + block.offset}, block.size),
        (slope - rate) * per_slope);
  }
  for (const Block& block : table_.sources.blocks) {
    const Expr value = Load(graph_, probed_sources_ + block.offset, block.size);
    add(block, Floor(block), value, 1 / kSourceSlack * (SeriesOf(block).Value(h_) - value));
  }
  stage.push_back({AddressOf(Slot::kError), Fold(Op::kMax, errors, h_.Literal(0))});
  return {stage};
}

KernelSource StepKernels::Floors() const {
  const Stage peaks = Peaks({Buffer::kPoint, PointLayout::kState});
  if (!relative_) return {peaks};
  SmoothSystem& system = program_.system;
  PointErrors errors(system);
  std::vector<NodeId> noise;
  for (const NodeId rate : system.rates) noise.push_back(errors.ErrorOf({&graph_, rate}));
  Stage stage = InStateLayout(program_.noise, noise);
  for (const Block& block : table_.states.blocks) {
    const Expr now = Load(graph_, {Buffer::kPoint, PointLayout::kState + block.offset}, block.size);
    stage.push_back({point_.Floors() + block.offset, LeastFloor(system, block, now)});
  }
  return {peaks, stage};
}

KernelSource StepKernels::Rates() const {
  return {InStateLayout(program_.rates, program_.system.rates)};
}

KernelSource StepKernels::JacobianProduct() const {
  const SmoothSystem& system = program_.system;
  expr::NodeMap direction = DirectionOf(program_);
  for (const NodeId held : program_.jacobian.held) {
    direction[held] = Broadcast(h_.Literal(0), graph_.size(held));
  }
  return {InStateLayout(program_.product, expr::Differentiate(graph_, system.rates, direction))};
}

}  // namespace malkus::codegen
