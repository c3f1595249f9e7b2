#include "server/io/export/c/equations.h"

#include <vector>

#include "server/engine/expr/text.h"
#include "server/io/export/c/function.h"
#include "server/io/export/c/predictors.h"

namespace malkus::exporter {
namespace {

using expr::Cat;
using expr::kNoNode;
using expr::NodeId;
using Kind = CFunction::Kind;

void StoreVariables(CFunction& function, const CSymbols& symbols, std::string_view array,
                    NodeId engine::Variable::* node) {
  for (std::size_t i = 0; const engine::Variable& variable : symbols.system.variables)
    function.Store(array, symbols.variable_offsets[i++], variable.size,
                   function.ValueOf(variable.*node));
}

// Calls visit(event, the number of its first element, its size) for each.
void ForEachEvent(const engine::System& system, const auto& visit) {
  for (std::int64_t first = 0; const engine::Event& event : system.events) {
    const int size = TriggerSize(system, event);
    visit(event, Cat(first), size);
    first += expr::ElementCount(size);
  }
}

std::string InitialState(CSymbols& symbols) {
  CFunction function(symbols, OfEachVariable(symbols.system, &engine::Variable::initial),
                     Kind::kPlain);
  StoreVariables(function, symbols, "state", &engine::Variable::initial);
  return function.Finish(Cat("void ", symbols.prefix, "_initial_state"), {"double* state"});
}

std::string Dynamics(CSymbols& symbols) {
  CFunction function(symbols, RatesAndConditions(symbols.system), Kind::kSwitched);
  StoreVariables(function, symbols, "rate", &engine::Variable::rate);
  if (!symbols.system.events.empty()) function.Add("if (when == NULL) return;");
  ForEachEvent(symbols.system, [&](const engine::Event& event, const std::string& first, int size) {
    function.Store("when", first, size, event.when == kNoNode ? "0" : function.TruthOf(event.when));
  });
  return "// The rates, and the events' conditions. With switches, each jump or kink keeps to its "
         "mode.\n" +
         function.Finish("static void dynamics",
                         {"double t", "const double* state", symbols.prefix + "_switch* sw",
                          "double* rate", "double* when"});
}

std::string Bounds(CSymbols& symbols) {
  const engine::System& system = symbols.system;
  CFunction function(symbols, RatesAndConditions(system), Kind::kRanges);
  for (std::size_t i = 0; const engine::Variable& variable : system.variables)
    function.Store("rate", symbols.variable_offsets[i++], variable.size,
                   function.RangeOf(variable.rate));
  for (const engine::Event& event : system.events) {
    if (event.when != kNoNode)
      function.Add(Cat("(void)", function.TruthOf(event.when), ";"), TriggerSize(system, event));
  }
  return "// The same on ranges of the time and the state. It bounds the rates and the guards.\n" +
         function.Finish("static void bounds",
                         {"range t", "const range* state", symbols.prefix + "_switch* sw",
                          "range* rate", "double* blur"});
}

std::string Outputs(CSymbols& symbols, std::span<const std::string> offsets) {
  std::vector<NodeId> roots;
  for (const engine::Named& column : symbols.system.columns) roots.push_back(column.node);
  const bool may_slide = symbols.switch_count > 0;
  CFunction function(symbols, roots, may_slide ? Kind::kSwitched : Kind::kPlain);
  for (std::size_t i = 0; i < roots.size(); ++i)
    function.Store("output", offsets[i], symbols.system.graph.size(roots[i]),
                   function.ValueOf(roots[i]));
  if (may_slide) {
    return function.Finish(
        "static void outputs",
        {"double t", "const double* state", symbols.prefix + "_switch* sw", "double* output"});
  }
  return function.Finish(Cat("void ", symbols.prefix, "_outputs"),
                         {"double t", "const double* state", "double* output"});
}

std::string EventPeriods(CSymbols& symbols) {
  std::vector<NodeId> roots;
  for (const engine::Event& event : symbols.system.events) roots.push_back(event.every);
  CFunction function(symbols, roots, Kind::kPlain);
  ForEachEvent(symbols.system, [&](const engine::Event& event, const std::string& first, int size) {
    function.Store("period", first, size,
                   event.every == kNoNode ? "HUGE_VAL" : function.ValueOf(event.every));
  });
  return function.Finish("static void event_periods", {"double* period"});
}

std::string OpenEvents(CSymbols& symbols) {
  std::string code;
  ForEachEvent(symbols.system, [&](const engine::Event& event, const std::string& first, int size) {
    if (event.at_start)
      code +=
          Cat("  memset(held + ", first, ", 0, ", expr::ElementCount(size), " * sizeof *held);\n");
  });
  if (code.empty()) return code;
  symbols.features.insert("at_start");
  return Cat(
      "\n// These conditions count as false before the start.\nstatic void open_events(unsigned "
      "char* "
      "held) {\n",
      code, "}\n");
}

std::string ApplyEvents(CSymbols& symbols) {
  const engine::System& system = symbols.system;
  std::vector<NodeId> roots;
  for (const engine::Event& event : system.events) {
    for (const engine::Assignment& assignment : event.set) roots.push_back(assignment.value);
  }
  CFunction function(symbols, roots, Kind::kPlain);
  function.Add("int stops = 0;");
  ForEachEvent(system, [&](const engine::Event& event, const std::string& first, int size) {
    const std::string due = Cat("due[", CIndex(first, size), "]");
    for (const auto& [variable, value] : event.set) {
      symbols.operations.insert("assign");
      function.Add(Cat("if (", due, ") assign(sim, ",
                       CIndex(symbols.variable_offsets[variable], system.variables[variable].size),
                       ", ", function.ValueOf(value), ");"),
                   system.graph.size(value));
    }
    if (event.stop) function.Add(Cat("stops |= ", due, ";"), size);
  });
  function.Add("return stops;");
  return "// Applies the events that are due, and says whether one stops the run.\n" +
         function.Finish("static int apply_events",
                         {"double t", "const double* state", "const unsigned char* due",
                          symbols.prefix + "_simulation* sim"});
}

// Events and ticks compute their values without switches, so they cannot see a mix of two sides.
std::string SampledJumps(CSymbols& symbols, const CExtras& extras) {
  using expr::Op;
  const expr::Graph& graph = symbols.system.graph;
  std::vector<NodeId> roots = extras.next_held;
  for (const engine::Predictor& each : symbols.system.predictors)
    roots.insert(roots.end(), each.given.begin(), each.given.end());
  for (const engine::Event& event : symbols.system.events) {
    for (const engine::Assignment& assignment : event.set) roots.push_back(assignment.value);
  }
  std::string code;
  for (const NodeId id : expr::NodesNeededBy(graph, roots)) {
    const Op op = graph[id].op;
    const bool jumps = expr::IsCondition(op) || op == Op::kSign || op == Op::kFloor ||
                       op == Op::kMod ||
                       (op == Op::kTable && graph.tables()[graph[id].payload].hold);
    const std::int64_t first = jumps ? symbols.FirstSwitch(id, /*of_truth=*/false, 0) : -1;
    if (first < 0) continue;
    code += Cat("  if (number >= ", first, " && number < ",
                first + expr::ElementCount(graph.size(id)), ") return 1;\n");
  }
  return Cat("// Whether an event or a tick takes a value that jumps at that switch.\n",
             "static int is_sampled(int number) {\n", code.empty() ? "  (void)number;\n" : code,
             "  return 0;\n}\n");
}

// Each function gives a value for each element of one group, at its place in the state.
std::string OfExtras(CSymbols& symbols, const CExtras& extras) {
  std::string code;
  const auto add = [&](const char* about, const char* name, CExtras::Group group,
                       std::span<const NodeId> nodes, std::vector<std::string> arguments) {
    if (group.count == 0) return;
    CFunction function(symbols, nodes, arguments.size() > 2 ? Kind::kSwitched : Kind::kPlain);
    for (std::size_t i = group.first; const NodeId node : nodes) {
      function.Store("output", symbols.variable_offsets[i], symbols.system.variables[i].size,
                     function.ValueOf(node));
      ++i;
    }
    arguments.emplace_back("double* output");
    code += Cat("\n", CComment(about), function.Finish(Cat("static void ", name), arguments));
  };
  const std::string t = "double t";
  const std::string state = "const double* state";
  const std::string sw = symbols.prefix + "_switch* sw";
  add("", "clock_periods", extras.clocks, extras.periods, {});
  add("", "clock_offsets", extras.clocks, extras.offsets, {});
  add("The held values after a tick.", "held_values", extras.held, extras.next_held, {t, state});
  add("What start() takes.", "start_values", extras.starts, extras.start_values, {t, state});
  add("How the residuals change as the unknowns change at those rates.", "residual_slopes",
      extras.unknowns, extras.slopes, {t, state, sw, "const double* rate"});
  add("The sizes that set the residuals' rounding.", "residual_sizes", extras.unknowns,
      extras.sizes, {t, state, sw});
  if (extras.unknowns.count > 0) symbols.operations.insert("random_draw");
  if (extras.delayed.count == 0) return code;
  std::string list;
  for (const bool each : extras.is_stepwise)
    list += Cat(list.empty() ? "" : ", ", each ? "1" : "0");
  return Cat(code, "\n// Whether each delay's signal is constant between ticks.\n",
             CLines(Cat("static const char is_stepwise[] = {", list, "};"), ""));
}

std::string Predictors(CSymbols& symbols, const CExtras& extras) {
  const engine::System& system = symbols.system;
  if (system.predictors.empty()) return "";
  std::string code = "\n" + COptimiser(symbols);
  std::string calls;
  for (std::size_t i = 0; const engine::Predictor& each : system.predictors) {
    const auto& offsets = symbols.variable_offsets;
    code += CPredictor(symbols, i,
                       {.arguments = {"double t", "double* state"},
                        .plan = "state + " + offsets[extras.held.first + each.plan]});
    calls += Cat("  if (number == ", i, " && state[",
                 offsets[extras.clocks.first + system.held[each.plan].clock], "] != 0) {\n",
                 "    *path = ", CString(each.path), ";\n    return mpc_plan_", i,
                 "(par, t, state);\n  }\n");
    ++i;
  }
  return Cat(
      code, "enum { PREDICTORS = ", system.predictors.size(), " };\n\n",
      "// Rewrites the plan of that controller, if its clock ticks.\n",
      CLines(Cat("static int make_plan(const ", symbols.prefix,
                 "_parameters* par, int number, double t, double* state, const char** path) {"),
             ""),
      calls, "  return MPC_IS_OPTIMAL;\n}\n");
}

}  // namespace

std::vector<NodeId> RatesAndConditions(const engine::System& system) {
  std::vector<NodeId> roots = OfEachVariable(system, &engine::Variable::rate);
  for (const engine::Event& event : system.events) roots.push_back(event.when);
  return roots;
}

int TriggerSize(const engine::System& system, const engine::Event& event) {
  return system.graph.size(event.when != kNoNode ? event.when : event.every);
}

std::string CEquations(CSymbols& symbols, const CExtras& extras,
                       std::span<const std::string> output_offsets) {
  // In this order, so that the same model always gives the same names.
  std::string code = Dynamics(symbols);
  code += "\n" + Bounds(symbols);
  symbols.switches_are_closed = true;
  code += "\n" + InitialState(symbols);
  code += "\n" + Outputs(symbols, output_offsets);
  code += "\n" + EventPeriods(symbols);
  code += "\n" + ApplyEvents(symbols) + OpenEvents(symbols);
  if (symbols.switch_count > 0) code += "\n" + SampledJumps(symbols, extras);
  code += OfExtras(symbols, extras);
  return code + Predictors(symbols, extras);
}

}  // namespace malkus::exporter
