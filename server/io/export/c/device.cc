#include "server/io/export/c/device.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "server/base/messages.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/expr/text.h"
#include "server/engine/mpc/optimiser.h"
#include "server/engine/system/reformulate.h"
#include "server/engine/system/values.h"
#include "server/io/export/c/declarations.h"
#include "server/io/export/c/function.h"
#include "server/io/export/c/predictors.h"
#include "server/io/export/c/templates.h"
#include "server/language/flatten/sampling.h"

namespace malkus::exporter {
namespace {

using expr::Cat;
using expr::NodeId;
using expr::Op;

// A member of the inputs, the outputs or the state.
struct DeviceField {
  std::string path;
  int size = expr::kScalar;
  NodeId leaf = expr::kNoNode;   // By which formulas read it.
  NodeId value = expr::kNoNode;  // That a tick gives it.
  NodeId initial = expr::kNoNode;
  std::string name;

  std::string Element() const { return size == expr::kScalar ? name : name + "[i]"; }
};

// A tick as a function: (state, inputs) -> (state, outputs).
struct DeviceTick {
  engine::System system;
  std::vector<DeviceField> inputs;
  std::vector<DeviceField> outputs;
  std::vector<DeviceField> state;
  std::vector<DeviceField> plans;  // Of each predictor. They are rewritten in place.
  bool draws = false;
};

// A held value that no tick reads, as an output, is no part of the state.
DeviceTick TickOf(const Component& component) {
  DeviceTick tick{engine::Reformulated(component.system, component.inputs)};
  engine::System& system = tick.system;
  expr::Graph& graph = system.graph;
  expr::NodeMap after;
  std::vector<NodeId> roots;
  for (int h = 0; const engine::Held& each : system.held) {
    after[graph.Leaf(Op::kHeld, h++, each.size)] = each.next;
    roots.push_back(each.next);
  }
  std::vector<engine::Named> names;
  for (const engine::Named& column : system.columns) {
    roots.push_back(expr::Substitute(graph, column.node, after));
    tick.outputs.push_back({column.name, graph.size(column.node), expr::kNoNode, roots.back()});
  }
  for (const engine::Predictor& each : system.predictors) {
    roots.insert(roots.end(), each.given.begin(), each.given.end());
    const int size = system.held[each.plan].size;
    tick.plans.push_back({"plan", size, graph.Leaf(Op::kHeld, each.plan, size)});
  }
  const std::vector<NodeId> needed = expr::NodesNeededBy(graph, roots);
  const auto is_read = [&](NodeId id) { return std::ranges::binary_search(needed, id); };
  const std::string update = language::PathOfUpdate("");
  for (int h = 0; const engine::Held& each : system.held) {
    const NodeId leaf = graph.Leaf(Op::kHeld, h++, each.size);
    if (std::ranges::count(tick.plans, leaf, &DeviceField::leaf) > 0) continue;
    const bool is_update = each.path.starts_with(update);
    if (!is_read(leaf) && !is_update) names.push_back({each.path, each.next});
    if (!is_read(leaf)) continue;
    tick.state.push_back({each.path.substr(is_update ? update.size() : 0), each.size, leaf,
                          each.next, each.initial});
  }
  system.definitions.insert(system.definitions.begin(), names.begin(), names.end());
  for (const NodeId id : needed) {
    const expr::Node node = graph[id];
    tick.draws |= node.op == Op::kRandom;
    if (node.op == Op::kTime) tick.inputs.push_back({"time", expr::kScalar, id});
    if (node.op == Op::kParameter && std::ranges::binary_search(component.inputs, node.payload))
      tick.inputs.push_back({system.parameters[node.payload].path, node.size, id});
  }
  if (tick.draws) system.parameters[system.seed_parameter + 1].path = "sweep_run";
  if (!tick.draws) system.seed_parameter = -1;
  return tick;
}

class DeviceWriter {
 public:
  DeviceWriter(const v1::Model& model, DeviceTick tick, std::uint64_t seed, bool single_precision)
      : tick_(std::move(tick)),
        symbols_(tick_.system, model.name(), /*is_device=*/true),
        declare_(model, symbols_, seed) {
    if (single_precision) symbols_.real = "float";
    if (tick_.draws) symbols_.features.insert("draws");
    // No local variable may hide these.
    for (const char* name : {"in", "out", "next", "result", "isfinite", "floor", "atan2"})
      symbols_.variable_names.Add(name);
    for (const char* name : {"acos",  "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos",
                             "cosh",  "erf",   "exp",  "expm1", "fabs", "floor", "log",   "log10",
                             "log1p", "pow",   "sin",  "sinh",  "sqrt", "tan",   "tanh"})
      symbols_.variable_names.Add(Cat(name, "f"));
    Name(tick_.inputs, "in->");
    Name(tick_.outputs, "");
    CNames members = Name(tick_.state, "state->");
    if (tick_.plans.empty()) return;
    symbols_.features.insert("predictors");
    for (DeviceField& each : tick_.plans)
      symbols_.leaves[each.leaf] = "state->" + (each.name = members.Add(each.path));
    work_ = members.Add("work");
    unconverged_ = members.Add("unconverged");
    iterations_ = members.Add("iterations");
  }

  v1::ExportModelResponse Run() {
    const std::string start = StartFunction();
    const std::string functions =
        Cat(start, "\n", tick_.plans.empty() ? TickFunction() : TickWithPlans());
    v1::ExportModelResponse response;
    v1::File& header = *response.add_files();
    header.set_name(symbols_.prefix + ".h");
    header.set_content(CDeviceHeader(
        symbols_, {{"title", declare_.Title()},
                   {"constants", Times() + Effort()},
                   {"parameters", declare_.Parameters()},
                   {"inputs", Members(tick_.inputs)},
                   {"outputs", Members(tick_.outputs)},
                   {"state", tick_.plans.empty() ? Members(tick_.state) : MembersWithPlans()}}));
    v1::File& source = *response.add_files();
    source.set_name(symbols_.prefix + ".c");
    source.set_content(CDeviceSource(symbols_, {{"title", declare_.Title()},
                                                {"operations", CPlainOperations(symbols_)},
                                                {"functions", declare_.Data() + functions}}));
    return response;
  }

 private:
  CNames Name(std::vector<DeviceField>& fields, std::string_view owner) {
    CNames names(symbols_.prefix, /*are_members=*/true);
    for (DeviceField& each : fields) {
      each.name = names.Add(each.path);
      if (each.leaf != expr::kNoNode) symbols_.leaves[each.leaf] = Cat(owner, each.name);
    }
    return names;
  }

  std::string Members(const std::vector<DeviceField>& fields) const {
    std::string code;
    for (const DeviceField& each : fields) code += declare_.Member(each.path, each.name, each.size);
    return declare_.OrUnused(std::move(code));
  }

  std::string MembersWithPlans() const {
    std::size_t work = 0;
    for (const engine::Predictor& each : tick_.system.predictors)
      work = std::max(work, mpc::WorkSize(each.sizes));
    std::string code =
        Cat(tick_.state.empty() ? "" : Members(tick_.state), "  long long ", unconverged_,
            ";  // Ticks since the start.\n  int ", iterations_, ";  // Of the last plan.\n");
    for (const DeviceField& each : tick_.plans)
      code += Cat("  ", symbols_.real, " ", each.name, "[", each.size, "];\n");
    return Cat(code, "  ", symbols_.real, " ", work_, "[", work,
               "];  // Used only within a tick.\n");
  }

  std::string Effort() const {
    if (tick_.plans.empty()) return "";
    std::int64_t evaluations = 0;
    for (const engine::Predictor& each : tick_.system.predictors)
      evaluations += mpc::MostEvaluations(each.sizes);
    return Cat(
        "\n// No tick evaluates the predicting model, or its derivatives, more often. The keys\n"
        "// `horizon`, `iterations` and `steps` set this bound.\n#define ",
        symbols_.macro, "_MOST_EVALUATIONS ", evaluations, "\n");
  }

  std::string Times() const {
    const engine::Clock& clock = tick_.system.clocks[0];
    expr::Evaluator times(tick_.system.graph, std::array{clock.period, clock.offset});
    const engine::Values defaults;
    times.Evaluate(defaults.Leaves(tick_.system));
    return Cat("// The time between ticks, and the time from the start to the first.\n#define ",
               symbols_.macro, "_PERIOD ", symbols_.Number(times[clock.period][0]), "\n#define ",
               symbols_.macro, "_OFFSET ", symbols_.Number(times[clock.offset][0]), "\n");
  }

  std::string StartFunction() {
    std::vector<NodeId> roots;
    for (const DeviceField& each : tick_.state) roots.push_back(each.initial);
    CFunction function(symbols_, roots, CFunction::Kind::kDevice);
    for (const DeviceField& each : tick_.state)
      function.Add(Cat("state->", each.Element(), " = ", function.ValueOf(each.initial), ";"),
                   each.size);
    for (const DeviceField& each : tick_.plans)
      function.Add(Cat("state->", each.Element(), " = 0;"), each.size);
    if (!tick_.plans.empty()) {
      function.Add(Cat("state->", unconverged_, " = state->", iterations_, " = 0;"));
    } else if (roots.empty()) {
      function.Add("state->unused = 0;");
    }
    return function.Finish(Cat("void ", symbols_.prefix, "_start"),
                           {symbols_.prefix + "_state* state"});
  }

  // The plans come first, and the tick's formulas read them.
  std::string TickWithPlans() {
    const std::string state = symbols_.prefix + "_state* state";
    const std::string in = Cat("const ", symbols_.prefix, "_inputs* in");
    std::string code = COptimiser(symbols_);
    CFunction function(symbols_, {}, CFunction::Kind::kDevice);
    for (const DeviceField& each : tick_.inputs)
      function.Add(Cat("if (!isfinite(in->", each.Element(), ")) return 1;"), each.size);
    for (std::size_t i = 0; i < tick_.plans.size(); ++i) {
      code += CPredictor(symbols_, i,
                         {CFunction::Kind::kDevice,
                          {state, in},
                          "state->" + tick_.plans[i].name,
                          "state->" + work_,
                          "state->" + iterations_});
      function.Add(Cat(i == 0 ? "int " : "", "outcome = mpc_plan_", i, "(par, state, in);"));
      function.Add("if (outcome == MPC_IS_REFUSED) return 1;");
      function.Add(Cat("state->", unconverged_, " += outcome != MPC_IS_OPTIMAL;"));
    }
    function.Add("return mpc_put_out(par, state, in, out);");
    return Cat(code, TickFunction(), "\n",
               function.Finish(Cat("int ", symbols_.prefix, "_tick"),
                               {state, in, symbols_.prefix + "_outputs* out"}));
  }

  std::string TickFunction() {
    const std::string& prefix = symbols_.prefix;
    std::vector<NodeId> roots;
    for (const auto* fields : {&tick_.outputs, &tick_.state}) {
      for (const DeviceField& each : *fields) roots.push_back(each.value);
    }
    CFunction function(symbols_, roots, CFunction::Kind::kDevice);
    const auto compute = [&](const std::vector<DeviceField>& fields, const std::string& type,
                             const char* name) {
      if (!fields.empty()) function.Add(Cat(type, " ", name, ";"));
      for (const DeviceField& each : fields)
        function.Add(Cat(name, ".", each.Element(), " = ", function.ValueOf(each.value), ";"),
                     each.size);
    };
    const auto check = [&](const std::vector<DeviceField>& fields, const char* owner) {
      for (const DeviceField& each : fields)
        function.Add(Cat("if (!isfinite(", owner, each.Element(), ")) return 1;"), each.size);
    };
    compute(tick_.outputs, prefix + "_outputs", "result");
    std::string own;  // The state without its plans, which are too large to copy.
    for (const DeviceField& each : tick_.state) {
      own += Cat(symbols_.real, " ", each.name,
                 each.size == expr::kScalar ? "" : Cat("[", each.size, "]"), "; ");
    }
    compute(tick_.state, tick_.plans.empty() ? prefix + "_state" : Cat("struct { ", own, "}"),
            "next");
    check(tick_.inputs, "in->");
    check(tick_.outputs, "result.");
    check(tick_.state, "next.");
    function.Add("*out = result;");
    if (!tick_.plans.empty()) {
      for (const DeviceField& each : tick_.state)
        function.Add(Cat("state->", each.Element(), " = next.", each.Element(), ";"), each.size);
    } else if (!tick_.state.empty()) {
      function.Add("*state = next;");
    }
    function.Add("return 0;");
    return function.Finish(
        tick_.plans.empty() ? Cat("int ", prefix, "_tick") : "static int mpc_put_out",
        {prefix + "_state* state", Cat("const ", prefix, "_inputs* in"), prefix + "_outputs* out"});
  }

  DeviceTick tick_;
  CSymbols symbols_;
  CDeclarations declare_;
  std::string work_, unconverged_, iterations_;  // The members that predictors add to the state.
};

}  // namespace

absl::StatusOr<v1::ExportModelResponse> ToDeviceC(const Component& component, std::uint64_t seed,
                                                  bool single_precision) {
  DeviceTick tick = TickOf(component);
  if (single_precision && tick.draws) {
    return absl::InvalidArgumentError(
        "a random draw is made from the bits of doubles, so leave out " +
        base::Mention("single_precision") + ", or feed the noise in through `with`");
  }
  return DeviceWriter(component.model, std::move(tick), seed, single_precision).Run();
}

}  // namespace malkus::exporter
