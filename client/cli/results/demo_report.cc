// The demo's report.html.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/cli/results/demo_findings.h"
#include "client/cli/results/fit_report.h"
#include "client/cli/results/fit_text.h"

namespace malkus::cli {
namespace {

constexpr int kWheelColour = 0;
constexpr int kSurrogateColour = 1;

// The letters of the textbook.
std::string Symbols(const std::string& text) {
  return absl::StrReplaceAll(text, {{"omega", "ω"}, {"x_total", "x"}, {"y_total", "y"}});
}

Html Symbol(const char* name) { return TypesetTerm(Symbols(name)); }

Html Headline(const Findings& findings, const std::vector<TermPair>& pairs) {
  int found = 0;
  double furthest = 0;
  for (const TermPair& pair : pairs) {
    found += static_cast<int>(pair.fitted.has_value());
    furthest = std::max(furthest, std::abs(pair.Difference().value_or(0)));
  }
  const double wheel_seconds = findings.wheel.summary.statistics().solve_seconds();
  const double surrogate_seconds = findings.surrogate.summary.statistics().solve_seconds();
  std::vector<Tile> tiles = {
      {absl::StrFormat("%.1f ms", 1e3 * wheel_seconds), "to solve the wheel for 5,000 time units"},
      {absl::StrCat(found, " terms"),
       absl::StrCat("chosen from ", kDemoStates.size() * findings.fit.candidate_count(),
                    " candidates")},
      {absl::StrFormat("%.1f %%", 100 * furthest), "at most from a published coefficient"},
      {absl::StrFormat("%.1f×", wheel_seconds / surrogate_seconds), "speed-up from the surrogate"},
  };
  tiles.push_back(VerdictTile(findings.fit.validation(), "is the verdict on held-out data"));
  return Tiles(tiles);
}

Series Against(const client::Trajectory& run, const char* column, Range time, int colour) {
  return {.x = During(run, "t", time.low, time.high),
          .y = During(run, column, time.low, time.high),
          .colour = colour};
}

Html WheelSection(const Findings& findings) {
  std::vector<Plot> plots;
  for (const char* state : kDemoStates) {
    plots.push_back({.y_label = Symbols(state),
                     .series = {Against(findings.wheel, state, {0, 1'000}, kWheelColour)},
                     .height = plots.empty() ? 200 : 140});
  }
  plots.back().x_label = "time";
  plots.back().height += 18;
  return Paragraph(
             "Water pours into whichever bucket is on top, and leaks out of all twenty. The wheel "
             "turns one way, slows and reverses, and never repeats itself. " +
             Symbol("omega") + " is its angular speed, and (" + Symbol("x_total") + ", " +
             Symbol("y_total") +
             ") is the centre of mass of wheel and water. In the files they are " + Code("omega") +
             ", " + Code("x_total") + " and " + Code("y_total") + ".") +
         Figure(plots,
                "The first fifth of the run. For the first 100 time units the wheel is still "
                "filling, so the fit leaves them out.");
}

Html Equations(const std::vector<TermPair>& pairs, Coefficient coefficient) {
  Html equations;
  for (const char* state : kDemoStates) {
    std::vector<ShownTerm> terms = TermsOf(pairs, state, coefficient);
    for (ShownTerm& term : terms) term.name = Symbols(term.name);
    equations += TypesetEquation(Symbols(state), terms);
  }
  return equations;
}

Html EquationSection(const std::vector<TermPair>& pairs) {
  const auto number = [](std::optional<double> value) {
    return value ? TypesetNumber(CoefficientText(*value)) : "none";
  };
  std::vector<std::vector<Html>> rows = {{"Equation", "Term", "Fitted", "Published", "Difference"}};
  for (const TermPair& pair : pairs) {
    const std::optional<double> difference = pair.Difference();
    rows.push_back({TypesetTerm(Symbols(pair.state)) + "′", TypesetTerm(Symbols(pair.term)),
                    number(pair.fitted), number(pair.published),
                    difference ? absl::StrFormat("%.1f %%", 100 * std::abs(*difference)) : ""});
  }
  return Paragraph(
             "The fit saw those three columns and nothing of the model. From all their products up "
             "to the second degree it chose the terms below, which are Lorenz's equations at "
             "another scale. The coefficients that Collimator published have one or two digits.") +
         SideBySide({Card("Fitted by Malkus", Equations(pairs, &TermPair::fitted)),
                     Card("Published by Collimator", Equations(pairs, &TermPair::published))}) +
         Table(rows, 2);
}

Html Butterfly(const Findings& findings, const client::Trajectory& run, int colour,
               const char* title) {
  const auto range = [&](const char* column) {
    return RangeOf({Settled(findings.wheel, column), Settled(findings.surrogate, column)});
  };
  // With depth in place of height, the butterfly stands as Lorenz drew it.
  std::vector<double> depth;
  for (const double y : Settled(run, "y_total")) depth.push_back(-y);
  const Range height = range("y_total");
  const Plot plot{.x_label = "ω",
                  .y_label = "−y",
                  .series = {{.x = Settled(run, "omega"),
                              .y = depth,
                              .colour = colour,
                              .width = 0.3,
                              .opacity = 0.75}},
                  .x_range = range("omega"),
                  .y_range = Range{-height.high, -height.low},
                  .width = 460,
                  .height = 400};
  return Card(title, Html::Drawing({&plot, 1}));
}

Html FigureTable(const char* heading, const std::vector<FigurePair>& figures) {
  std::vector<std::vector<Html>> rows = {{heading, "Wheel", "Surrogate"}};
  for (const FigurePair& figure : figures) {
    rows.push_back({Symbols(figure.label), figure.wheel, figure.surrogate});
  }
  return Table(rows);
}

Html SurrogateSection(const Findings& findings) {
  const double start = findings.surrogate.column("t").front();
  const Range time{start, start + 300};
  Plot forecast{.x_label = "time",
                .y_label = "ω",
                .series = {Against(findings.wheel, "omega", time, kWheelColour),
                           Against(findings.surrogate, "omega", time, kSurrogateColour)},
                .height = 260};
  forecast.series[0].name = "wheel";
  forecast.series[1].name = "surrogate";
  return Paragraph(
             "The equations went back to the server as an ordinary model, and ran from the wheel's "
             "own state. Chaos magnifies any difference, so the two must part in the end. What a "
             "good surrogate keeps is the attractor: its shape and its statistics.") +
         Figure({forecast}) +
         SideBySide({Butterfly(findings, findings.wheel, kWheelColour, "The wheel: 22 states"),
                     Butterfly(findings, findings.surrogate, kSurrogateColour,
                               "The surrogate: 3 states")}) +
         SideBySide({FigureTable("Attractor", CompareAttractors(findings)),
                     FigureTable("Cost", CompareCosts(findings))});
}

Html VerdictSection(const v1::FitResult& fit) {
  std::vector<Html> reasons;
  for (const std::string& reason : fit.validation().reasons())
    reasons.emplace_back(Symbols(reason));
  return Paragraph(
             "A good regression need not make a good simulator, so the server also ran the "
             "equations against rows that they were not fitted to. Its verdict is " +
             Html::Element("strong", VerdictWord(fit.validation())) + ".") +
         BulletList(reasons);
}

}  // namespace

std::string DemoReport(const Findings& findings) {
  const std::vector<TermPair> pairs = CompareWithPublished(findings.fit);
  HtmlPage page("A chaotic waterwheel in three equations",
                "A model of twenty leaky buckets on a wheel was compiled and simulated. From its "
                "motion alone, sparse regression (SINDy) found a surrogate with three states.");
  page.Add(Headline(findings, pairs));
  page.AddSection("The wheel", WheelSection(findings));
  page.AddSection("The equations", EquationSection(pairs));
  page.AddSection("The surrogate", SurrogateSection(findings));
  page.AddSection("The verdict", VerdictSection(findings.fit));
  page.AddSection(
      "Do it yourself",
      Paragraph("The files beside this page come from three steps, which work on any model.") +
          CodeBlock("malkus simulate waterwheel --record omega,x_cm,y_cm,x_total,y_total -o "
                    "waterwheel.csv\n"
                    "malkus fit waterwheel.csv --states omega,x_total,y_total --after 100 -o "
                    "surrogate.yaml\n"
                    "malkus simulate surrogate.yaml -o surrogate.csv"));
  return page.Render();
}

}  // namespace malkus::cli
