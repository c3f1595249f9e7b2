#include "server/analysis/identify/grow/box.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <utility>

#include "server/analysis/identify/prepare/statistics.h"

namespace malkus::identify {
namespace {

constexpr std::size_t kPointsOfBox = 256;  // They give a median to a tenth.

}  // namespace

Box::Box(std::span<const std::vector<double>> x) {
  // The standard fixes this generator's output, though not that of its distributions.
  std::mt19937 random;
  for (const std::vector<double>& column : x) {
    const auto [low, high] = std::ranges::minmax(column);
    for (double& value : points_.emplace_back(kPointsOfBox))
      value = std::lerp(low, high, static_cast<double>(random()) / std::mt19937::max());
  }
}

std::vector<double> Box::Rates(const Equation& equation) const {
  std::vector<double> rates(kPointsOfBox);
  Evaluate(equation, ColumnsOf(points_), rates);
  return rates;
}

double Box::Difference(const Equation& chosen, const Equation& other) const {
  const std::vector<double> rates = Rates(chosen);
  std::vector<double> differences = Rates(other);
  std::ranges::transform(differences, rates, differences.begin(), std::minus());
  return TypicalSize(std::move(differences)) / TypicalSize(rates);
}

double Box::TypicalSize(std::vector<double> values) {
  for (double& value : values) value = std::isnan(value) ? HUGE_VAL : std::abs(value);
  return Quantile(values, 0.5);
}

}  // namespace malkus::identify
