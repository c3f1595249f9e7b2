#include "server/io/export/fmu/fmu.h"

#include <ranges>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "server/base/digest.h"
#include "server/base/messages.h"
#include "server/engine/expr/evaluate.h"
#include "server/io/archive/archive.h"
#include "server/io/export/c/c.h"
#include "server/io/export/c/equations.h"
#include "server/io/export/c/function.h"
#include "server/io/export/c/templates.h"
#include "server/io/export/fmu/description.h"

namespace malkus::exporter {
namespace {

using expr::Cat;

// kInstanceC for template/instance.c, and so on.
#include "fmu_templates.inc"

// An importer looks at each of them after each step.
constexpr std::int64_t kMostIndicators = 500'000;

// start() of a knob keeps the value that it has when the importer ends the initialisation.
std::string KeepStarts(CSymbols& symbols, const FmuInterface& shown) {
  std::vector<expr::NodeId> roots;
  for (const language::Knob& each : shown.starts) roots.push_back(each.start_of);
  CFunction function(symbols, roots, CFunction::Kind::kPlain);
  for (const language::Knob& each : shown.starts) {
    const int size = each.shape.length;
    const std::string& member =
        symbols.Member({.op = expr::Op::kParameter, .size = size, .payload = each.parameter});
    function.Add(Cat("output->", member, size == expr::kScalar ? "" : "[i]", " = ",
                     function.ValueOf(each.start_of), ";"),
                 size);
  }
  return Cat("// Each pass settles one more link of a chain of start().\n",
             "enum { FMU_KEPT_STARTS = ", roots.size(), " };\n\n",
             function.Finish("static void keep_starts", {symbols.prefix + "_parameters* output"}));
}

std::string BrokenAssumption(CSymbols& symbols, const FmuInterface& shown) {
  std::vector<expr::NodeId> roots;
  for (const FmuInterface::Condition& each : shown.conditions) roots.push_back(each.node);
  CFunction function(symbols, roots, CFunction::Kind::kPlain);
  for (std::size_t i = 0; const expr::NodeId root : roots)
    function.Add(Cat("if ((", function.ValueOf(root), ") != 1) return ", i++, ";"));
  function.Add("return -1;");
  return "// The number of the first assumption of the export that does not hold, or -1.\n" +
         function.Finish("static int broken_assumption", {});
}

std::string ApplyKnobs(const CSymbols& symbols, const FmuInterface& shown) {
  std::string defaults = "0";
  for (int i = 1; i < shown.states; ++i) defaults += ", " + CNumber(*shown.variables[i].start);
  std::string code =
      Cat(CLines(Cat("static const double default_knobs[] = {", defaults, "};"), ""),
          "\nstatic void apply_knobs(", symbols.prefix,
          "_parameters* par, const double* knobs) {\n  (void)par;\n  (void)knobs;\n");
  for (const auto& [parameter, reference] : shown.knobs) {
    const std::string& member = symbols.members[parameter];
    if (member.empty()) continue;
    code +=
        Cat("  memcpy(&par->", member, ", knobs + ", reference, ", sizeof par->", member, ");\n");
  }
  return code + "}\n";
}

// What follows the solver in the C file.
std::string FmuC(CSymbols& symbols, const FmuInterface& shown, FmuCode& code) {
  code.identifier = symbols.prefix;
  code.indicators = symbols.switches;
  if (symbols.switch_count > 0) code.indicators.push_back({"the end of a slide"});
  if (symbols.features.contains("delays")) code.indicators.push_back({"the arrival of a jump"});
  const int lines = symbols.driven.empty() ? 1 : shown.parameters;
  if (lines > 1) code.indicators.push_back({"a bend in an input"});
  const expr::Graph& graph = symbols.system.graph;
  for (const expr::NodeId id : NodesNeededBy(graph, RatesAndConditions(symbols.system))) {
    if (graph[id].op == expr::Op::kTime) symbols.features.insert("time");
  }
  std::vector<CLabel> outputs;
  for (const engine::Named& column : symbols.system.columns)
    outputs.push_back({column.name, expr::ElementCount(graph.size(column.node))});
  std::vector<CLabel> conditions;
  for (const FmuInterface::Condition& each : shown.conditions) conditions.push_back({each.knobs});
  std::string knobs =
      CLines(Cat("enum { FMU_LINES = ", lines, ", FMU_CONSTANTS = ", shown.constants,
                 ", FMU_STATES = ", shown.states, ", FMU_RATES = ", shown.rates,
                 ", FMU_OUTPUTS = ", shown.outputs, ", FMU_INDICATORS = ", shown.end,
                 ", FMU_END = ", shown.end + CountOf(code.indicators), " };"),
             "");
  knobs += Cat("\n", CLabels("output", outputs), CLabels("assumption", conditions));
  // In this order, since the first two may be the only ones to use a parameter.
  knobs += "\n" + KeepStarts(symbols, shown);
  knobs += "\n" + BrokenAssumption(symbols, shown);
  knobs += "\n" + ApplyKnobs(symbols, shown);
  const std::string fixed = absl::StrJoin(
      {kInstanceC, kSavedC, kInputsC, kExchangeC, kNominalsC, code.version == 2 ? kFmi2C : kFmi3C},
      "\n");
  return CFilled(fixed.c_str(), symbols, {{"knobs", knobs}});
}

// In the form of a GUID.
std::string TokenOf(const std::string& source, const std::string& description) {
  const std::string hex = absl::BytesToHexString(base::DigestOf({source, description}));
  return Cat("{", hex.substr(0, 8), "-", hex.substr(8, 4), "-", hex.substr(12, 4), "-",
             hex.substr(16, 4), "-", hex.substr(20, 12), "}");
}

void WarnOfInput(const std::string& path, std::string message, v1::ExportModelResponse& response) {
  v1::Problem& warning = *response.add_warnings();
  warning.set_severity(v1::SEVERITY_WARNING);
  warning.set_path(path);
  warning.set_text(Cat("warning: ", path, ": ", message));
  warning.set_message(std::move(message));
}

}  // namespace

v1::Overrides OverridesOfFmu(const language::Analysis& analysis, v1::Overrides overrides) {
  const language::Network& network = analysis.network();
  const auto& recorded = analysis.model().simulation().record();
  const bool adds_outputs = overrides.record().empty() && !recorded.empty();
  if (adds_outputs) *overrides.mutable_record() = recorded;
  absl::flat_hash_set<std::string> columns;
  for (const language::Column& column : network.columns) columns.insert(column.name);
  for (int number = 0; number < std::ssize(network.slots); ++number) {
    const language::Slot& slot = network.slots[number];
    if (slot.instance != 0) continue;
    if (slot.is(language::Port::Kind::kInput) && slot.formula == nullptr &&
        !slot.port->is_optional) {
      v1::Definition& set = *overrides.add_set();
      set.set_name(network.PathOf(number));
      set.set_number(0);
    } else if (adds_outputs && slot.is(language::Port::Kind::kOutput) && !slot.port->is_implied &&
               !columns.contains(network.PathOf(number))) {
      overrides.add_record(network.PathOf(number));
    }
  }
  return overrides;
}

absl::StatusOr<v1::ExportModelResponse> ToFmu(const language::Analysis& analysis, v1::Model model,
                                              int version, std::uint64_t seed) {
  const absl::StatusOr<FmuInterface> shown = InterfaceOf(analysis);
  if (!shown.ok()) return shown.status();
  FmuCode code = {.version = version};
  const CHost host = {.inputs = shown->inputs,
                      .code = [&](CSymbols& symbols) { return FmuC(symbols, *shown, code); }};
  // The importer decides on the end. The span only scales the first steps.
  v1::SimulationDefaults& run = *model.mutable_simulation();
  const bool has_end = run.has_t_end() && run.t_end() != run.t_start();
  if (!has_end) run.set_t_end(run.t_start() + run.dt() + 1);
  absl::StatusOr<v1::ExportModelResponse> response = ToC(model, shown->system, seed, &host);
  if (!response.ok()) return response;
  if (!has_end) run.clear_t_end();
  if (CountOf(code.indicators) > kMostIndicators) {
    return absl::InvalidArgumentError(Cat("an FMU has at most ", kMostIndicators,
                                          " event indicators, and this one would have ",
                                          CountOf(code.indicators)));
  }
  v1::File& file = *response->mutable_files(0);
  code.token = TokenOf(file.content(), ModelDescription(model, *shown, code));
  std::vector<archive::Entry> entries = {
      {"modelDescription.xml", ModelDescription(model, *shown, code)},
      {"sources/" + file.name(),
       Cat(file.content(), "\nstatic const char* fmu_token(void) { return \"", code.token,
           "\"; }\n")}};
  if (version == 3) entries.push_back({"sources/buildDescription.xml", BuildDescription(code)});
  absl::StatusOr<std::string> zip = archive::Pack(entries);
  if (!zip.ok()) return zip.status();
  file.set_name(code.identifier + ".fmu");
  file.set_content(*std::move(zip));
  constexpr std::size_t kMostWarnings = 10;
  for (const std::string& path : shown->built_in | std::views::take(kMostWarnings)) {
    WarnOfInput(
        path,
        Cat("this input follows its formula within the FMU; to leave it to the importer, give ",
            base::Mention("overrides.set", path + "=VALUE")),
        *response);
  }
  return response;
}

}  // namespace malkus::exporter
