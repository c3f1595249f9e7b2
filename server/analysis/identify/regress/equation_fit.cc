#include "server/analysis/identify/regress/equation_fit.h"

#include <algorithm>
#include <cmath>
#include <iterator>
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

struct EquationFit::Choice {
  Factor factor;  // Of the free terms.
  std::vector<Subset> path;
  std::size_t size;
};

EquationFit::EquationFit(WeakEquations& equations, const Library& library, int state,
                         std::vector<int> candidates, bool thorough)
    : equations_(equations),
      library_(library),
      state_(state),
      thorough_(thorough),
      free_(std::move(candidates)) {}

EquationEstimate EquationFit::Sketch(int turns) {
  EquationEstimate estimate = {library_.Coefficients(state_)};
  for (int turn = 0; turn < turns; ++turn) {
    const Choice choice = Choose(estimate, /*corrected=*/turn >= 2);
    estimate.xi = SolveOn(choice.factor, choice.path[choice.size].columns);
  }
  return estimate;
}

EquationEstimate EquationFit::Settle(EquationEstimate estimate, const std::vector<bool>& far) {
  for (int turn = 0;; ++turn) {
    const Choice choice = Choose(estimate, /*corrected=*/true);
    const std::vector<std::vector<int>> rivals = Rivals(choice, estimate.price);
    const std::vector<double> before = estimate.xi;
    if (rivals.size() == 1 && !thorough_) {
      estimate.xi = SolveOn(choice.factor, rivals[0]);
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
    if (turn < 4 && !SameTerms(before, estimate.xi)) continue;
    ExpandProducts(choice.factor, far, estimate);
    LowerDegrees(choice.factor, estimate);
    return estimate;
  }
}

std::vector<int> EquationFit::ColumnsInUse(const EquationEstimate& estimate) const {
  std::vector<int> columns = FirstIntegers(free_.size());
  std::erase_if(columns, [&](int column) { return estimate.xi[free_[column]] == 0; });
  return columns;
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
  std::vector<int> pool = FirstIntegers(free_.size());
  std::erase_if(pool, [&](int column) {
    return std::ranges::none_of(chosen, [&](int top) {
      return column == top || (is_suspect(top) && lies_under(column, top));
    });
  });
  if (2 * pool.size() > equations_.count()) return;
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
  std::vector<int> columns = path[CheapestSize(path, estimate.price)].columns;
  for (int& column : columns) column = pool[column];
  estimate.xi = Refine(factor, columns, estimate.tau).xi;
}

// Where x stays near 300, x*v fits as well as v does, and noise alone would decide between them.
void EquationFit::LowerDegrees(const Factor& factor, EquationEstimate& estimate) {
  const auto degree = [&](int column) { return std::ssize(library_[free_[column]].factors); };
  std::vector<int> columns = ColumnsInUse(estimate);
  for (std::size_t swaps = 0; swaps < 2 * columns.size(); ++swaps) {
    const double chi2 = factor.Subset(columns).SquaredResidual();
    std::vector<int> best;
    // The present weights only screen the swaps, since a rival's own may suit it far better.
    double best_excess = estimate.price + (thorough_ ? 30 * chi2 : 0);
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
  std::vector<Subset> path =
      SearchSubsets(factor, std::min(equations_.count() / 2, kMostTermsInAnEquation));
  const auto windows = static_cast<double>(equations_.count());
  const double variance =
      std::max(1.0, path.back().chi2 / (windows - static_cast<double>(path.size() - 1)));
  // Schwarz's ln N, and 2 ln P for the luck of the best of P useless terms.
  const double chance = std::log(static_cast<double>(equations_.form().rows())) +
                        2 * std::log(std::max(1.0, static_cast<double>(free_.size())));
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
    return std::log(std::max(chi2 / freedom, 1e-30));
  };
  // The whole library leaves no more than xi does.
  if (equations_.Weigh(0) < kMisfitOnset * freedom || equations_.count() < 2 * free_.size())
    return 0;
  const double at_zero = excess();
  if (at_zero < std::log(kMisfitOnset)) return 0;
  if (guess == 0) {
    // A window's variance grows by about tau^2 times the sum of its squared weights.
    const WeakForm& form = equations_.form();
    const std::vector<double> deviations = equations_.Deviations();
    const std::size_t middle = equations_.count() / 2;
    const double* weights = form.integral(form.windows()[middle]);
    double squares = 0;
    for (std::size_t i = 0; i < form.windows()[middle].length; ++i)
      squares += weights[i] * weights[i];
    guess = deviations[middle] * std::exp(at_zero / 2) / std::sqrt(squares);
  }
  // The secant method in ln tau. The excess falls with a slope between 0 and 2.
  double tau = guess;
  double slope = 1.6;
  double step = 0;
  double before = 0;
  for (int round = 0;; ++round) {
    equations_.Weigh(tau);
    const double now = excess();
    if (!(std::abs(now) > (thorough_ ? 0.04 : 0.15)) || round == 30) return tau;
    if (round > 0) slope = std::clamp((before - now) / step, 0.3, 2.0);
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
    const double margin = more > 0 ? (thorough_ ? 0.8 : 0.4) * more : 3;
    return rival.chi2 + price * more - winner.chi2 < margin * price;
  };
  for (std::size_t size = 0; size < std::min(choice.size + 3, choice.path.size()); ++size) {
    const Subset& rival = choice.path[size];
    const bool near =
        size < choice.size && rival.chi2 <= (thorough_ ? 4 : 1.2) * winner.chi2 + price;
    if (near || close(rival)) rivals.insert(rival.columns);
  }
  for (const int removed : winner.columns) {
    Subset rival = winner;
    std::erase(rival.columns, removed);
    rival.chi2 = choice.factor.Subset(rival.columns).SquaredResidual();
    if ((thorough_ && rival.chi2 <= 30 * winner.chi2) || close(rival)) rivals.insert(rival.columns);
  }
  return {rivals.begin(), rivals.end()};
}

std::vector<int> EquationFit::TermsOf(std::span<const int> columns) const {
  std::vector<int> terms;
  terms.reserve(columns.size());
  for (const int column : columns) terms.push_back(free_[column]);
  return terms;
}

std::vector<double> EquationFit::SolveOn(const Factor& factor, std::span<const int> columns) const {
  return library_.Coefficients(state_, TermsOf(columns), factor.Subset(columns).Solve());
}

EquationFit::Trial EquationFit::Refine(const Factor& factor, std::span<const int> columns,
                                       double tau) {
  const std::vector<int> terms = TermsOf(columns);
  std::vector<double> xi = SolveOn(factor, columns);
  Trial best = {xi, HUGE_VAL};
  for (int step = 0;; ++step) {
    equations_.Linearise(state_, xi);
    const double chi2 = equations_.Weigh(tau);
    const bool stalled = !(chi2 < best.chi2 - 0.1);
    if (chi2 < best.chi2) best = {xi, chi2};
    if (stalled || step == 2) return best;
    xi = library_.Coefficients(state_, terms,
                               equations_.Reduce(terms, /*corrected=*/true)[0].Solve());
  }
}

}  // namespace malkus::identify
