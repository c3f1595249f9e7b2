#include "server/analysis/identify/regress/equation_fit.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>
#include <set>
#include <utility>

#include "server/analysis/identify/algebra/subset_search.h"

namespace malkus::identify {
namespace {

// Noise cannot explain a chi2 of more than this for each degree of freedom.
constexpr double kMisfitOnset = 4;
// Where the model is only an approximation, a term must explain this share of the misfit,
constexpr double kMisfitShare = 0.1;
// and anywhere this share of the rate.
constexpr double kResolution = 1e-4;
// Between equations of one length, each degree of a term costs this share of a term's price.
constexpr double kDegreeShare = 0.4;
// Terms that still change after this many turns go round in a circle.
constexpr int kMostTurns = 5;
// Gauss-Newton converges within this many steps, to a chi2 that is far below any price.
constexpr int kMostNewtonSteps = 2;
constexpr double kSettledChi2 = 0.1;
// Under the winner's weights, a rival that is no longer and loses by this many prices cannot win.
constexpr double kLostCause = 3;
constexpr std::size_t kMostFurtherTerms = 2;  // Of a rival.

bool SameTerms(const std::vector<double>& a, const std::vector<double>& b) {
  return std::ranges::equal(a, b, [](double x, double y) { return (x == 0) == (y == 0); });
}

// In terms' prices, the chi2 that it is worth to replace one monomial by another of lower degree.
double Simplification(const Term& from, const Term& to, int states) {
  const auto has_input = [&](const Term& term) { return term.factors.back() >= states; };
  const bool frees_a_state = !to.factors.empty() && has_input(from) && !has_input(to);
  return kDegreeShare * static_cast<double>(from.factors.size() - to.factors.size()) +
         (frees_a_state ? kPriceOfInputInProduct : 0);
}

}  // namespace

double PriceOfChance(std::size_t rows, std::size_t candidates) {
  return std::log(rows) + 2 * std::log(std::max<std::size_t>(1, candidates));
}

struct EquationFit::Choice {
  Factor factor;  // Of the free terms.
  std::vector<Subset> path;
  std::size_t size;
};

EquationFit::EquationFit(WeakEquations& equations, const Library& library, int state,
                         std::vector<int> candidates, const Effort& effort)
    : equations_(equations),
      library_(library),
      state_(state),
      effort_(effort),
      free_(std::move(candidates)) {}

EquationEstimate EquationFit::Sketch(bool polished) {
  EquationEstimate estimate = {library_.Coefficients(state_)};
  // The first turn has no coefficients for its weights, and the second has them from the first.
  for (int turn = 0; turn < (polished ? 3 : 2); ++turn) {
    const Choice choice = Choose(estimate, /*corrected=*/turn == 2);
    estimate.xi = Solve(choice.factor, choice.path[choice.size].columns).xi;
  }
  return estimate;
}

EquationEstimate EquationFit::Settle(EquationEstimate estimate, const std::vector<bool>& far) {
  for (int turn = 1;; ++turn) {
    const Choice choice = Choose(estimate, /*corrected=*/true);
    const std::vector<std::vector<int>> rivals = Rivals(choice, estimate.price);
    const std::vector<double> before = estimate.xi;
    if (rivals.size() == 1 && !effort_.thorough) {
      estimate.xi = Solve(choice.factor, rivals[0]).xi;
    } else {
      double least = HUGE_VAL;
      for (const std::vector<int>& columns : rivals) {
        Trial trial = Refine(choice.factor, columns, estimate.tau);
        const double cost = trial.chi2 + estimate.price * static_cast<double>(columns.size());
        if (cost < least) {
          least = cost;
          estimate.xi = std::move(trial.xi);
        }
      }
    }
    if (turn < kMostTurns && !SameTerms(before, estimate.xi)) continue;
    ExpandProducts(choice.factor, far, estimate);
    LowerDegrees(choice.factor, estimate);
    return estimate;
  }
}

EquationEstimate EquationFit::Adopt(std::vector<double> xi) {
  EquationEstimate estimate = {std::move(xi)};
  const Factor factor = Choose(estimate, /*corrected=*/true).factor;
  estimate.xi = Refine(factor, Indices(free_.size()), estimate.tau).xi;
  return estimate;
}

std::vector<int> EquationFit::ColumnsInUse(const EquationEstimate& estimate) const {
  return IndicesWhere(free_.size(), [&](int column) { return estimate.xi[free_[column]] != 0; });
}

// Where x and y stay near 300, x*y is nearly 300 (x + y - 300), and some such product will stand in
// for several lower terms by luck. So it stays only if it still pays its price beside those terms.
void EquationFit::ExpandProducts(const Factor& factor, const std::vector<bool>& far,
                                 EquationEstimate& estimate) {
  const auto lies_under = [&](int low, int high) {
    const Term& part = library_[free_[low]];
    const std::vector<int>& whole = library_[free_[high]].factors;
    if (low == high || !part.is_monomial() || !std::ranges::includes(whole, part.factors))
      return false;
    std::vector<int> rest;
    std::ranges::set_difference(whole, part.factors, std::back_inserter(rest));
    return std::ranges::all_of(rest, [&](int v) { return far[v]; });
  };
  const auto is_suspect = [&](int column) {
    const std::vector<int>& factors = library_[free_[column]].factors;
    return factors.size() > 1 && std::ranges::any_of(factors, [&](int v) { return far[v]; });
  };
  const std::vector<int> chosen = ColumnsInUse(estimate);
  if (std::ranges::none_of(chosen, is_suspect)) return;
  std::vector<int> pool = IndicesWhere(free_.size(), [&](int column) {
    return std::ranges::any_of(chosen, [&](int top) {
      return column == top || (is_suspect(top) && lies_under(column, top));
    });
  });
  if (kWindowsForATerm * pool.size() > equations_.count()) return;
  // Monomials come in the order of their degrees, so a product has its turn before those under it.
  for (const int column : std::vector(pool.rbegin(), pool.rend())) {
    if (!is_suspect(column) ||
        std::ranges::any_of(pool, [&](int top) { return lies_under(column, top); })) {
      continue;
    }
    std::vector<int> fewer = pool;
    std::erase(fewer, column);
    if (factor.Subset(fewer).SquaredResidual() <
        factor.Subset(pool).SquaredResidual() + estimate.price) {
      pool = std::move(fewer);
    }
  }
  if (std::ranges::includes(pool, chosen)) return;
  const std::vector<Subset> path = SearchSubsets(factor.Subset(pool), kMostTermsInAnEquation);
  const Subset& cheapest = path[CheapestSize(path, estimate.price)];
  estimate.xi = Refine(factor, Gather(pool, cheapest.columns), estimate.tau).xi;
}

// Where x stays near 300, x*v fits as well as v does, and noise alone would decide between them.
void EquationFit::LowerDegrees(const Factor& factor, EquationEstimate& estimate) {
  const auto degree = [&](int column) { return std::ssize(library_[free_[column]].factors); };
  std::vector<int> columns = ColumnsInUse(estimate);
  for (std::size_t swaps = 0; swaps < 2 * columns.size(); ++swaps) {
    const double chi2 = factor.Subset(columns).SquaredResidual();
    std::vector<int> best;
    // The present weights only screen the swaps, since a rival's own may suit it far better.
    double best_excess = estimate.price + effort_.gain_of_neighbour * chi2;
    double best_saving = 0;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      for (int other = 0; other < std::ssize(free_); ++other) {
        if (!library_[free_[other]].is_monomial() || degree(other) >= degree(columns[i]) ||
            std::ranges::binary_search(columns, other)) {
          continue;
        }
        std::vector<int> rival = columns;
        rival[i] = other;
        std::ranges::sort(rival);
        const double saving =
            estimate.price *
            Simplification(library_[free_[columns[i]]], library_[free_[other]], library_.states());
        const double excess = factor.Subset(rival).SquaredResidual() - chi2 - saving;
        if (!(excess < best_excess)) continue;
        best = std::move(rival);
        best_excess = excess;
        best_saving = saving;
      }
    }
    if (best.empty()) return;
    Trial trial = Refine(factor, best, estimate.tau);
    if (!(trial.chi2 < Refine(factor, columns, estimate.tau).chi2 + best_saving)) return;
    estimate.xi = std::move(trial.xi);
    columns = std::move(best);
  }
}

EquationFit::Choice EquationFit::Choose(EquationEstimate& estimate, bool corrected) {
  estimate.tau = WeighWithMisfit(estimate.xi, estimate.tau);
  Factor factor = std::move(equations_.Reduce(free_, corrected)[0]);
  std::vector<Subset> path = SearchSubsets(
      factor, std::min(equations_.count() / kWindowsForATerm, kMostTermsInAnEquation));
  const auto windows = static_cast<double>(equations_.count());
  const double variance =
      std::max(1.0, path.back().chi2 / (windows - static_cast<double>(path.size() - 1)));
  const double chance = PriceOfChance(equations_.form().rows(), library_.FreeTerms(state_).size());
  estimate.price = variance * (chance + (estimate.tau > 0 ? kMisfitShare * windows : 0)) +
                   kResolution * kResolution * path[0].chi2 + equations_.IntegrationError();
  const std::size_t size = CheapestSize(path, estimate.price);
  return {std::move(factor), std::move(path), size};
}

// Returns the tau at which the whole library leaves a chi2 of one for each degree of freedom, or 0
// if noise alone comes near that.
double EquationFit::WeighWithMisfit(const std::vector<double>& xi, double guess) {
  equations_.Linearise(state_, xi);
  const double freedom =
      static_cast<double>(equations_.count()) - static_cast<double>(free_.size());
  const auto excess = [&] {
    const double chi2 = equations_.Reduce(free_, /*corrected=*/false)[0].SquaredResidual();
    return std::log(std::max(chi2 / freedom, std::numeric_limits<double>::epsilon()));
  };
  // The whole library leaves no more than xi does.
  if (equations_.Weigh(0) < kMisfitOnset * freedom ||
      equations_.count() < kWindowsForATerm * free_.size())
    return 0;
  const double at_zero = excess();
  if (at_zero < std::log(kMisfitOnset)) return 0;
  if (guess == 0) {
    // A window's variance grows by about tau^2 times the sum of its squared weights.
    const WeakForm& form = equations_.form();
    const std::vector<double> deviations = equations_.Deviations();
    const std::size_t middle = equations_.count() / 2;
    const double* weights = form.integral(form.windows()[middle]);
    const double* end = weights + form.windows()[middle].length;
    guess = deviations[middle] * std::exp(at_zero / 2) /
            std::sqrt(std::inner_product(weights, end, weights, 0.0));
  }
  // The secant method in ln tau. The excess falls with a slope between 0 and 2, and nearer to 2
  // where tau matters. The least slope bounds a step where it is flat.
  constexpr double kFirstSlope = 1.6;
  constexpr double kLeastSlope = 0.3;
  constexpr int kMostRounds = 30;
  double tau = guess;
  double slope = kFirstSlope;
  double step = 0;
  double before = 0;
  for (int round = 0;; ++round) {
    equations_.Weigh(tau);
    const double now = excess();
    if (!(std::abs(now) > effort_.misfit_tolerance) || round == kMostRounds) return tau;
    if (round > 0) slope = std::clamp((before - now) / step, kLeastSlope, 2.0);
    step = now / slope;
    before = now;
    tau *= std::exp(step);
  }
}

// The subsets that might beat the winner once each has its own weights. It is among them.
std::vector<std::vector<int>> EquationFit::Rivals(const Choice& choice, double price) const {
  const Subset& winner = choice.path[choice.size];
  std::set<std::vector<int>> rivals = {winner.columns};
  const auto close = [&](const Subset& rival) {
    const double more =
        static_cast<double>(rival.columns.size()) - static_cast<double>(choice.size);
    // The linear model is good near the winner, which a larger subset includes or nearly does.
    const double margin = more > 0 ? effort_.gain_of_longer * more : kLostCause;
    return rival.chi2 + price * more - winner.chi2 < margin * price;
  };
  for (const Subset& rival : choice.path) {
    const std::size_t size = rival.columns.size();
    if (size > choice.size + kMostFurtherTerms) break;
    const bool near =
        size < choice.size && rival.chi2 <= effort_.gain_of_shorter * winner.chi2 + price;
    if (near || close(rival)) rivals.insert(rival.columns);
  }
  for (const int removed : winner.columns) {
    Subset rival = winner;
    std::erase(rival.columns, removed);
    rival.chi2 = choice.factor.Subset(rival.columns).SquaredResidual();
    if (rival.chi2 < effort_.gain_of_neighbour * winner.chi2 || close(rival))
      rivals.insert(rival.columns);
  }
  return {rivals.begin(), rivals.end()};
}

EquationFit::Trial EquationFit::Solve(const Factor& factor, const std::vector<int>& columns) const {
  const Factor part = factor.Subset(columns);
  return {library_.Coefficients(state_, Gather(free_, columns), part.Solve()),
          part.SquaredResidual()};
}

EquationFit::Trial EquationFit::Refine(const Factor& factor, const std::vector<int>& columns,
                                       double tau) {
  const std::vector<int> terms = Gather(free_, columns);
  std::vector<double> xi = Solve(factor, columns).xi;
  Trial best = {xi, HUGE_VAL};
  for (int step = 0;; ++step) {
    equations_.Linearise(state_, xi);
    const double chi2 = equations_.Weigh(tau);
    const bool stalled = !(chi2 < best.chi2 - kSettledChi2);
    if (chi2 < best.chi2) best = {xi, chi2};
    if (stalled || step == kMostNewtonSteps) return best;
    xi = library_.Coefficients(state_, terms,
                               equations_.Reduce(terms, /*corrected=*/true)[0].Solve());
  }
}

}  // namespace malkus::identify
