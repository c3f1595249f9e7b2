#pragma once

#include <span>
#include <vector>

#include "server/analysis/identify/grow/formula.h"

namespace malkus::identify {

// Points all over the box that the data span. A trajectory visits little of it, and equations that
// agree along the trajectory may part elsewhere.
class Box {
 public:
  // `x` holds each variable's rows.
  explicit Box(std::span<const std::vector<double>> x);

  std::vector<double> Rates(const Equation& equation) const;

  // The typical difference of the rates, over the typical rate of `chosen`.
  double Difference(const Equation& chosen, const Equation& other) const;

  // The median size. A value that is undefined counts as infinite.
  static double TypicalSize(std::vector<double> values);

 private:
  std::vector<std::vector<double>> points_;  // For each variable.
};

}  // namespace malkus::identify
