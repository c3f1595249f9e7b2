#include "server/analysis/identify/surrogate.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/analysis/identify/prepare/statistics.h"
#include "server/io/tables/text.h"
#include "server/language/format.h"

namespace malkus::identify {
namespace {

// Whether a factor can stand before the text without brackets around it.
bool BindsLikeAProduct(const std::string& text) {
  int depth = 0;
  for (const char c : text) {
    depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    if (depth == 0 && std::string_view("+-<>=!&|~ \t\n").find(c) != std::string_view::npos)
      return false;
  }
  return true;
}

// The mean step, less the last digits, which are rounding.
double TidyStep(double span, std::size_t steps) {
  double step = span / static_cast<double>(steps);
  return absl::SimpleAtod(absl::StrFormat("%.12g", step), &step) ? step : span;
}

// With every digit of the coefficients.
std::string RateExpression(const Library& library, const std::vector<double>& coefficients) {
  std::string sum;
  for (int term = 0; term < library.size(); ++term) {
    const double coefficient = coefficients[term];
    if (coefficient == 0) continue;
    absl::StrAppend(&sum,
                    sum.empty() ? (coefficient < 0 ? "-" : "") : (coefficient < 0 ? " - " : " + "),
                    tables::Shortest(std::abs(coefficient)));
    const std::string& name = library[term].name;
    if (name != "1") absl::StrAppend(&sum, "*", BindsLikeAProduct(name) ? name : "(" + name + ")");
  }
  return sum.empty() ? "0" : sum;
}

// An unmeasured state has its fitted value only near the data's own start, which is the row
// `first`. From any other, the measured states start at rest.
void AddUnmeasured(const Samples& samples, const Unmeasured& unmeasured, std::size_t first,
                   v1::Component& root) {
  const bool delays = unmeasured.kind == Unmeasured::Kind::kDeadTime;
  v1::Definition& definition = delays ? *root.add_outputs() : *root.add_initial();
  definition.set_name(unmeasured.name);
  if (delays) {
    definition.set_expression(
        absl::StrCat("delay(", unmeasured.source, ", ", tables::Shortest(unmeasured.time), ")"));
    return;
  }
  constexpr double kNearStart = 0.1;  // Of a spread: about what noise does to a repeated start.
  std::string own_start;
  for (int s = 0; s < samples.MeasuredStates(); ++s) {
    const double start = samples.x[s][first];
    absl::StrAppendFormat(&own_start, "%sabs(start(%s) %c %s) <= %.2g", s > 0 ? " and " : "",
                          samples.names[s], start < 0 ? '+' : '-',
                          tables::Shortest(std::abs(start)),
                          kNearStart * SpreadOf(samples.x[s], samples.pieces).deviation);
  }
  const auto fitted = unmeasured.starts.find(PieceOf(samples.pieces, first).trajectory);
  definition.set_expression(absl::StrFormat(
      "if(%s, %.8g, %s)", own_start,
      fitted != unmeasured.starts.end() ? fitted->second
                                        : samples.x[samples.VariableNamed(unmeasured.name)][first],
      unmeasured.at_rest));
}

}  // namespace

v1::Model SurrogateModel(const Samples& samples, const Library& library, const Regression& fit) {
  const std::span<const Piece> pieces = PiecesOf(fit.pieces, fit.pieces[0].trajectory);
  const std::size_t first = pieces.front().begin;
  const std::size_t last = pieces.back().end - 1;
  v1::Model model;
  model.set_format(language::kFormat);
  model.set_name("surrogate");
  if (samples.time_name != "t") model.set_time(samples.time_name);
  v1::Component& root = *model.mutable_root();
  root.set_description(absl::StrCat("Fitted to ", RowCount(fit.pieces), " rows of ",
                                    samples.sources[0],
                                    samples.sources.size() > 1 ? " and other data." : "."));
  for (int v = 0; v < samples.variables(); ++v) {
    const std::string& name = samples.names[v];
    if (v < samples.states) {
      v1::Definition& rate = *root.add_odes();
      rate.set_name(name);
      rate.set_expression(RateExpression(library, fit.coefficients[v]));
    }
    if (const Unmeasured* unmeasured = samples.FindUnmeasured(v)) {
      AddUnmeasured(samples, *unmeasured, first, root);
      continue;
    }
    v1::Definition& value = v < samples.states ? *root.add_initial() : *root.add_inputs();
    value.set_name(name);
    value.set_number(v < samples.states ? samples.x[v][first]
                                        : SpreadOf(samples.x[v], pieces).mean);
    v1::PortLabel& label = *root.add_ports();
    label.set_name(name);
    label.set_unit(samples.units[v]);
    for (const double end : RangeOf(samples.x[v], fit.pieces)) label.add_range(end);
  }
  v1::SimulationDefaults& simulation = *model.mutable_simulation();
  simulation.set_t_start(samples.t[first]);
  simulation.set_t_end(samples.t[last]);
  const Piece longest = std::ranges::max(pieces, {}, &Piece::size);
  simulation.set_dt(
      TidyStep(samples.t[longest.end - 1] - samples.t[longest.begin], longest.size() - 1));
  return model;
}

}  // namespace malkus::identify
