#include "server/io/export/latex.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "server/base/poll.h"
#include "server/engine/expr/syntax/print.h"
#include "server/language/flatten/grid.h"
#include "server/language/flatten/listing.h"

namespace malkus::exporter {
namespace {

using expr::Cat;
using expr::LatexEscape;
using expr::LatexName;

// Roughly, in characters: a command such as \omega counts as one, and braces as none.
int PrintedWidth(std::string_view latex) {
  int width = 0;
  bool in_command = false;
  for (const char each : latex) {
    const bool continues = in_command && absl::ascii_isalpha(each);
    in_command = continues || each == '\\';
    if (!continues && each != '{' && each != '}' && each != ' ') ++width;
  }
  return width;
}

// The terms of a sum, each but the first with its sign.
std::vector<std::string_view> OuterTerms(std::string_view latex) {
  std::vector<std::string_view> terms;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i < latex.size(); ++i) {
    const std::string_view rest = latex.substr(i);
    if (rest[0] == '{' || rest.starts_with("\\left") || rest.starts_with("\\begin")) ++depth;
    if (rest[0] == '}' || rest.starts_with("\\right") || rest.starts_with("\\end")) --depth;
    if (rest.starts_with("\\{") || rest.starts_with("\\}")) ++i;
    if (depth == 0 && (rest.starts_with(" + ") || rest.starts_with(" - "))) {
      terms.push_back(latex.substr(start, i - start));
      start = i;
    }
  }
  terms.push_back(latex.substr(start));
  return terms;
}

// Breaks a sum that is wider than the page.
std::string Wrapped(std::string_view latex) {
  constexpr int kLineWidth = 80;
  std::string wrapped;
  int width = 0;
  for (const std::string_view term : OuterTerms(latex)) {
    if (width > 0 && width + PrintedWidth(term) > kLineWidth) {
      wrapped += " \\\\\n  &\\quad";
      width = 0;
    }
    width += PrintedWidth(term);
    wrapped += term;
  }
  return wrapped;
}

// Rows of an `align*`, under a heading.
class Section {
 public:
  explicit Section(const char* title) : title_(title) {}

  void Add(std::string_view left, std::string_view right) {
    base::Poll();
    // TeX holds a whole environment in memory.
    constexpr int kRowsInEnvironment = 40;
    if (rows_ > 0)
      text_ += rows_ % kRowsInEnvironment == 0 ? "\n\\end{align*}\n\\begin{align*}\n" : " \\\\\n";
    ++rows_;
    text_ += Cat("  ", left, " &", right);
  }
  std::string Text() const {
    return rows_ == 0
               ? ""
               : Cat("\n\\section*{", title_, "}\n\\begin{align*}\n", text_, "\n\\end{align*}\n");
  }

 private:
  const char* title_;
  std::string text_;
  int rows_ = 0;
};

std::string Remark(const v1::PortSummary& port) {
  std::string remark = port.unit().empty() ? "" : Cat("\\ \\text{", LatexEscape(port.unit()), "}");
  if (!port.description().empty())
    remark += Cat(" && \\text{", LatexEscape(port.description()), "}");
  return remark;
}

std::string PortSections(const v1::CheckModelResponse& listing, std::string_view time,
                         int implicit) {
  absl::flat_hash_set<std::string_view> defined;
  // An equation of unknowns comes last, and may have a constant alone on its left.
  for (int i = 0; i + implicit < listing.equations_size(); ++i)
    defined.insert(listing.equations(i).path());
  Section constants("Constants");
  Section starts("Start values");
  Section guesses("Unknowns");
  Section copies("Copies");
  Section clocks("Sampled components");
  for (const v1::ComponentSummary& component : listing.components()) {
    if (component.copies() > 0) {
      copies.Add(Cat("\\text{", LatexEscape(component.path()), "}"),
                 Cat(": \\text{count} = ", component.copies(),
                     ", \\quad \\text{index} = 0, \\dots, ", component.copies() - 1));
    }
    if (const v1::Clock& clock = component.clock(); component.has_clock()) {
      clocks.Add(Cat("\\text{",
                     component.path().empty() ? "the model" : LatexEscape(component.path()), "}"),
                 Cat("\\text{ ticks every } ", clock.period(),
                     clock.offset().empty() ? "" : "\\text{, with the offset } ", clock.offset()));
    }
    for (const v1::PortSummary& port : component.ports()) {
      const std::string name = LatexName(language::JoinPath(component.path(), port.name()));
      if (port.kind() == v1::PORT_KIND_VARIABLE && port.joined_to().empty()) {
        starts.Add(Cat(name, "({", time, "}_0)"), Cat("= ", port.value(), Remark(port)));
      } else if (port.unknown()) {
        guesses.Add(name, Cat("\\text{ is first guessed as } ",
                              port.value().empty() ? "0" : port.value(), Remark(port)));
      } else if (port.settable() && !defined.contains(name)) {
        constants.Add(name, Cat(port.value().empty() ? "\\text{ is given for each run}" : "= ",
                                port.value(), Remark(port)));
      }
    }
  }
  return copies.Text() + clocks.Text() + guesses.Text() + constants.Text() + starts.Text();
}

std::string EventSection(const v1::CheckModelResponse& listing) {
  Section events("Events");
  for (const v1::EventSummary& summary : listing.events()) {
    const v1::Event& event = summary.event();
    std::string trigger =
        event.has_when() ? "\\text{when } " + event.when() : "\\text{every } " + event.every();
    if (event.at_start()) trigger += "\\text{, also at the start}";
    if (!event.delay().empty() && event.delay() != "0")
      trigger += "\\text{, after } " + event.delay();
    if (!event.priority().empty()) trigger += "\\text{, with the priority } " + event.priority();
    if (event.has_persistent() && !event.persistent()) trigger += "\\text{, if it still holds}";
    if (event.values() == v1::EVENT_VALUES_AT_FIRING) trigger += "\\text{, computed as it fires}";
    trigger += "\\colon";
    for (const v1::Definition& each : event.set()) {
      events.Add(std::exchange(trigger, ""),
                 Cat("\\quad ", each.name(), " \\leftarrow ", each.expression()));
    }
    for (const v1::Definition& each : event.scale())
      events.Add("", Cat("\\quad ", each.name(), " \\text{ is scaled by } ", each.expression()));
    if (event.stop()) events.Add(trigger, "\\quad \\text{stop}");
  }
  return events.Text();
}

std::string PredictionSection(const v1::CheckModelResponse& listing) {
  Section section("Predictive control");
  for (const v1::ComponentSummary& component : listing.components()) {
    if (!component.has_mpc()) continue;
    const v1::PredictiveControl& mpc = component.mpc();
    section.Add(
        Cat("\\text{", component.path().empty() ? "the model" : LatexEscape(component.path()), "}"),
        Cat("\\text{ predicts } ", mpc.horizon(), " \\text{ ticks with ", LatexEscape(mpc.model()),
            "}"));
    const auto add = [&](const char* label, const std::string& formula) {
      if (!formula.empty())
        section.Add(Cat("\\text{", label, "}\\colon"), "\\quad " + Wrapped(formula));
    };
    for (const v1::Definition& move : mpc.move())
      add("move",
          Cat(move.name(), move.has_expression() ? " \\text{ within } " : "", move.expression()));
    add("cost", mpc.cost());
    add("final cost", mpc.final_cost());
    for (const std::string& condition : mpc.keep()) add("keep", condition);
  }
  return section.Text();
}

constexpr std::size_t kPointsInRow = 5;

void AddGrid(const v1::Table& grid, Section& section) {
  const bool holds = grid.interpolate() == v1::INTERPOLATION_HOLD;
  section.Add(Cat("\\text{", LatexEscape(grid.name()), "}"),
              holds ? "\\text{ holds the last of}" : "\\text{ is bilinear between}");
  for (int i = 0; i < grid.x_size(); ++i) {
    std::string row;
    for (int j = 0; j < grid.y_size(); ++j) {
      row += Cat("\\ (\\text{", grid.x(i), ", ", grid.y(j), ", ", grid.z(i).values(j), "})");
      if ((j + 1) % kPointsInRow == 0 || j + 1 == grid.y_size())
        section.Add("", std::exchange(row, ""));
    }
  }
}

std::string TableSection(const language::Analysis& analysis) {
  Section section("Tables");
  absl::flat_hash_set<const language::Module*> modules;
  for (const language::Instance& instance : analysis.network().instances) {
    if (!modules.insert(instance.plan->module).second) continue;
    for (const v1::Table* table : instance.plan->module->tables) {
      if (!table->z().empty()) AddGrid(*table, section);
    }
  }
  for (const expr::Table& table : analysis.flattened().system.graph.tables()) {
    if (language::IsPartOfGrid(table)) continue;
    section.Add(Cat("\\text{", LatexEscape(table.name), "}"),
                table.hold ? "\\text{ holds the last of}" : "\\text{ is linear between}");
    for (std::size_t first = 0; first < table.x.size(); first += kPointsInRow) {
      std::string row;
      for (std::size_t i = first; i < std::min(table.x.size(), first + kPointsInRow); ++i) {
        row += Cat("\\ (\\text{", table.x[i], ", ", table.y[i], "})");
      }
      section.Add("", row);
    }
  }
  return section.Text();
}

}  // namespace

absl::StatusOr<std::string> ToLatex(const language::Analysis& analysis,
                                    const base::Limits& limits) {
  v1::CheckModelResponse listing;
  language::List(analysis, language::Notation::kLatex, 2 * limits.model_bytes, listing);
  if (listing.truncated())
    return base::OverLimit("the LaTeX of the equations", limits.model_bytes, "--max-model-bytes");
  const v1::Model& model = analysis.model();
  const std::string time = model.time().empty() ? "t" : model.time();
  int implicit = 0;
  for (const language::Instance& each : analysis.network().instances)
    implicit += static_cast<int>(each.plan->equations.size());
  Section equations("Equations");
  for (const v1::Equation& each : listing.equations()) {
    equations.Add(each.rate() ? expr::LatexRate(each.path(), time) : each.path(),
                  "= " + Wrapped(each.expression()));
  }
  return Cat(
      "\\documentclass{article}\n\\usepackage[margin=15mm]{geometry}\n\\usepackage{amsmath}"
      "\n\\allowdisplaybreaks\n\\begin{document}\n",
      model.name().empty()
          ? ""
          : Cat("\n\\begin{center}\\Large ", LatexEscape(model.name()), "\\end{center}\n"),
      model.root().description().empty() ? ""
                                         : Cat("\n", LatexEscape(model.root().description()), "\n"),
      equations.Text(), EventSection(listing), PredictionSection(listing),
      PortSections(listing, LatexName(time), implicit), TableSection(analysis),
      "\n\\end{document}\n");
}

}  // namespace malkus::exporter
