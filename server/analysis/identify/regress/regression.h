#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "server/analysis/identify/algebra/factor.h"
#include "server/analysis/identify/prepare/samples.h"

namespace malkus::identify {

// Deals the rows of the samples into groups.
struct Grouping {
  int count = 1;
  std::function<int(std::size_t row)> of = [](std::size_t) { return 0; };
};

// A finished fit, and the least-squares problem behind it, which ensembles and validation solve
// again on parts of the data. It refers to its samples and library.
class Regression {
 public:
  virtual ~Regression() = default;

  // The terms among which a state's were chosen, ascending.
  virtual std::vector<int> Candidates(int state) const = 0;

  // For each group, the factor of a state's weighted equations in some of those terms.
  virtual std::vector<Factor> Factors(int state, std::span<const int> terms,
                                      const Grouping& grouping) = 0;

  // Chooses among a factor's columns as the fit did, and returns a coefficient for each column.
  // Thread-safe.
  virtual std::vector<double> Select(int state, const Factor& factor) const = 0;

  // Adds a doubt where the data would as well have had other terms.
  virtual void DoubtChoice(Remarks& /*remarks*/) {}

  std::vector<std::vector<double>> coefficients;  // For each state and term.
  std::vector<Piece> pieces;                      // The rows used.
};

}  // namespace malkus::identify
