#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/regress/library.h"

namespace malkus::identify {

// Sums over the rows the product of each term with each term, and with each state's rate.
//
// Many pairs of monomials have one product, as x * x*y and x**2 * y do, so each product is summed
// only once: as its first `degree` factors times the rest. With ten variables at degree 3 that is
// 8,008 sums in place of 41,041.
class Moments {
 public:
  // The library must not be pruned.
  Moments(const Library& library, int variables, int states);

  // Takes a column of kBlockRows numbers for each term, then one for each state.
  void Add(const double* block);

  // `column` counts the terms and then the states.
  double operator()(int term, int column) const;

 private:
  struct Rectangle {
    std::vector<int> rows;
    std::vector<int> columns;
  };

  const Library& library_;
  std::size_t width_;
  std::vector<Rectangle> rectangles_;
  std::vector<std::vector<int>> times_;  // [monomial][v]: the monomial with v as one more factor.
  std::vector<double> sums_;
};

}  // namespace malkus::identify
