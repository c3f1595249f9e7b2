#include "server/analysis/identify/regress/collinearity.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace malkus::identify {

namespace {

// A relation that holds to the eight or so digits of a file counts as exact.
constexpr double kExact = 1e-7;
// Noise of a column's own would leave a residual of one sigma or more. This share of it allows for
// the error of that sigma, and for the degrees of freedom that the regression takes.
constexpr double kSharedResidual = 0.5;
// The regression needs so many rows to know the noise, and so many more for each monomial.
constexpr std::size_t kRowsForNoise = 50;
constexpr std::size_t kRowsForAMonomial = 5;
// These bound its work.
constexpr std::size_t kMostMonomials = 190;
constexpr std::size_t kMostRegressedRows = 2000;
// How many relations are examined and shown, and how many terms of each. A term that makes less of
// a relation than the four digits shown is no part of it.
constexpr int kMostExamined = 20;
constexpr int kMostExplained = 3;
constexpr std::size_t kMostShownTerms = 7;
constexpr double kLeastPart = 1e-4;

// The factor of those monomials, over some rows, scaled so that norms are root mean squares.
Factor FactorOfRows(const Samples& samples, std::span<const Piece> pieces,
                    const std::vector<std::vector<int>>& monomials) {
  const std::size_t total = RowCount(pieces);
  const std::size_t stride = (total + kMostRegressedRows - 1) / kMostRegressedRows;
  const std::size_t rows = (total + stride - 1) / stride;
  Factor factor(monomials.size());
  std::vector<double> values(monomials.size() + 1);
  std::size_t passed = 0;
  for (const Piece& piece : pieces) {
    for (std::size_t row = piece.begin; row < piece.end; ++row) {
      if (passed++ % stride != 0) continue;
      for (std::size_t m = 0; m < monomials.size(); ++m) {
        values[m] = 1;
        for (const int v : monomials[m]) values[m] *= samples.x[v][row];
      }
      factor.AddRow(values.data(), 1, 1 / std::sqrt(static_cast<double>(rows)));
    }
  }
  factor.Finish();
  return factor;
}

}  // namespace

std::vector<Origin> FindOrigins(const Samples& samples, std::span<const Piece> pieces,
                                std::span<const ColumnNoise> noise, int degree) {
  const int count = samples.variables();
  std::vector<Origin> origins(count, Origin::kMeasured);
  const std::size_t most_monomials =
      std::min(kMostMonomials,
               (std::max(RowCount(pieces), kRowsForNoise) - kRowsForNoise) / kRowsForAMonomial);
  if (std::cmp_greater_equal(count, most_monomials)) return origins;
  std::vector<std::vector<int>> monomials(1);
  for (int v = 0; v < count; ++v) monomials.push_back({v});
  const bool products =
      degree >= 2 && std::cmp_less_equal((count + 1) * (count + 2) / 2, most_monomials);
  for (int v = 0; products && v < count; ++v) {
    for (int w = v; w < count; ++w) monomials.push_back({v, w});
  }
  const Factor factor = FactorOfRows(samples, pieces, monomials);
  const auto shares_noise = [&](int v, double residual) {
    return noise[v].IsNoisy() && std::abs(residual) < kSharedResidual * noise[v].sigma;
  };
  for (int v = 0; v < count; ++v) {
    if (shares_noise(v, factor(v + 1, v + 1))) origins[v] = Origin::kSum;
  }
  for (int v = count - 1; products && v >= 0; --v) {
    if (origins[v] != Origin::kMeasured) continue;
    const auto usable = [&](int w) { return w != v && origins[w] == Origin::kMeasured; };
    std::vector<int> columns = IndicesWhere(
        monomials.size(), [&](int m) { return std::ranges::all_of(monomials[m], usable); });
    const std::size_t last = columns.size();
    columns.push_back(v + 1);
    if (shares_noise(v, factor.Subset(columns)(last, last))) {
      origins[v] = Origin::kProducts;
      continue;
    }
    // The noise of a square is that of the variable, times twice its size.
    columns.back() =
        static_cast<int>(std::ranges::find(monomials, std::vector{v, v}) - monomials.begin());
    if (shares_noise(v, factor.Subset(columns)(last, last) / (2 * factor.ColumnNorm(v + 1))))
      origins[v] = Origin::kRoot;
  }
  return origins;
}

std::vector<bool> RedundantTerms(const Factor& factor, const Library& library,
                                 std::span<const ColumnNoise> noise,
                                 std::span<const Origin> origins) {
  std::vector<bool> derived(noise.size());
  std::vector<bool> redundant(library.size());
  for (int j = 1; j < library.polynomial_count(); ++j) {
    const std::vector<int>& factors = library[j].factors;
    const double norm = factor.ColumnNorm(j);
    if (factors.size() == 1 && std::abs(factor(j, j)) <= kExact * norm) {
      bool multiple = false;
      for (int k = 1; k < j && !multiple; ++k) {
        const double ratio = factor(k, j) / factor(k, k);
        int row = 0;
        while (row < j && std::abs(factor(row, j) - ratio * factor(row, k)) <= kExact * norm) ++row;
        multiple = row == j;
      }
      derived[factors[0]] = multiple || noise[factors[0]].IsNoisy();
    } else if (factors.size() == 1) {
      derived[factors[0]] =
          origins[factors[0]] == Origin::kSum || origins[factors[0]] == Origin::kProducts;
    }
    redundant[j] = std::ranges::any_of(factors, [&](int v) {
      return derived[v] || (origins[v] == Origin::kRoot && std::ranges::count(factors, v) > 1);
    });
  }
  return redundant;
}

void ExplainCollinearity(const Factor& factor, std::span<const int> terms, const Library& library,
                         const Regression& fit, Remarks& remarks,
                         const std::vector<bool>& redundant) {
  std::vector<int> independent;
  std::string relations;
  int count = 0;
  bool ambiguous = false;
  for (int j = 0; j < std::ssize(terms); ++j) {
    const double norm = factor.ColumnNorm(j);
    if (std::abs(factor(j, j)) > kExact * norm && (redundant.empty() || !redundant[terms[j]])) {
      independent.push_back(j);
      continue;
    }
    if (++count > kMostExamined) continue;
    std::vector<double> weights(independent.size());
    for (std::size_t k = weights.size(); k-- > 0;) {
      double rest = factor(independent[k], j);
      for (std::size_t l = k + 1; l < weights.size(); ++l) {
        rest -= factor(independent[k], independent[l]) * weights[l];
      }
      weights[k] = rest / factor(independent[k], independent[k]);
    }
    std::vector<int> involved = {terms[j]};
    std::string sum;
    for (std::size_t k = 0; k < weights.size(); ++k) {
      if (!(std::abs(weights[k]) * factor.ColumnNorm(independent[k]) > kLeastPart * norm)) continue;
      const std::string& name = library[terms[independent[k]]].name;
      involved.push_back(terms[independent[k]]);
      if (involved.size() > kMostShownTerms) continue;
      absl::StrAppend(&sum,
                      sum.empty() ? (weights[k] < 0 ? "-" : "") : (weights[k] < 0 ? " - " : " + "),
                      absl::StrFormat("%.4g", std::abs(weights[k])), name == "1" ? "" : "*" + name);
    }
    if (count <= kMostExplained) {
      absl::StrAppend(&relations, count == 1 ? "" : "; ", library[terms[j]].name, " = ",
                      sum.empty() ? "0" : sum, involved.size() > kMostShownTerms ? " + ..." : "");
    }
    // With all but one of the related terms in use, the last can replace any of them.
    for (const std::vector<double>& equation : fit.coefficients) {
      const auto used = std::ranges::count_if(involved, [&](int t) { return equation[t] != 0; });
      ambiguous = ambiguous || (used > 0 && used + 1 >= std::ssize(involved));
    }
  }
  if (count == 0) return;
  const std::string explanation = absl::StrCat(
      "some terms are collinear in these data (", relations,
      count > kMostExplained ? absl::StrCat("; and ", count - kMostExplained, " more") : "",
      "), so ");
  if (ambiguous) {
    remarks.doubts.push_back(explanation +
                             "other equations with as few terms fit as well; leave out a redundant "
                             "column or term, or add a trajectory from another start");
  } else {
    remarks.warnings.push_back(explanation + "longer equations would fit as well as these");
  }
}

}  // namespace malkus::identify
