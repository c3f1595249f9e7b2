#include "client/cli/results/fit_report.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "client/cli/results/fit_text.h"
#include "client/cli/results/sweep/sink.h"

namespace malkus::cli {
namespace {

constexpr int kMostPlottedStates = 6;

std::span<const double> Numbers(const auto& values) { return absl::MakeConstSpan(values); }

Html Sentences(const google::protobuf::RepeatedPtrField<std::string>& sentences) {
  return sentences.empty() ? Html() : BulletList({sentences.begin(), sentences.end()});
}

Html SummaryTiles(const v1::FitResult& result) {
  std::vector<Tile> tiles;
  const v1::Validation& validation = result.validation();
  if (result.has_validation()) {
    tiles.push_back(VerdictTile(validation, "verdict"));
    tiles.push_back(
        {(validation.horizon_is_lower_bound() ? "≥ " : "") + ShortNumber(validation.horizon(), 3),
         "prediction horizon, against " + ShortNumber(validation.persistence_horizon(), 3) +
             " for assuming no change"});
  }
  int terms = 0;
  for (const v1::FittedEquation& equation : result.equations()) terms += equation.terms_size();
  tiles.push_back({absl::StrCat(terms), absl::StrCat("terms, from ", result.candidate_count(),
                                                     " candidates for each equation")});
  tiles.push_back({absl::StrCat(result.rows_used()), "rows used"});
  if (validation.has_speedup()) {
    tiles.push_back(
        {ShortNumber(validation.speedup(), 2) + " ×", "as fast to solve as the full model"});
  }
  return Tiles(tiles);
}

Html EquationsCard(const v1::FitResult& result) {
  Html lines;
  for (const v1::FittedEquation& equation : result.equations())
    lines += TypesetEquation(equation.state(), ShownTerms(equation));
  return Html::Element("div", lines, "card");
}

Html IntervalTable(const v1::FitResult& result) {
  std::vector<std::vector<Html>> rows = {
      {"Equation", "Term", "Coefficient", "Inclusion", "95 % interval"}};
  for (const auto& [state, coefficient, term] : NotableTerms(result)) {
    rows.push_back({TypesetTerm(state) + "′", TypesetTerm(term.name()), ShortNumber(coefficient, 6),
                    ShortNumber(term.inclusion(), 2),
                    ShortNumber(term.low(), 6) + " to " + ShortNumber(term.high(), 6)});
  }
  return rows.size() > 1 ? Table(rows, 2) : Html();
}

Html LongRunTable(const v1::Validation& validation) {
  std::vector<std::vector<Html>> rows = {{"State", "Mean, data", "Mean, surrogate",
                                          "Std. dev., data", "Std. dev., surrogate", "Distance"}};
  for (const v1::StateStatistics& state : validation.statistics()) {
    rows.push_back({TypesetTerm(state.state()), ShortNumber(state.data_mean(), 3),
                    ShortNumber(state.surrogate_mean(), 3), ShortNumber(state.data_std(), 3),
                    ShortNumber(state.surrogate_std(), 3), ShortNumber(state.distance(), 2)});
  }
  return rows.size() > 1 ? Table(rows) : Html();
}

// The data's range and a little more, so that a surrogate that runs away does not flatten them.
Range AroundData(const v1::Comparison& comparison, int state) {
  const Range data = RangeOf({Numbers(comparison.data(state).values())});
  const Range both = RangeOf(
      {Numbers(comparison.data(state).values()), Numbers(comparison.surrogate(state).values())});
  const double room = data.high - data.low;
  return {std::max(both.low, data.low - room), std::min(both.high, data.high + room)};
}

// `span` is the time to show, if the comparison is long.
Html TimeSeriesFigure(const v1::Comparison& comparison, double span) {
  std::span<const double> t = Numbers(comparison.t());
  const double end = t.front() + span;
  t = t.first(std::max(std::min<std::size_t>(t.size(), 500),
                       static_cast<std::size_t>(std::ranges::upper_bound(t, end) - t.begin())));
  std::vector<Plot> plots;
  for (int s = 0; s < std::min(comparison.data_size(), kMostPlottedStates); ++s) {
    plots.push_back(
        {.y_label = comparison.data(s).name(),
         .series = {{s == 0 ? "data" : "", t, Numbers(comparison.data(s).values()), 0},
                    {s == 0 ? "surrogate" : "", t, Numbers(comparison.surrogate(s).values()), 1}},
         .y_range = AroundData(comparison, s),
         .height = 180});
  }
  plots.back().x_label = "t";
  return Figure(plots,
                "One run of the surrogate, never corrected. If the system is chaotic, even its "
                "true equations part from the data.");
}

Html TestSection(const v1::TestScore& test) {
  std::vector<std::vector<Html>> rows = {{"State", "RMSE", "Std. dev., data"}};
  for (const v1::StateError& error : test.errors()) {
    rows.push_back({TypesetTerm(error.state()), ShortNumber(error.rmse(), 3),
                    ShortNumber(error.data_std(), 3)});
  }
  const Html score =
      test.has_failure() ? BulletList({"The run " + FailureText(test.failure())}) : Table(rows);
  return test.comparison().t().empty() ? score
                                       : score + TimeSeriesFigure(test.comparison(), HUGE_VAL);
}

Html PhasePortraits(const v1::Comparison& comparison) {
  Html portraits;
  for (int s = 1; s < std::min(comparison.data_size(), 4); ++s) {
    std::vector<Html> pair;
    for (const int colour : {0, 1}) {
      const auto& columns = colour == 0 ? comparison.data() : comparison.surrogate();
      const Plot plot = {.x_label = columns[0].name(),
                         .y_label = columns[s].name(),
                         .series = {{.x = Numbers(columns[0].values()),
                                     .y = Numbers(columns[s].values()),
                                     .colour = colour,
                                     .width = 0.8,
                                     .opacity = 0.8}},
                         .x_range = AroundData(comparison, 0),
                         .y_range = AroundData(comparison, s),
                         .width = 460,
                         .height = 340};
      pair.push_back(Figure({plot}, colour == 0 ? "Data" : "Surrogate"));
    }
    portraits += SideBySide(pair);
  }
  return portraits;
}

Html ErrorFigure(const v1::FitResult& result) {
  std::vector<double> counts(100);
  std::iota(counts.begin(), counts.end(), 0);
  Plot plot = {
      .x_label = "number of terms", .y_label = "error in the rate", .log_y = true, .height = 320};
  for (int s = 0; s < std::min(result.equations_size(), kMostPlottedStates); ++s) {
    const v1::FittedEquation& equation = result.equations(s);
    const auto chosen = std::ranges::count(equation.terms(), false, &v1::FittedTerm::fixed);
    plot.series.push_back({.name = absl::StrCat(equation.state(), "′ (", chosen, " chosen)"),
                           .x = counts,
                           .y = Numbers(equation.error_by_term_count()),
                           .colour = s,
                           .markers = true});
  }
  return Figure({plot},
                "The weighted error of the best terms of each number, over the error with none. It "
                "should fall steeply up to the number chosen, and then level off.");
}

}  // namespace

Tile VerdictTile(const v1::Validation& validation, const Html& label) {
  using enum Tile::Tone;
  const std::string word = VerdictWord(validation);
  return {word, label, word == "good" ? kGood : word == "bad" ? kBad : kDoubtful};
}

std::string FitReport(const v1::FitResult& result, const std::string& subject) {
  HtmlPage page("Equations of " + subject,
                "What sparse regression found, and how far it can be trusted.");
  page.Add(SummaryTiles(result));
  page.AddSection("Equations", EquationsCard(result) + IntervalTable(result));
  const v1::Validation& validation = result.validation();
  if (result.has_validation()) {
    page.AddSection(absl::StrCat("The verdict is ", VerdictWord(validation)),
                    Sentences(validation.reasons()) + LongRunTable(validation));
  }
  if (!result.warnings().empty() || !result.notes().empty()) {
    page.AddSection("About the data", Sentences(result.warnings()) + Sentences(result.notes()));
  }
  if (!validation.comparison().t().empty()) {
    // About twenty swings of the signal stay legible.
    page.AddSection(
        "Data against surrogate",
        TimeSeriesFigure(validation.comparison(), 400 * validation.persistence_horizon()));
    if (validation.comparison().data_size() > 1)
      page.AddSection("Phase portraits", PhasePortraits(validation.comparison()));
  }
  for (const v1::TestScore& test : result.tests())
    page.AddSection("Test on " + test.name() + ", which the fit did not see", TestSection(test));
  page.AddSection("Error against number of terms", ErrorFigure(result));
  return page.Render();
}

}  // namespace malkus::cli
