#include "server/analysis/identify/regress/ambiguity.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "server/analysis/identify/algebra/subset_search.h"
#include "server/analysis/identify/regress/term_values.h"

namespace malkus::identify {
namespace {

// In terms' prices, of which one is a chi2 of about 13. Where noise lets wrong terms win, it does
// so by a chi2 under 6 in 99 cases of 100.
constexpr double kCloseCall = 0.45;
// Terms that only help together are one piece of luck, so those after the first cost less.
constexpr double kPriceInGroup = 0.25;
constexpr std::size_t kLargestGroup = 6;
// The factor by which a rival's own weights may lower its chi2.
constexpr double kGainOfRival = 2;
// A rival matters if it changes the rate by this share away from the data,
constexpr double kNotableChange = 0.03;
// and by this many times as much as on them.
constexpr double kAmplification = 3;
// A search costs the cube of the candidates.
constexpr std::size_t kMostCandidatesToWithhold = 100;

// Measures rates off the data: at points where each variable comes from a row of its own.
class Probe {
 public:
  Probe(const Samples& samples, std::span<const Piece> pieces, const Library& library)
      : values_(library, samples.variables()) {
    std::mt19937_64 random;
    const std::size_t rows = RowCount(pieces);
    const auto draw = [&] {
      std::size_t row = random() % rows;
      auto piece = pieces.begin();
      for (; row >= piece->size(); ++piece) row -= piece->size();
      return piece->begin + row;
    };
    std::vector<double> t;
    std::vector<std::vector<double>> x(samples.variables());
    while (t.size() < kBlockRows) {
      t.push_back(samples.t[draw()]);
      for (int v = 0; v < samples.variables(); ++v) x[v].push_back(samples.x[v][draw()]);
    }
    values_.Load(t, x, 0, kBlockRows);
  }

  // The rate's norm over the points where it is defined.
  double Size(const std::vector<double>& xi) {
    std::array<double, kBlockRows> rate = {};
    std::array<double, kBlockRows> column;
    for (int term = 0; term < std::ssize(xi); ++term) {
      if (xi[term] == 0) continue;
      values_.Value(term, column.data());
      for (std::size_t i = 0; i < kBlockRows; ++i) rate[i] += xi[term] * column[i];
    }
    double squares = 0;
    for (const double each : rate) squares += std::isfinite(each) ? each * each : 0;
    return std::sqrt(squares);
  }

 private:
  TermValues values_;
};

// The norm of the weighted equations' right side under those coefficients.
double SizeOnData(const Factor& factor, std::span<const int> candidates,
                  const std::vector<double>& xi) {
  double norm = 0;
  for (std::size_t row = 0; row < candidates.size(); ++row) {
    double sum = 0;
    for (std::size_t c = row; c < candidates.size(); ++c) sum += factor(row, c) * xi[candidates[c]];
    norm = std::hypot(norm, sum);
  }
  return norm;
}

}  // namespace

std::vector<int> FindRivalTerms(const Samples& samples, std::span<const Piece> pieces,
                                const Library& library, const Factor& factor,
                                const EquationEstimate& estimate, EquationFit& fit) {
  const std::vector<int>& candidates = fit.candidates();
  // Terms that cancel on the data still magnify their noise, so the winner's weights are unfair to
  // them. Long data decide clearly enough without the cost of new ones.
  const auto score = [&](const std::vector<int>& columns, bool reweigh) {
    return reweigh && fit.thorough() ? fit.Refine(factor, columns, /*tau=*/0)
                                     : fit.Solve(factor, columns);
  };
  const auto prior = [&](const std::vector<int>& columns) {
    const auto mixed = std::ranges::count_if(Gather(candidates, columns), [&](int term) {
      const std::vector<int>& factors = library[term].factors;
      return factors.size() > 1 && factors.back() >= library.states();
    });
    return kPriceOfInputInProduct * static_cast<double>(mixed);
  };
  Subset chosen = {fit.ColumnsInUse(estimate)};
  const std::size_t size = chosen.columns.size();
  if (size == 0) return {};
  chosen.chi2 = factor.Subset(chosen.columns).SquaredResidual();
  const std::vector<double>& xi = estimate.xi;
  const auto top_degree = [&](const Subset& subset) {
    std::size_t degree = 0;
    for (const int term : Gather(candidates, subset.columns))
      degree = std::max(degree, library[term].factors.size());
    return degree;
  };
  Probe probe(samples, pieces, library);
  const auto differs_off_data = [&](std::vector<double> change) {
    std::ranges::transform(change, xi, change.begin(), std::minus());
    const double on_data =
        SizeOnData(factor, candidates, change) / SizeOnData(factor, candidates, xi);
    return probe.Size(change) > std::max(kNotableChange, kAmplification * on_data) * probe.Size(xi);
  };
  const auto is_rival = [&](const Subset& subset) {
    const std::size_t more = subset.columns.size() - size;
    if (subset.chi2 > kGainOfRival * chosen.chi2 + estimate.price) return false;
    if (more <= 1 && std::ranges::includes(subset.columns, chosen.columns)) return false;
    // On a circle, x**3 + x*y**2 is no rival of x.
    if (more == 1 && top_degree(subset) > top_degree(chosen)) return false;
    const double margin =
        more <= 1 ? kCloseCall : -1 - kPriceInGroup * static_cast<double>(more - 1);
    const bool reweigh = more <= 1;
    const EquationFit::Trial trial = score(subset.columns, reweigh);
    const double excess = (trial.chi2 - score(chosen.columns, reweigh).chi2) / estimate.price;
    return excess + prior(subset.columns) - prior(chosen.columns) < margin &&
           differs_off_data(trial.xi);
  };

  std::vector<int> withheld = {-1};
  if (candidates.size() <= kMostCandidatesToWithhold)
    withheld.insert(withheld.end(), chosen.columns.begin(), chosen.columns.end());
  for (const int without : withheld) {
    const auto offered = IndicesWhere(candidates.size(), [&](int c) { return c != without; });
    for (Subset& subset :
         SearchSubsets(factor.Subset(offered), size + (without < 0 ? kLargestGroup : 1))) {
      subset.columns = Gather(offered, subset.columns);
      if (subset.columns.size() >= size && is_rival(subset))
        return Gather(candidates, subset.columns);
    }
  }
  return {};
}

}  // namespace malkus::identify
