#include "server/identify/collinearity.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace malkus::identify {

namespace {

// A relation that holds to the eight or so digits of a file counts as exact.
constexpr double kExact = 1e-7;

}  // namespace

std::vector<bool> RedundantTerms(const Factor& factor, const Library& library,
                                 const std::vector<bool>& noisy) {
  std::vector<bool> derived(noisy.size());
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
      derived[factors[0]] = multiple || noisy[factors[0]];
    }
    redundant[j] = std::ranges::any_of(factors, [&](int v) { return derived[v]; });
  }
  return redundant;
}

void ExplainCollinearity(const Factor& factor, std::span<const int> terms, const Library& library,
                         const Regression& fit, Remarks& remarks) {
  constexpr int kMostExplained = 3;
  std::vector<int> independent;
  std::string relations;
  int count = 0;
  bool ambiguous = false;
  for (int j = 0; j < std::ssize(terms); ++j) {
    const double norm = factor.ColumnNorm(j);
    if (std::abs(factor(j, j)) > kExact * norm) {
      independent.push_back(j);
      continue;
    }
    if (++count > 20) continue;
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
      if (!(std::abs(weights[k]) * factor.ColumnNorm(independent[k]) > 1e-4 * norm)) continue;
      const std::string& name = library[terms[independent[k]]].name;
      involved.push_back(terms[independent[k]]);
      if (involved.size() > 7) continue;
      absl::StrAppend(&sum,
                      sum.empty() ? (weights[k] < 0 ? "-" : "") : (weights[k] < 0 ? " - " : " + "),
                      absl::StrFormat("%.4g", std::abs(weights[k])), name == "1" ? "" : "*" + name);
    }
    if (count <= kMostExplained) {
      absl::StrAppend(&relations, count == 1 ? "" : "; ", library[terms[j]].name, " = ",
                      sum.empty() ? "0" : sum, involved.size() > 7 ? " + ..." : "");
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
