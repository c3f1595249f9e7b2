#include "client/cli/results/calibration_text.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/session/session.h"

namespace malkus::cli {
namespace {

int DecadeOf(double value) { return static_cast<int>(std::floor(std::log10(std::abs(value)))); }

std::vector<std::string> RowOfEstimate(const v1::Estimate& estimate) {
  const double error = estimate.std_error();
  const auto end = [&](bool known, double value) { return known ? TextWithin(value, error) : ""; };
  const std::string low = end(estimate.has_low(), estimate.low());
  const std::string high = end(estimate.has_high(), estimate.high());
  std::string interval = low.empty() == high.empty() ? (low.empty() ? "" : low + " to " + high)
                         : low.empty()               ? "below " + high
                                                     : "above " + low;
  const char* standing = estimate.standing() == v1::Estimate::STANDING_UNDETERMINED
                             ? "not determined"
                         : estimate.standing() == v1::Estimate::STANDING_AT_BOUND ? "at its bound"
                                                                                  : "";
  if (*standing != '\0') interval = standing + (interval.empty() ? "" : "; " + interval);
  return {estimate.path(), TextWithin(estimate.value(), error),
          estimate.has_std_error() ? TextWithin(error, error) : "", interval};
}

Json CorrelationsJson(const v1::CalibrationResult& result) {
  const auto& estimates = result.estimates();
  const bool complete = result.correlations_size() == estimates.size() * estimates.size();
  Json rows = Json::array();
  for (int entry = 0; const v1::Estimate& one : estimates) {
    Json& row = rows.emplace_back(Json::array());
    for (const v1::Estimate& other : estimates) {
      const bool known = complete && one.has_std_error() && other.has_std_error();
      row.push_back(known ? Json(result.correlations(entry)) : Json());
      ++entry;
    }
  }
  return rows;
}

}  // namespace

std::string TextWithin(double value, double error) {
  if (!(error > 0) || !std::isfinite(error) || !std::isfinite(value) || value == 0)
    return SixDigits(value);
  constexpr int kMostDigits = 15;  // What a double always holds.
  const int decade = DecadeOf(value);
  const int digits = std::clamp(decade - DecadeOf(error) + 2, 2, kMostDigits);
  std::string text = absl::StrFormat("%.*e", digits - 1, value);
  if (decade < -4 || decade > 5) return text;
  return absl::StrFormat("%.*f", std::max(digits - 1 - decade, 0),
                         std::strtod(text.c_str(), nullptr));
}

Cells EstimateCells(const v1::CalibrationResult& result) {
  Cells rows = {{"estimate", "value", "std. error", "95 % interval"}};
  for (const v1::Estimate& estimate : result.estimates()) rows.push_back(RowOfEstimate(estimate));
  if (result.converged()) return rows;
  rows[0][1] = "stopped at";
  for (auto& row : rows) row.resize(2);
  return rows;
}

Cells NoiseCells(const v1::CalibrationResult& result, bool relative) {
  Cells rows = {{result.has_chi2() ? "observable" : "column", "measurements",
                 result.has_chi2() ? "rms residual" : "noise", "lag-one correlation"}};
  for (const v1::ColumnNoise& noise : result.noise()) {
    rows.push_back({noise.column(), absl::StrCat(noise.measurements()),
                    relative ? absl::StrFormat("%.3g %%", 100 * noise.deviation())
                             : absl::StrFormat("%.3g", noise.deviation()),
                    // Adding 0 turns -0 into 0.
                    absl::StrFormat("%.2f", std::round(100 * noise.correlation()) / 100 + 0.0)});
  }
  return rows;
}

std::string CalibrationText(const v1::CalibrationResult& result, bool relative) {
  std::string text;
  if (!result.estimates().empty()) text = AlignedText(EstimateCells(result), "lrrl") + "\n";
  if (!result.noise().empty()) text += AlignedText(NoiseCells(result, relative), "l") + "\n";
  absl::StrAppend(&text, "residual sum of squares: ", SixDigits(result.rss()), "\n");
  if (result.has_chi2()) absl::StrAppend(&text, "chi-squared: ", SixDigits(result.chi2()), "\n");
  // A PEtab problem's are compared by their differences, however large they are.
  const auto logarithm = [&](double value) {
    return result.has_chi2() && std::abs(value) < 1e9 ? absl::StrFormat("%.4f", value)
                                                      : SixDigits(value);
  };
  absl::StrAppend(&text, "negative log-likelihood: ", logarithm(result.negative_log_likelihood()),
                  "\n");
  if (result.has_negative_log_posterior())
    absl::StrAppend(&text, "negative log-posterior: ", logarithm(result.negative_log_posterior()),
                    "\n");
  if (result.converged() && result.starts() > 1) {
    absl::StrAppend(&text, result.starts_at_optimum(), " of ", result.starts(),
                    " searches ended at this optimum\n");
  }
  return text;
}

Json CalibrationJson(const v1::CalibrationResult& result) {
  const auto or_null = [](bool known, const auto& value) { return known ? Json(value) : Json(); };
  Json estimates = Json::object();
  for (const v1::Estimate& each : result.estimates()) {
    const std::string standing = v1::Estimate::Standing_Name(each.standing());
    estimates[each.path()] = {
        {"value", each.value()},
        {"std_error", or_null(each.has_std_error(), each.std_error())},
        {"low", or_null(each.has_low(), each.low())},
        {"high", or_null(each.has_high(), each.high())},
        {"guess", each.guess()},
        {"standing", or_null(each.standing() != v1::Estimate::STANDING_UNSPECIFIED,
                             EnumWord(standing, "STANDING_"))}};
  }
  Json noise = Json::object();
  for (const v1::ColumnNoise& each : result.noise()) {
    noise[each.column()] = {{"measurements", each.measurements()},
                            {"deviation", each.deviation()},
                            {"correlation", each.correlation()}};
  }
  Json all = {{"estimates", estimates},
              {"converged", result.converged()},
              {"rss", result.rss()},
              {"negative_log_likelihood", result.negative_log_likelihood()},
              {"measurements", result.measurements()},
              {"noise", noise},
              {"correlations", CorrelationsJson(result)},
              {"starts", result.starts()},
              {"starts_at_optimum", result.starts_at_optimum()},
              {"evaluations", result.evaluations()},
              {"notes", result.notes()},
              {"warnings", result.warnings()},
              {"statistics", StatisticsJson(result.statistics())}};
  if (!result.has_chi2()) return all;
  all["chi2"] = result.chi2();
  all["negative_log_posterior"] =
      or_null(result.has_negative_log_posterior(), result.negative_log_posterior());
  all["optima"] = result.optima();
  return all;
}

}  // namespace malkus::cli
