#include "server/engine/codegen/kernels/program.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/engine/codegen/kernels/defined_columns.h"
#include "server/engine/codegen/kernels/hybrid_kernels.h"
#include "server/engine/codegen/kernels/intervals.h"
#include "server/engine/codegen/kernels/joined_stores.h"
#include "server/engine/codegen/kernels/resolution.h"
#include "server/engine/codegen/kernels/row_kernel.h"
#include "server/engine/codegen/kernels/step_kernels.h"
#include "server/engine/codegen/lanes/lane_code.h"
#include "server/engine/codegen/lanes/whole_run.h"
#include "server/engine/codegen/llvm/compiler.h"
#include "server/engine/codegen/rewrite/packing.h"
#include "server/engine/codegen/rewrite/singular_points.h"
#include "server/engine/codegen/rewrite/symmetry.h"
#include "server/engine/codegen/rewrite/tangent_equations.h"
#include "server/engine/codegen/series/expansion.h"
#include "server/engine/expr/check.h"

namespace malkus::codegen {
namespace {

void AddBlocks(const Layout& layout, SeriesTable::Section& section) {
  for (const Block& block : layout.Blocks()) {
    section.blocks.push_back({section.begin + block.offset, block.size});
  }
}

// Appends a section to the table's rows.
SeriesTable::Section PlaceSeries(const Graph& graph, std::vector<NodeId> nodes,
                                 SeriesTable& table) {
  std::ranges::stable_partition(nodes, [&](NodeId id) { return graph.size(id) == kScalar; });
  SeriesTable::Section section{.begin = table.stride};
  Layout layout;
  for (const NodeId id : nodes) {
    section.entries.push_back({id, {section.begin + layout.Add(graph.size(id)), graph.size(id)}});
  }
  AddBlocks(layout, section);
  table.stride += layout.size();
  return section;
}

// Returns the sources that rows may be computed from. Under CVODE those are only the unknowns,
// since near a point with no series it steps on without the others.
std::vector<NodeId> LayOutTable(Program& program) {
  SmoothSystem& system = program.system;
  SeriesTable& table = program.table;
  const bool taylor = program.variant.taylor_order > 0;
  for (std::size_t i = 0; i < system.states.size(); ++i) {
    table.states.entries.push_back({system.states[i], system.point.variables[i]});
  }
  AddBlocks(system.point.state, table.states);
  table.stride = system.point.state.size();

  table.guards.entries = WatchedSeries(system, taylor);
  std::vector<NodeId> watched;
  for (const SeriesTable::Entry& entry : table.guards.entries) watched.push_back(entry.node);
  if (!taylor && system.has_directions) {  // See CvodeIntegrator::Propose.
    watched.insert(watched.end(), system.rates.begin(), system.rates.end());
  }
  std::vector<NodeId> kept = DelayedSeries(system);
  watched.insert(watched.end(), kept.begin(), kept.end());
  kept.insert(kept.end(), system.residuals.begin(), system.residuals.end());
  std::vector<NodeId> sources = SourcesOf(system, watched);
  std::vector<NodeId> accurate = taylor ? sources : std::vector<NodeId>();
  for (const auto& each : system.unknowns) {
    sources.push_back(each.value);
    accurate.push_back(each.value);
  }
  table.sources = PlaceSeries(system.graph, sources, table);
  table.sums = PlaceSeries(system.graph, SumsForColumns(system, accurate), table);
  table.kept = PlaceSeries(system.graph, kept, table);
  table.order = taylor            ? program.variant.taylor_order
                : sources.empty() ? kCvodeOrder
                                  : kCvodeGuardOrder;
  return accurate;
}

// The rest of the table, once the forms of the rates and guards are settled.
std::vector<SteepOperand> LayOutOperandsAndGuards(Program& program) {
  SmoothSystem& system = program.system;
  SeriesTable& table = program.table;
  std::vector<NodeId> roots = system.rates;
  for (const SeriesTable::Entry& entry : table.guards.entries) roots.push_back(entry.form);
  for (const SeriesTable::Entry& entry : table.kept.entries) roots.push_back(entry.form);
  std::vector<SteepOperand> steep = FindSteepOperands(system, roots);
  std::vector<NodeId> operands;
  for (const SteepOperand& each : steep) operands.push_back(each.operand);
  std::ranges::sort(operands);
  operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
  table.operands = PlaceSeries(system.graph, operands, table);

  table.guards.begin = table.stride;
  AddBlocks(system.point.guards, table.guards);
  for (SeriesTable::Entry& entry : table.guards.entries) {
    const bool is_mix = entry.place.offset >= system.point.guards.size();
    entry.place.offset += table.guards.begin;
    if (is_mix) table.guards.blocks.push_back(entry.place);
  }
  table.stride +=
      program.variant.sliding ? system.point.guard_places() : system.point.guards.size();
  return steep;
}

// Finds cheaper forms of the rates and of all that the kernels compute beside them.
void Optimise(Program& program, std::span<SeriesTable::Entry> probed) {
  SeriesTable& table = program.table;
  std::vector<NodeId*> places;
  for (NodeId& rate : program.system.rates) places.push_back(&rate);
  for (const std::span<SeriesTable::Entry> entries : {probed,
                                                      {table.sources.entries},
                                                      {table.sums.entries},
                                                      {table.kept.entries},
                                                      {table.guards.entries}}) {
    for (SeriesTable::Entry& entry : entries) places.push_back(&entry.form);
  }
  std::vector<NodeId> forms = ShareSymmetricTerms(program.system, NodesAt(places));
  if (program.variant.lanes == nullptr) forms = PackLikeTerms(program.system, forms);
  Assign(places, forms);
}

// `source_of` gives the source of a kernel, which is empty if the program has none.
absl::Status CompileRoutine(Program& program, const lanes::Start& start,
                            std::vector<NodeId> accurate,
                            absl::FunctionRef<KernelSource(Kernel Kernels::*)> source_of,
                            const Target& target) {
  const lanes::Setup& setup = *program.variant.lanes;
  const lanes::Step step{source_of(&Kernels::expand),
                         source_of(&Kernels::measure),
                         source_of(&Kernels::screen),
                         source_of(&Kernels::survey),
                         source_of(&Kernels::bound),
                         source_of(&Kernels::advance),
                         source_of(&Kernels::probe),
                         source_of(&Kernels::check),
                         program.margins,
                         program.starts,
                         program.reaches,
                         program.tangents,
                         kUnbounded,
                         std::move(accurate),
                         ColumnsAreDefined(program)};
  lanes::WholeRun run = lanes::WriteWholeRun(program.system, program.table, step, start, setup);
  absl::StatusOr<ObjectCode> object = CompileToObject(run.routine, target);
  if (!object.ok()) return object.status();
  auto linked = MachineCode::Link(*std::move(object), 1);
  if (!linked.ok()) return linked.status();
  program.code = *std::move(linked);
  program.lanes = std::make_shared<const lanes::LaneCode>(
      lanes::LaneCode{run.routine.sizes, std::move(run.uniforms), program.code->lane_kernel()});
  return absl::OkStatus();
}

}  // namespace

std::string Variant::Key() const {
  const std::string in_lanes =
      lanes == nullptr
          ? ""
          : absl::StrCat("l", lanes->given_rows, lanes->last_row_only ? "z" : "n",
                         absl::StrJoin(lanes->varied, ","), "(", lanes->reducer->Key(), ")");
  return absl::StrCat(taylor_order, sliding ? "s" : "f", relative ? "r" : "", in_lanes, "h",
                      history_order, ";");
}

std::size_t Program::bytes() const {
  constexpr std::size_t kBytesPerNode = 64;  // With its operands, and its share of the index.
  constexpr std::size_t kBytesPerLibrary = 16 << 10;  // Pages that are mapped but not filled.
  constexpr std::size_t kBytesPerUnknown = 128;
  return kBytesPerLibrary + kBytesPerUnknown * algebraic.unknowns.size() +
         sizeof(std::int64_t) * algebraic.jacobian.rows.size() + code->bytes() +
         kBytesPerNode * system.graph.node_count() +
         sizeof(std::int64_t) * (jacobian.rows.size() + 2 * jacobian.column_starts.size());
}

absl::StatusOr<std::shared_ptr<const Program>> Compile(const Structure& structure, Variant variant,
                                                       const Target& target) {
  // The check reads the last four terms, and a separated array keeps its bases in the first rows.
  MALKUS_CHECK(variant.taylor_order == 0 || variant.taylor_order >= 4);
  auto program = std::make_shared<Program>();
  program->variant = variant;
  const bool in_lanes = variant.lanes != nullptr;
  program->system = Smooth(structure, variant.sliding, variant.relative, variant.history_order,
                           in_lanes ? TimedConditions::kGuarded : TimedConditions::kQueued);
  const lanes::Start start =
      in_lanes ? lanes::TakeStart(structure, program->system) : lanes::Start();
  const bool taylor = variant.taylor_order > 0;
  if (!taylor) RegulariseRoots(program->system, structure.tangents.count() > 0);
  std::optional<expr::Tangent> tangent;
  if (structure.tangents.count() > 0)
    tangent.emplace(WriteTangentEquations(structure.tangents, program->system));
  const std::vector<NodeId> accurate = LayOutTable(*program);
  std::vector<SeriesTable::Entry> probed = WatchedSeries(program->system, /*taylor=*/false);
  if (taylor) Optimise(*program, probed);
  const std::vector<SteepOperand> steep = LayOutOperandsAndGuards(*program);
  Allocator work;
  work.Allocate(static_cast<int>(Slot::kCount));
  ExpansionSource expansion = Expand(program->system, taylor ? -1 : kCvodeOrder,
                                     /*may_loop=*/!in_lanes, program->table, work);

  std::vector<Kernel Kernels::*> names;
  std::vector<KernelSource> sources;
  const auto add = [&](Kernel Kernels::* name, KernelSource source) {
    names.push_back(name);
    sources.push_back(std::move(source));
  };
  const StepKernels step(*program, work);
  add(&Kernels::expand, {std::move(expansion.first)});
  if (program->table.looped) add(&Kernels::next_order, {std::move(expansion.next_order)});
  add(&Kernels::measure, step.Measure());
  if (!program->system.switches.empty()) add(&Kernels::screen, step.Screen());
  if (!steep.empty()) {
    add(&Kernels::survey, Survey(*program, steep));
    add(&Kernels::bound, Bound(*program, steep, [&](Block block, Expr size) {
      return step.Tolerance(block, size);
    }));
  }
  add(&Kernels::advance, step.Advance());
  add(&Kernels::probe, step.Probe(probed));
  add(&Kernels::check, step.Check());
  if (in_lanes) {
    const auto source_of = [&](Kernel Kernels::* name) {
      const auto found = std::ranges::find(names, name);
      return found == names.end() ? KernelSource() : sources[found - names.begin()];
    };
    const absl::Status status = CompileRoutine(*program, start, accurate, source_of, target);
    return status.ok() ? absl::StatusOr<std::shared_ptr<const Program>>(program) : status;
  }
  if (!program->system.unknowns.empty()) {
    auto [residuals, product] = WriteResidualKernels(*program, work);
    add(&Kernels::residuals, std::move(residuals));
    add(&Kernels::residual_product, std::move(product));
  }
  if (!program->system.next_held.empty()) add(&Kernels::tick, WriteTickKernel(*program, work));
  if (!program->system.delays.empty()) add(&Kernels::signals, WriteSignalKernel(*program));
  if (tangent)
    add(&Kernels::motion, WriteMotionKernel(structure.tangents, *tangent, *program, work));
  RowKernels row_kernels = WriteRowKernels(*program, accurate, target.lanes, work);
  if (!row_kernels.rows.empty()) add(&Kernels::rows, std::move(row_kernels.rows));
  if (!row_kernels.series.empty()) add(&Kernels::row_series, std::move(row_kernels.series));
  if (!taylor) {
    program->jacobian = PlanJacobian(program->system);
    add(&Kernels::rates, step.Rates());
    add(&Kernels::jacobian_product, step.JacobianProduct());
    add(&Kernels::floors, step.Floors());
  }

  std::ranges::move(WritePredictorKernels(*program, work), std::back_inserter(sources));

  JoinScalarStores(program->system.graph, sources);
  auto code = MachineCode::Compile(program->system.graph, sources, work, target);
  if (!code.ok()) return code.status();
  program->code = *std::move(code);
  program->work_size = work.size();
  for (std::size_t i = 0; i < names.size(); ++i) {
    program->kernels.*names[i] = program->code->kernel(i);
  }
  for (std::size_t next = names.size(); PredictorCode & each : program->predictors) {
    each.read = program->code->kernel(next++);
    for (Kernel& function : each.functions) function = program->code->kernel(next++);
  }
  return program;
}

}  // namespace malkus::codegen
