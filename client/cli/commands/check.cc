#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/commands/command.h"
#include "client/cli/io/terminal.h"
#include "client/cli/options/output_flags.h"
#include "client/cli/options/run_flags.h"
#include "malkus/simulation_client.h"

namespace malkus::cli {
namespace {

std::string OneLine(const std::string& text) {
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(text), {{"\n", " "}});
}

std::string PaddedTo(std::string text, std::size_t width) {
  return text.append(width - std::min(width, CharacterCount(text)), ' ');
}

std::string PortValue(const v1::PortSummary& port) {
  const std::string shape = port.rows() == 0
                                ? absl::StrCat(port.size())
                                : absl::StrCat(port.rows(), ",", port.size() / port.rows());
  const std::string name =
      port.size() == 0 ? port.name() : absl::StrCat(port.name(), "[", shape, "]");
  if (!port.joined_to().empty()) return absl::StrCat(name, " is ", port.joined_to());
  if (port.kind() == v1::PORT_KIND_VARIABLE) return absl::StrCat(name, " starts at ", port.value());
  if (port.value().empty()) return name;
  if (port.unknown()) return absl::StrCat(name, ", first guessed as ", port.value());
  double written = 0;
  const bool computed = port.has_number() && !absl::SimpleAtod(port.value(), &written);
  return absl::StrCat(name, " = ", port.value(),
                      computed ? absl::StrFormat(" = %.10g", port.number()) : "");
}

std::string PortNotes(const v1::PortSummary& port) {
  std::vector<std::string> notes;
  const bool is_input = port.kind() == v1::PORT_KIND_INPUT;
  if (!port.joined_to().empty()) notes.emplace_back("variable wire");
  if (port.origin() == v1::ORIGIN_WIRE) notes.emplace_back("wire");
  if (port.origin() == v1::ORIGIN_WITH) notes.emplace_back("from the parent");
  if (port.origin() == v1::ORIGIN_RUN) notes.emplace_back("set for the run");
  if (port.origin() == v1::ORIGIN_DEFINITION && is_input) notes.emplace_back("default");
  if (port.origin() == v1::ORIGIN_UNSPECIFIED && is_input) notes.emplace_back("a run must set it");
  if (port.sampled()) notes.emplace_back("sampled");
  if (port.hidden()) notes.emplace_back("hidden");
  if (!port.description().empty()) notes.push_back(OneLine(port.description()));
  if (!port.unit().empty()) notes.push_back("in " + OneLine(port.unit()));
  return notes.empty() ? "" : absl::StrCat("(", absl::StrJoin(notes, "; "), ")");
}

void AppendComponent(const v1::ComponentSummary& component, const std::string& model_name,
                     std::string& text) {
  constexpr std::size_t kNotesColumn = 56;
  const std::string& path = component.path();
  const std::string indent(path.empty() ? 0 : 2 * (std::ranges::count(path, '.') + 1), ' ');
  absl::StrAppend(&text, indent, path.empty() ? model_name : path);
  if (component.copies() > 0)
    absl::StrAppend(&text, ", ", component.copies(), component.copies() == 1 ? " copy" : " copies");
  if (!component.use().empty())
    absl::StrAppend(&text, component.copies() > 0 ? " of " : ", uses ", component.use());
  if (const v1::Clock& clock = component.clock(); component.has_clock()) {
    absl::StrAppend(&text, ", ticks every ", clock.period(),
                    clock.offset().empty() ? "" : " with the offset ", clock.offset());
  }
  absl::StrAppend(&text, component.description().empty() ? "" : ": ",
                  OneLine(component.description()), "\n");
  for (const v1::PortSummary& port : component.ports()) {
    const std::string kind =
        port.unknown() ? "unknown" : EnumWord(v1::PortKind_Name(port.kind()), "PORT_KIND_");
    const std::string line = absl::StrCat(indent, "  ", PaddedTo(kind, 10), PortValue(port));
    const std::string notes = PortNotes(port);
    absl::StrAppend(&text,
                    notes.empty() ? line : absl::StrCat(PaddedTo(line, kNotesColumn), "  ", notes),
                    "\n");
  }
  if (!component.has_mpc()) return;
  const v1::PredictiveControl& mpc = component.mpc();
  const auto add = [&](const char* label, const std::string& line) {
    if (!line.empty()) absl::StrAppend(&text, indent, "  ", PaddedTo(label, 10), line, "\n");
  };
  add("predicts", absl::StrCat(mpc.horizon(), " ticks with ", mpc.model()));
  for (const v1::Definition& move : mpc.move())
    add("move", move.name() + (move.has_expression() ? " within " : "") + move.expression());
  add("cost", mpc.cost());
  add("at end", mpc.final_cost());
  for (const std::string& condition : mpc.keep()) add("keep", condition);
}

std::string EventLine(const v1::Event& event) {
  std::vector<std::string> actions;
  for (const v1::Definition& each : event.set())
    actions.push_back(absl::StrCat(each.name(), " becomes ", each.expression()));
  for (const v1::Definition& each : event.scale())
    actions.push_back(absl::StrCat(each.name(), " is scaled by ", each.expression()));
  if (event.stop()) actions.emplace_back("stop");
  std::string trigger = event.has_when() ? "when " + event.when() : "every " + event.every();
  if (event.at_start()) trigger += ", also at the start";
  if (!event.delay().empty() && event.delay() != "0") trigger += ", after " + event.delay();
  if (!event.priority().empty()) trigger += ", with the priority " + event.priority();
  if (event.has_persistent() && !event.persistent()) trigger += ", if it still holds";
  if (event.values() == v1::EVENT_VALUES_AT_FIRING) trigger += ", computed as it fires";
  return absl::StrCat(trigger, ": ", absl::StrJoin(actions, "; "));
}

std::string ProblemLines(const v1::Problems& problems) {
  std::string text;
  for (const v1::Problem& problem : problems.problems())
    absl::StrAppend(&text, problem.text(), "\n");
  if (problems.omitted() > 0) absl::StrAppend(&text, "and ", problems.omitted(), " more\n");
  return text;
}

std::string CheckReport(const v1::CheckModelResponse& response, const std::string& argument) {
  std::string text;
  const std::string name =
      response.model().name().empty() ? argument : OneLine(response.model().name());
  for (const v1::ComponentSummary& component : response.components())
    AppendComponent(component, name, text);
  if (!response.equations().empty()) text += "\nEquations\n";
  const std::string time = response.model().time().empty() ? "t" : response.model().time();
  for (const v1::Equation& each : response.equations()) {
    absl::StrAppend(&text, "  ",
                    each.rate() ? absl::StrCat("d(", each.path(), ")/d", time) : each.path(), " = ",
                    each.expression(), "\n");
  }
  if (!response.events().empty()) text += "\nEvents\n";
  for (const v1::EventSummary& each : response.events())
    absl::StrAppend(&text, "  ", EventLine(each.event()), "\n");
  if (response.truncated())
    text += "\nThe model is too large to list in full. All of it was checked.\n";
  if (!response.problems().problems().empty())
    absl::StrAppend(&text, "\n", ProblemLines(response.problems()));
  return Printable(text);
}

std::string CheckJson(v1::CheckModelResponse response) {
  if (std::optional<std::string> json = MessageJson(response)) return *std::move(json);
  // Nothing else in the response nests.
  PrintMessage("note: the model nests too deeply for JSON, so \"model\" is left out");
  response.clear_model();
  return MessageJson(response).value();
}

absl::Status Check(Flags& flags, Session& session) {
  v1::CheckModelRequest request;
  v1::RunOptions options;
  RunFlags run(flags, *request.mutable_model(), options);
  OutputFlags out(flags, "write here", "write one JSON object, also if there are errors");
  run.DeclareOverrides();
  MALKUS_TRY(session.Start());

  MALKUS_TRY(run.Read());
  MALKUS_TRY_ASSIGN(Output output, out.Open(Format::kText));
  request.mutable_overrides()->Swap(options.mutable_overrides());
  MALKUS_TRY_ASSIGN(const v1::CheckModelResponse response,
                    client::SimulationClient(session.connection()).CheckModel(request));
  const auto& problems = response.problems().problems();
  if (problems.empty() || problems[0].severity() != v1::SEVERITY_ERROR)
    return output.WriteAll(out.json ? CheckJson(response) : CheckReport(response, run.model()));
  if (out.json && !output.is_file()) MALKUS_TRY(output.WriteAll(CheckJson(response)));
  return absl::InvalidArgumentError(
      absl::StripTrailingAsciiWhitespace(ProblemLines(response.problems())));
}

}  // namespace

extern const Command kCheck = {
    "check", "Shows a model's ports, flattened equations and warnings, or all its errors.",
    "malkus check model.yaml\nmalkus check waterwheel --set N=200", Check};

}  // namespace malkus::cli
