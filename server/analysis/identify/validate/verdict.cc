#include "server/analysis/identify/validate/verdict.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"

namespace malkus::identify {
namespace {

using Findings = std::vector<std::pair<Grade, std::string>>;

void JudgeRuns(const Evidence& evidence, Findings& findings) {
  if (!evidence.failure) {
    if (evidence.runs == 0) return;
    findings.emplace_back(Grade::kGood,
                          absl::StrFormat("it stays finite to the end of the data, from %d start%s",
                                          evidence.runs, evidence.runs == 1 ? "" : "s"));
    return;
  }
  // Noise can put a start where the true system, too, would run away.
  const int within = evidence.failed_within_data;
  findings.emplace_back(
      within > (evidence.IsNoisy() ? evidence.runs / 2 : 0) ? Grade::kBad : Grade::kDoubtful,
      absl::StrFormat("%d of %d runs fail%s; one at t = %.6g: %s",
                      within > 0 ? within : evidence.failed_beyond_data, evidence.runs,
                      within > 0 ? "" : " past the end of the data", evidence.failure->t,
                      evidence.failure->cause));
}

void JudgeOtherStarts(const Evidence& evidence, std::span<const std::string> names,
                      Findings& findings) {
  if (evidence.failed_from_other_starts == 0) return;
  constexpr std::size_t kMostShown = 4;
  std::string start;
  for (std::size_t s = 0; s < std::min(kMostShown, evidence.bad_start.size()); ++s)
    absl::StrAppendFormat(&start, "%s%s = %.3g", s > 0 ? ", " : "", names[s],
                          evidence.bad_start[s]);
  findings.emplace_back(
      Grade::kDoubtful,
      absl::StrFormat("it fails from %d of %d other starts within the data's range, such as %s%s",
                      evidence.failed_from_other_starts, evidence.other_starts, start,
                      evidence.bad_start.size() > kMostShown ? ", ..." : ""));
}

// Standing still is right for about a thirtieth of a period. A good model is right for a quarter at
// least, and one that is right for less than a twelfth has learnt little more than the slope.
constexpr double kGoodSkill = 30.0 / 4;
constexpr double kLeastSkill = 30.0 / 12;

void JudgeForecasts(const Evidence::Forecasts& forecasts, Findings& findings) {
  if (!forecasts.held_out) {
    findings.emplace_back(
        Grade::kGood,
        "one quarter of the data holds nearly all their movement, so it could not be held out");
  }
  if (forecasts.count == 0) {
    findings.emplace_back(Grade::kDoubtful, "the data are too short to test a forecast on");
  } else if (forecasts.lower_bound) {
    findings.emplace_back(Grade::kGood,
                          absl::StrFormat("most forecasts of held-out data are still right when "
                                          "those end, after a time of about %.3g",
                                          forecasts.horizon));
  } else {
    const double skill = forecasts.horizon / forecasts.persistence;
    findings.emplace_back(
        skill >= kGoodSkill    ? Grade::kGood
        : skill >= kLeastSkill ? Grade::kDoubtful
                               : Grade::kBad,
        absl::StrFormat("it predicts held-out data for a time of %s%.3g, where assuming no change "
                        "holds for %.3g",
                        skill < kGoodSkill ? "only " : "", forecasts.horizon,
                        forecasts.persistence));
  }
}

void JudgeStatistics(const Evidence& evidence, std::span<const std::string> names,
                     Findings& findings) {
  const std::size_t before = findings.size();
  constexpr double kLeastShown = 1e-3;  // No deviation is known more exactly.
  double worst = kLeastShown;
  for (std::size_t s = 0; s < evidence.states.size(); ++s) {
    const Evidence::State& state = evidence.states[s];
    if (state.spread == 0) continue;
    worst = std::max(worst, state.Ratio() - 1);
    if (state.Agrees()) continue;
    findings.emplace_back(
        state.IsWithin(kResembling) ? Grade::kDoubtful : Grade::kBad,
        absl::StrFormat("in the long run %s has mean %.3g and standard deviation %.3g, where the "
                        "data have %.3g and %.3g",
                        names[s], state.mean, state.std, state.data_mean, state.data_std));
  }
  if (evidence.ending && !evidence.ending->second.Agrees()) {
    const auto& [s, end] = *evidence.ending;
    findings.emplace_back(
        end.IsWithin(kResembling) ? Grade::kDoubtful : Grade::kBad,
        absl::StrFormat("in the last quarter %s has a standard deviation of %.3g, where the data "
                        "have %.3g",
                        names[s], end.std, end.data_std));
  }
  if (findings.size() > before) return;
  findings.emplace_back(Grade::kGood,
                        absl::StrFormat("its long-run behaviour is that of the data, with standard "
                                        "deviations within %.2g %%",
                                        100 * worst));
  if (!evidence.late_start) return;
  findings.emplace_back(
      Grade::kGood, absl::StrFormat("a slight change of an early start changes how a run ends, so "
                                    "the long run is compared from as late as t = %.6g",
                                    *evidence.late_start));
}

}  // namespace

Verdict Judge(const Evidence& evidence, std::span<const std::string> names,
              std::span<const std::string> doubts) {
  Findings findings;
  bool all_signal = true;
  for (std::size_t s = 0; s < evidence.states.size(); ++s) {
    if (evidence.states[s].noise < kMostlyNoise) continue;
    all_signal = false;
    findings.emplace_back(Grade::kBad,
                          names[s] + " cannot be told from noise, so no equation predicts it");
  }
  JudgeRuns(evidence, findings);
  JudgeOtherStarts(evidence, names, findings);
  if (all_signal) JudgeForecasts(evidence.forecasts, findings);
  if (all_signal && evidence.has_statistics) JudgeStatistics(evidence, names, findings);
  for (const std::string& doubt : doubts) findings.emplace_back(Grade::kDoubtful, doubt);
  std::ranges::stable_sort(findings, {}, &Findings::value_type::first);
  Verdict verdict = {findings.front().first};
  for (auto& [grade, reason] : findings) verdict.reasons.push_back(std::move(reason));
  return verdict;
}

}  // namespace malkus::identify
