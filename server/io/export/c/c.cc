#include "server/io/export/c/c.h"

#include <algorithm>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "server/base/messages.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/expr/text.h"
#include "server/engine/solve/run/start.h"
#include "server/engine/system/reformulate.h"
#include "server/io/export/c/declarations.h"
#include "server/io/export/c/equations.h"
#include "server/io/export/c/plain_events.h"
#include "server/io/export/c/templates.h"

namespace malkus::exporter {
namespace {

using expr::Cat;

// What the rates and the events' conditions read of the host's inputs.
expr::NodeSet DrivenNodes(const engine::System& system, const CHost& host) {
  const absl::flat_hash_set<std::int64_t> inputs(host.inputs.begin(), host.inputs.end());
  return Dependents(system.graph, RatesAndConditions(system), [&](expr::NodeId id) {
    return system.graph[id].op == expr::Op::kParameter && inputs.contains(system.graph[id].payload);
  });
}

class CWriter {
 public:
  CWriter(const v1::Model& model, const engine::System& system, const CExtras& extras,
          const solve::RunOptions& options, const solve::Grid& grid, const CHost* host)
      : model_(model),
        system_(system),
        extras_(extras),
        options_(options),
        grid_(grid),
        host_(host),
        symbols_(system, model.name()),
        declare_(model, symbols_, options.seed) {
    for (const engine::Variable& each : system.variables)
      states_.push_back({each.path, expr::ElementCount(each.size)});
    for (const engine::Event& each : system.events)
      events_.push_back({each.path, expr::ElementCount(TriggerSize(system, each))});
    for (const auto& [feature, count] : {std::pair("extras", extras.count()),
                                         {"clocks", extras.clocks.count},
                                         {"starts", extras.starts.count},
                                         {"unknowns", extras.unknowns.count},
                                         {"delays", extras.delayed.count}}) {
      if (count > 0) symbols_.features.insert(feature);
    }
    if (!system.predictors.empty()) symbols_.features.insert("predictors");
    if (host != nullptr) {
      symbols_.features.insert("host");
      symbols_.large = "static PER_THREAD ";
      symbols_.driven = DrivenNodes(system, *host);
    }
    CNames names(symbols_.prefix);
    for (const engine::Named& column : system.columns) {
      outputs_.push_back({column.name, expr::ElementCount(system.graph.size(column.node))});
      output_offsets_.push_back(Cat(symbols_.macro, "_OUTPUT_", names.Add(column.name)));
    }
  }

  absl::StatusOr<v1::ExportModelResponse> Run() {
    const std::string equations = CEquations(symbols_, extras_, output_offsets_);
    if (symbols_.switch_count >= std::numeric_limits<int>::max())
      return absl::InvalidArgumentError("the model has more switches than a C int can count");
    if (symbols_.switch_count > 0) symbols_.features.insert("switches");
    const std::string of_host = host_ == nullptr ? "" : "\n" + host_->code(symbols_);
    const std::string title = declare_.Title();
    v1::ExportModelResponse response;
    const auto add = [&](const std::string& name, std::string content) {
      v1::File& file = *response.add_files();
      file.set_name(name);
      file.set_content(std::move(content));
    };
    const std::string header = CHeader(
        symbols_,
        {{"title", title}, {"constants", Constants()}, {"parameters", declare_.Parameters()}});
    if (host_ == nullptr) add(symbols_.prefix + ".h", header);
    add(symbols_.prefix + ".c",
        CSource(symbols_,
                {{"title", title},
                 {"header", header},
                 {"labels", Cat(CLabels("state", states_), CLabels("switch", symbols_.switches),
                                CLabels("event", events_))},
                 {"operations", COperations(symbols_)},
                 {"equations", declare_.Data() + equations}}) +
            of_host);
    if (host_ != nullptr) return response;
    add("main.c",
        CMain(symbols_, {{"title", title}, {"grid", GridConstants()}, {"header", Headings()}}));
    return response;
  }

 private:
  std::string Offsets(std::string_view kind, std::span<const CLabel> labels,
                      std::span<const std::string> names) const {
    std::string code = "enum {\n";
    std::int64_t offset = 0;
    for (std::size_t i = 0; i < labels.size(); offset += labels[i++].count)
      code += Cat(declare_.About(labels[i].text, names[i], labels[i].count), "  ", names[i], " = ",
                  offset, ",\n");
    return Cat(code, "  ", symbols_.macro, "_", kind, "_COUNT = ", offset, "\n};\n\n");
  }

  std::string Constants() const {
    const auto define = [&](std::string_view name, double value) {
      return Cat("#define ", symbols_.macro, "_", name, " ",
                 value < 0 ? Cat("(", CNumber(value), ")") : CNumber(value), "\n");
    };
    return Cat(
        "// The run that it was exported with.\n", define("T_START", grid_.t_start),
        define("SPAN", grid_.span), define("RTOL", options_.rtol),
        define("ATOL", model_.simulation().atol()), "\n// Where each variable lies in the state.\n",
        Offsets("STATE", states_, symbols_.variable_offsets),
        "// The same for the recorded values.\n", Offsets("OUTPUT", outputs_, output_offsets_),
        "enum { ", symbols_.macro, "_SWITCH_COUNT = ", symbols_.switch_count, ", ", symbols_.macro,
        "_EVENT_COUNT = ", CountOf(events_), " };\n", CountsOfExtras());
  }

  std::string CountsOfExtras() const {
    if (extras_.count() == 0) return "";
    std::string code = "\n// The parts of the state.\nenum {\n";
    for (const auto& [name, count] : {std::pair("VARIABLE", CountOf(states_) - extras_.count()),
                                      {"HELD", extras_.held.count},
                                      {"CLOCK", extras_.clocks.count},
                                      {"START", extras_.starts.count},
                                      {"UNKNOWN", extras_.unknowns.count},
                                      {"DELAY", extras_.delayed.count}})
      code += Cat("  ", symbols_.macro, "_", name, "_COUNT = ", count, ",\n");
    code += "};\n";
    if (extras_.delayed.count == 0) return code;
    const std::string history = symbols_.macro + "_HISTORY";
    return Cat(code,
               "\n// How many pieces of its signal each delay keeps, at about 100 bytes each. At "
               "least 2.\n#ifndef ",
               history, "\n#define ", history, " ",
               std::clamp<std::int64_t>(131'072 / extras_.delayed.count, 2048, 16'384),
               "\n#endif\n");
  }

  std::string GridConstants() const {
    return Cat(
        "static const long long last_row = ", grid_.last_row, ";\n",
        CLines(Cat("static const double base = ", CNumber(grid_.base),
                   ", first = ", CNumber(grid_.start), ", spacing = ", CNumber(grid_.spacing),
                   ", scale = ", CNumber(grid_.scale), ", t_end = ", CNumber(grid_.t_end), ";"),
               ""));
  }

  std::string Headings() const {
    constexpr std::size_t kLongestLiteral = 1000;
    const auto print = [](std::string_view text, std::string_view indent) {
      std::string code;
      for (std::size_t at = 0; at < text.size(); at += kLongestLiteral)
        code += Cat(indent, "fputs(", CString(text.substr(at, kLongestLiteral)), ", stdout);\n");
      return code;
    };
    std::string code = print("t", "  ");
    for (const engine::Named& column : system_.columns) {
      const int size = system_.graph.size(column.node);
      const char* quote = column.name.find(',') == std::string::npos ? "" : "\"";
      code += size == expr::kScalar
                  ? print(Cat(",", quote, column.name, quote), "  ")
                  : Cat("  for (int i = 0; i < ", size, "; ++i) {\n",
                        print(Cat(",", quote, column.name), "    "), "    printf(",
                        CString(Cat("[%d]", quote)), ", i);\n  }\n");
    }
    return code + "  putchar('\\n');\n";
  }

  const v1::Model& model_;
  const engine::System& system_;
  const CExtras& extras_;
  solve::RunOptions options_;
  solve::Grid grid_;
  const CHost* host_;
  CSymbols symbols_;
  CDeclarations declare_;
  std::vector<CLabel> states_;
  std::vector<CLabel> events_;
  std::vector<CLabel> outputs_;
  std::vector<std::string> output_offsets_;
};

}  // namespace

absl::StatusOr<v1::ExportModelResponse> ToC(const v1::Model& model, const engine::System& system,
                                            std::uint64_t seed, const CHost* host) {
  const v1::SimulationDefaults& run = model.simulation();
  if (!run.has_t_end())
    return absl::InvalidArgumentError("the run in main.c has no end: give " +
                                      base::Mention("t_end") +
                                      ", or t_end in the model's `simulation`");
  solve::RunOptions options = {.t_start = run.t_start(), .t_end = run.t_end()};
  options.seed = seed;
  if (run.has_dt()) options.dt = run.dt();
  if (run.has_rtol()) options.rtol = run.rtol();
  if (run.has_atol()) options.atol = run.atol();
  const absl::StatusOr<solve::Start> start = solve::StartOf(system, options);
  if (!start.ok()) return start.status();
  engine::System flat = engine::Reformulated(system);
  if (absl::Status status = MakeEventsPlain(flat); !status.ok()) return status;
  const absl::StatusOr<CExtras> extras =
      MakeExtras(flat, host == nullptr ? std::span<const int>() : host->inputs);
  if (!extras.ok()) return extras.status();
  return CWriter(model, flat, *extras, options, start->grid, host).Run();
}

}  // namespace malkus::exporter
