#include "server/analysis/identify/grow/growth.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "server/analysis/identify/grow/box.h"
#include "server/analysis/identify/prepare/statistics.h"

namespace malkus::identify {
namespace {

// Terms that still change after this many rounds go round in a circle.
constexpr int kMostRounds = 4;
// A term must explain this share of the rate, which a solver's error does not reach.
constexpr double kResolutionOfRate = 1e-4;
// No error in the estimate of the noise makes chi2 larger by this factor.
constexpr double kMostExcessOfNoise = 3;
// So many of a search's equations are scored under their own weights.
constexpr std::size_t kMostRescored = 16;

// The state, the variables of its equation, and then the others.
std::vector<int> ByPromise(std::span<const int> usable, int state, const Equation& equation) {
  std::vector<int> order(usable.begin(), usable.end());
  std::ranges::stable_sort(order, {}, [&](int v) {
    return v == state ? 0 : equation.Reads(v) ? 1 : 2;
  });
  return order;
}

Criterion CriterionOf(const WeakScores& scores, bool noise_only) {
  const auto windows = static_cast<double>(scores.count());
  const std::vector<double>& target = scores.target();
  const double signal = std::inner_product(target.begin(), target.end(), target.begin(), 0.0);
  const double floor = kResolutionOfRate * kResolutionOfRate * signal;
  return {.windows = windows,
          .rows = static_cast<double>(scores.form().rows()),
          .floor = floor,
          .knee = noise_only ? kMostExcessOfNoise * (windows + floor) : 0};
}

// Under its own weights, after a few Gauss-Newton steps.
Candidate Rescored(WeakScores& scores, const Criterion& criterion, Equation equation,
                   double hopeless) {
  constexpr int kMostSteps = 3;
  constexpr double kSettled = 0.3;  // A cost far below any price.
  Candidate best = {equation};
  for (int step = 0; step <= kMostSteps; ++step) {
    const double chi2 = scores.Take(equation);
    const double cost = criterion.Cost(chi2, equation);
    const bool stalled = !(cost < best.cost - kSettled);
    if (cost < best.cost) best = {equation, chi2, cost};
    if (stalled || step == kMostSteps) break;
    scores.Pose(0);
    Candidate next = FitTerms(scores, equation.terms);
    const double promised = criterion.Cost(next.chi2, equation);
    if (!(promised < std::min(hopeless, cost - kSettled))) break;
    equation = std::move(next.equation);
  }
  return best;
}

// The cheapest, and the cheapest of each length, which other weights may suit better. Those that
// only add to the best are many and tell little, so few of them stay. `known` always does.
std::vector<Candidate> Shortlist(const std::vector<Candidate>& met, const Equation& known) {
  constexpr int kMostExtensions = 3;
  constexpr int kLeadersOfLength = 2;
  const Candidate& best = met[0];
  std::vector<Candidate> kept;
  std::vector<int> of_length(best.equation.terms.size() + 2);
  int extensions = 0;
  for (const Candidate& each : met) {
    const std::size_t length = each.equation.terms.size();
    const bool extends =
        length > best.equation.terms.size() && each.equation.HasTermsOf(best.equation);
    if (extends && ++extensions > kMostExtensions && !each.equation.IsLike(known)) continue;
    const bool leads = length < of_length.size() && of_length[length]++ < kLeadersOfLength;
    const bool near = each.cost < best.cost + kOutOfTheRace && kept.size() < kMostRescored;
    if (leads || near || each.equation.IsLike(known)) kept.push_back(each);
  }
  return kept;
}

}  // namespace

double UncertaintyOf(const WeakForm& form, std::span<const Noise> noise, int state,
                     const Equation& equation) {
  WeakScores scores(form, {noise.begin(), noise.end()}, state);
  if (scores.Take(equation) == HUGE_VAL) return 0;
  scores.AllowForIntegration();
  const double chi2 = scores.Weigh(0);
  scores.Pose(0);
  if (const Criterion own = CriterionOf(scores, /*noise_only=*/true); chi2 + own.floor >= own.knee)
    scores.Pose(scores.Misfit());
  const Basis basis = LinearisedTerms(scores, equation);
  const Box box(scores.form().x());
  std::vector<std::vector<double>> slopes;
  for (const Formula& term : equation.terms) slopes.push_back(box.Rates({{term}, {1}}));
  for (const auto& [k, term] : Nudged(equation.terms)) {
    std::vector<double> slope = box.Rates({{term}, {1}});
    for (std::size_t i = 0; i < slope.size(); ++i)
      slope[i] = equation.coefficients[k] * (slope[i] - slopes[k][i]) / kNudgeOfConstant;
    slopes.push_back(std::move(slope));
  }
  if (slopes.empty() || basis.size() < slopes.size()) return 0;
  const double variance =
      basis.SquaredResidual() / static_cast<double>(scores.count() - basis.size());
  std::vector<double> errors(slopes[0].size());
  for (std::size_t i = 0; i < errors.size(); ++i) {
    std::vector<double> weights;
    for (const std::vector<double>& slope : slopes) weights.push_back(slope[i]);
    errors[i] = std::sqrt(variance * basis.Variance(std::move(weights)));
  }
  return Box::TypicalSize(std::move(errors)) / Box::TypicalSize(box.Rates(equation));
}

bool SharpenSlopes(Equation& equation) {
  bool changed = false;
  for (Formula& term : equation.terms) {
    for (Atom& atom : term.atoms) {
      if (atom.shape != Shape::kTanh || atom.constants[0].value < atom.constants[0].high) continue;
      atom.shape = Shape::kSign;
      changed = true;
    }
  }
  return changed;
}

Growth GrowEquation(const WeakForm& form, std::span<const Noise> noise, int state,
                    std::span<const int> usable, const Equation& first,
                    std::span<const Formula> hints) {
  WeakScores scores(form, {noise.begin(), noise.end()}, state);
  const std::vector<Family> dictionary = MakeDictionary(form.x(), ByPromise(usable, state, first));
  Growth growth = {{{first}}};
  if (scores.Take(first) == HUGE_VAL) growth = {{{}}};
  Criterion own;
  // Poses the problem around the best equation so far.
  const auto pose = [&] {
    scores.Take(growth.equation());
    scores.AllowForIntegration();
    const double chi2 = scores.Weigh(0);
    scores.Pose(0);
    own = CriterionOf(scores, /*noise_only=*/true);
    growth.excess = chi2 / (own.windows + own.floor);
    growth.explained = chi2 + own.floor < own.knee;
    growth.share = scores.Share();
    growth.coarseness =
        RootMeanSquare(scores.IntegrationErrors()) / RootMeanSquare(scores.change());
    if (!growth.explained) scores.Pose(scores.Misfit());
  };
  pose();
  for (int round = 0; round < kMostRounds; ++round) {
    const Equation before = growth.equation();
    const bool was_explained = growth.explained;
    const Criterion common = CriterionOf(scores, was_explained);
    std::vector<Candidate> shortlist =
        Shortlist(SearchTerms(scores, dictionary, common, before, hints, growth.IsClose()), before);
    std::vector<Candidate> rescored;
    double least = HUGE_VAL;
    for (const Candidate& each : shortlist) {
      rescored.push_back(Rescored(scores, own, each.equation, least + kOutOfTheRace));
      least = std::min(least, rescored.back().cost);
    }
    std::ranges::stable_sort(rescored, {}, &Candidate::cost);
    const bool noise_only = std::ranges::any_of(
        rescored, [&](const Candidate& each) { return each.chi2 + own.floor < own.knee; });
    growth.candidates = std::move(noise_only ? rescored : shortlist);
    pose();
    if (before.IsLike(growth.equation()) && was_explained == growth.explained) break;
  }
  std::erase_if(growth.candidates, [least = growth.candidates[0].cost](const Candidate& each) {
    return each.cost > least + kOutOfTheRace;
  });
  SharpenSlopes(growth.candidates[0].equation);
  return growth;
}

}  // namespace malkus::identify
