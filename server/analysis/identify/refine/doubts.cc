#include "server/analysis/identify/refine/doubts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/analysis/identify/algebra/factor.h"
#include "server/analysis/identify/grow/box.h"
#include "server/analysis/identify/prepare/noise.h"
#include "server/base/poll.h"

namespace malkus::identify {

namespace {

// The prices of rich terms are guesses, so a rival may cost about one term more.
constexpr double kMarginOfRival = 12;
// Of the rate: an error that would show within a swing. It is two standard errors.
constexpr double kNotableDifference = 0.2;

// Some rows of a state and their noise, in deviations from its mean.
struct Standardised {
  std::vector<double> values;
  std::vector<double> noise;
};

Standardised Standardise(std::vector<double> values, const ColumnNoise& column) {
  Standardised scaled = {std::move(values)};
  for (double& value : scaled.values) {
    scaled.noise.push_back(column.noise.At(value) / column.deviation);
    value = (value - column.mean) / column.deviation;
  }
  return scaled;
}

// Whether c0 x + c1 y + c2 x^2 + c3 x y + c4 y^2 = 1 holds but for noise, all around the mean.
bool GoRoundAnEllipse(const Standardised& first, const Standardised& second) {
  Factor factor(5);
  for (std::size_t i = 0; i < first.values.size(); ++i) {
    const double x = first.values[i], y = second.values[i];
    factor.AddRow(std::array{x, y, x * x, x * y, y * y, 1.0}.data());
  }
  factor.Finish();
  const std::vector<double> c = factor.Solve();
  // Any short arc lies on some conic, but far from its centre.
  const double determinant = 4 * c[2] * c[4] - c[3] * c[3];
  if (!(2 * std::hypot(c[3] * c[1] - 2 * c[4] * c[0], c[3] * c[0] - 2 * c[2] * c[1]) < determinant))
    return false;
  double noise = 0;
  for (std::size_t i = 0; i < first.values.size(); ++i) {
    const double x = first.values[i], y = second.values[i];
    noise += std::pow(first.noise[i] * (c[0] + 2 * c[2] * x + c[3] * y), 2) +
             std::pow(second.noise[i] * (c[1] + 2 * c[4] * y + c[3] * x), 2);
  }
  // The factor allows for the error of the noise's estimate. Noise that fills the ellipse hides it.
  const auto rows = static_cast<double>(first.values.size());
  return 10 * noise < rows &&
         factor.SquaredResidual() < 2 * noise + rows * kLeastRealNoise * kLeastRealNoise;
}

}  // namespace

void DoubtCycle(const Samples& samples, std::span<const Piece> pieces, Remarks& remarks) {
  constexpr std::size_t kRowsLookedAt = 1000;  // They give the residual to a few per cent.
  const std::vector<ColumnNoise> columns = EstimateNoise(samples, pieces, samples.states);
  const std::vector<int> moving =
      IndicesWhere(samples.states, [&](int s) { return columns[s].deviation > 0; });
  std::vector<Standardised> states;
  for (const int s : moving) {
    base::Poll();
    states.push_back(Standardise(SomeValues(samples.x[s], pieces, kRowsLookedAt), columns[s]));
    for (std::size_t k = 0; k + 1 < states.size(); ++k) {
      if (!GoRoundAnEllipse(states[k], states.back())) continue;
      remarks.doubts.push_back(absl::StrCat(
          samples.names[moving[k]], " and ", samples.names[s],
          " stay on one closed curve, so the equations are known only on it, and a limit cycle "
          "cannot be told from an undamped swing; add a trajectory from another start"));
      return;
    }
  }
}

void DoubtEquations(const Theory& theory, Remarks& remarks) {
  const Samples& samples = theory.samples;
  const Box box(samples.x);
  const WeakForm form = theory.Form();
  const std::vector<Noise> noise = theory.NoiseOfColumns();
  for (const int state : theory.FreeStates()) {
    const Growth& growth = theory.growths[state];
    if (growth.equation().terms.empty()) continue;
    const auto is_rival = [&](const Candidate& each) {
      return each.cost < growth.candidates[0].cost + kMarginOfRival &&
             box.Difference(growth.equation(), each.equation) > kNotableDifference;
    };
    if (const auto rival = std::ranges::find_if(growth.candidates, is_rival);
        rival != growth.candidates.end()) {
      const auto spell = [&](std::string* text, const Formula& term) {
        *text += Spell(term, samples.names);
      };
      remarks.doubts.push_back(
          absl::StrCat("the equation of ", samples.names[state], " fits about as well with ",
                       rival->equation.terms.empty()
                           ? "no terms"
                           : "the terms " + absl::StrJoin(rival->equation.terms, ", ", spell),
                       ", which differ away from these data; add a trajectory from another start"));
    } else if (const double uncertainty = UncertaintyOf(form, noise, state, growth.equation());
               uncertainty > kNotableDifference / 2) {
      remarks.doubts.push_back(
          absl::StrFormat("away from these data, the rate of %s is known only to %.0f %%; add a "
                          "trajectory from another start",
                          samples.names[state], 100 * uncertainty));
    }
  }
}

}  // namespace malkus::identify
