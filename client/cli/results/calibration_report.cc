#include "client/cli/results/calibration_report.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "client/cli/report/html.h"
#include "client/cli/report/marks.h"
#include "client/cli/results/calibration_text.h"

namespace malkus::cli {
namespace {

using HtmlRows = std::vector<std::vector<Html>>;

// The first column holds users' names, and the others hold numbers.
Html TableOfFigures(const Cells& cells) {
  HtmlRows rows = {{cells[0].begin(), cells[0].end()}};
  for (const auto& row : std::span(cells).subspan(1)) {
    rows.push_back({Code(row[0])});
    for (const std::string& cell : std::span(row).subspan(1))
      rows.back().emplace_back(TypesetNumber(cell));
  }
  return Table(rows);
}

Html CalibrationTiles(const v1::CalibrateRequest& request, const v1::CalibrationResult& result) {
  using enum Tile::Tone;
  std::vector<Tile> tiles;
  if (!result.converged()) {
    tiles.push_back({"not converged", "so the values are only where the search stopped", kBad});
  } else {
    const auto determined = std::ranges::count_if(result.estimates(), &v1::Estimate::has_std_error);
    tiles.push_back({absl::StrCat(determined, " of ", result.estimates_size()),
                     "estimates have an error bar",
                     determined == result.estimates_size() ? kPlain : kDoubtful});
    if (request.evaluate()) tiles.push_back({"no search", "so the values are the guesses"});
    if (result.starts() > 1) {
      tiles.push_back({absl::StrCat(result.starts_at_optimum(), " of ", result.starts()),
                       "searches ended at this optimum"});
    }
  }
  tiles.push_back({absl::StrCat(result.measurements()), "measurements"});
  tiles.push_back(result.has_chi2() ? Tile{ShortNumber(result.chi2()), "chi-squared"}
                                    : Tile{ShortNumber(result.rss()), "residual sum of squares"});
  tiles.push_back({ShortNumber(result.negative_log_likelihood(), 5), "negative log-likelihood"});
  if (result.has_negative_log_posterior())
    tiles.push_back({ShortNumber(result.negative_log_posterior(), 5), "negative log-posterior"});
  return Tiles(tiles);
}

std::string DrawPoints(std::span<const double> t, std::span<const double> values, const Axis& x,
                       const Axis& y) {
  Dots dots = NewDots();
  for (std::size_t i = 0; i < std::min(t.size(), values.size()); ++i) {
    if (std::isfinite(t[i]) && std::isfinite(values[i])) dots.Add(t[i], values[i], {true});
  }
  return DrawDots(dots, 0, x, y);
}

// The data and the model above, and the residuals below.
Html CurveFigure(const v1::Curve& curve) {
  const auto of = [](const auto& list) -> std::span<const double> {
    return absl::MakeConstSpan(list);
  };
  std::vector<double> residuals(std::min(curve.measured_size(), curve.fitted_size()));
  for (int i = 0; i < std::ssize(residuals); ++i)
    residuals[i] = curve.measured(i) - curve.fitted(i);
  const Range span = RangeOf({of(curve.t()), of(curve.curve_t())});
  // A wide band, or a model that runs away, must not flatten the data.
  const Range data = RangeOf({of(curve.measured())});
  const Range all =
      RangeOf({of(curve.measured()), of(curve.curve()), of(curve.low()), of(curve.high())});
  const double room = data.high > data.low ? data.high - data.low : HUGE_VAL;
  const Range errors = RangeOf({residuals});
  const double largest = std::max({-errors.low, errors.high, 0.0});
  const std::vector<double> ends = {span.low, span.high};
  const std::vector<double> zeros = {0, 0};
  const Plot fit = {
      .y_label = curve.column(),
      .series = {{.x = of(curve.curve_t()),
                  .y = of(curve.curve()),
                  .colour = 1,
                  .markers = !curve.axis().empty()}},
      .x_range = span,
      .y_range = Range{std::max(all.low, data.low - room), std::min(all.high, data.high + room)},
      .height = 260,
      .x_margin = 0.01,
      .marks = [&](const Axis& x, const Axis& y) {
        return DrawBand(of(curve.curve_t()), of(curve.low()), of(curve.high()), 1, x, y) +
               DrawPoints(of(curve.t()), of(curve.measured()), x, y);
      }};
  const Plot left_over = {.x_label = curve.axis().empty() ? "t" : curve.axis(),
                          .y_label = "residual",
                          .series = {{.x = ends, .y = zeros, .colour = 1, .width = 1}},
                          .x_range = span,
                          .y_range = Range{-largest, largest},
                          .height = 160,
                          .x_margin = 0.01,
                          .marks = [&](const Axis& x, const Axis& y) {
                            return DrawPoints(of(curve.t()), residuals, x, y);
                          }};
  return Figure({fit, left_over},
                Code(curve.column()) + (curve.dataset().empty() ? "" : " in " + curve.dataset()));
}

Html CurveFigures(const v1::CalibrationResult& result) {
  constexpr int kMostCurves = 48;  // A few megabytes of pictures.
  const bool has_band = std::ranges::any_of(result.curves(), &v1::Curve::low_size);
  Html figures = Paragraph(absl::StrCat(
      "Dots are measurements, and the line is the model. ",
      has_band ? "The shade is the 95 % band of the line itself, without the noise. " : "",
      "A residual is a measurement less the model. If the model is right, the residuals scatter "
      "around zero with no pattern."));
  for (int i = 0; i < std::min(result.curves_size(), kMostCurves); ++i)
    figures += CurveFigure(result.curves(i));
  if (result.curves_size() <= kMostCurves) return figures;
  return figures + Paragraph(absl::StrCat("These are the first ", kMostCurves, " of ",
                                          result.curves_size(), " curves."));
}

// The waterfall plot.
Html OptimaFigure(const v1::CalibrationResult& result) {
  std::vector<double> ranks;
  std::vector<double> heights;
  for (const double each : result.optima()) {
    ranks.push_back(static_cast<double>(ranks.size() + 1));
    heights.push_back(1 + each - result.optima(0));
  }
  const Plot plot = {.x_label = "search, best first",
                     .y_label = "1 + distance from the best",
                     .series = {{.x = ranks, .y = heights, .colour = 1, .markers = true}},
                     .log_y = true,
                     .x_margin = 0.01};
  return Paragraph(
             "Each dot is the negative logarithm at which a search ended. A level stretch is an "
             "optimum that several have "
             "found. If there is none at the left, more searches may find a better one.") +
         Figure({plot}, "Where the searches ended");
}

Html CorrelationCell(double value) {
  constexpr double kStrong = 0.9;
  const std::string text = TypesetNumber(absl::StrFormat("%.3f", value));
  return std::abs(value) < kStrong ? text : Html::Element("span", text, "flagged");
}

// The lower half of the matrix, or else as many of the strongest pairs as that has rows.
Html CorrelationTable(const v1::CalibrationResult& result, const std::vector<int>& shown) {
  constexpr std::size_t kMostInMatrix = 12;
  const auto name = [&](int i) { return Code(result.estimates(i).path()); };
  const auto at = [&](std::pair<int, int> pair) {
    return result.correlations(pair.first * result.estimates_size() + pair.second);
  };
  if (shown.size() <= kMostInMatrix) {
    HtmlRows rows = {{""}};
    // Paths can be long, so the columns go by number.
    for (std::size_t i = 0; i < shown.size(); ++i) {
      rows[0].emplace_back(absl::StrCat(i + 1));
      rows.push_back({absl::StrCat(i + 1, ". ") + name(shown[i])});
      for (std::size_t j = 0; j < shown.size(); ++j)
        rows.back().push_back(j < i    ? CorrelationCell(at({shown[i], shown[j]}))
                              : j == i ? "1"
                                       : "");
    }
    return Table(rows);
  }
  std::vector<std::pair<int, int>> pairs;
  for (std::size_t i = 0; i < shown.size(); ++i) {
    for (std::size_t j = i + 1; j < shown.size(); ++j) pairs.emplace_back(shown[i], shown[j]);
  }
  std::ranges::partial_sort(pairs, pairs.begin() + kMostInMatrix, std::greater(),
                            [&](auto pair) { return std::abs(at(pair)); });
  HtmlRows rows = {{"the strongest pairs", "", "correlation"}};
  for (const auto& pair : std::span(pairs).first(kMostInMatrix))
    rows.push_back({name(pair.first), name(pair.second), CorrelationCell(at(pair))});
  return Table(rows, 2);
}

void AddCorrelations(const v1::CalibrationResult& result, HtmlPage& page) {
  const int count = result.estimates_size();
  std::vector<int> shown;
  for (int i = 0; i < count; ++i) {
    if (result.estimates(i).has_std_error()) shown.push_back(i);
  }
  if (shown.size() < 2 || result.correlations_size() != count * count) return;
  page.AddSection("Correlations",
                  Paragraph("Near 1 or −1, a change in one estimate can be made up for by the "
                            "other, so the data say little about either alone.") +
                      CorrelationTable(result, shown));
}

}  // namespace

std::string CalibrationReport(const v1::CalibrateRequest& request,
                              const v1::CalibrationResult& result, const std::string& subject) {
  HtmlPage page("Calibration of " + subject,
                "The model against the measurements, and how well they determine its values.");
  page.Add(CalibrationTiles(request, result));
  const auto add_list = [&](const char* heading, const auto& sentences) {
    if (!sentences.empty())
      page.AddSection(heading, BulletList({sentences.begin(), sentences.end()}));
  };
  add_list("Warnings", result.warnings());
  if (!result.estimates().empty()) {
    const bool are_profiled = request.profile() && result.converged();
    page.AddSection(
        "Estimates",
        (are_profiled ? Paragraph("The intervals are from the profile likelihood.") : Html()) +
            TableOfFigures(EstimateCells(result)));
  }
  if (!result.curves().empty()) page.AddSection("Data against model", CurveFigures(result));
  if (result.optima_size() > 1) page.AddSection("Searches", OptimaFigure(result));
  if (!result.noise().empty())
    page.AddSection("Noise",
                    TableOfFigures(NoiseCells(result, request.noise() == v1::NOISE_RELATIVE)));
  AddCorrelations(result, page);
  add_list("Notes", result.notes());
  return page.Render();
}

}  // namespace malkus::cli
