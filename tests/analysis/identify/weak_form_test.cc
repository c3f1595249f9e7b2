#include "server/analysis/identify/regress/weak_form.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "server/analysis/identify/prepare/noise.h"
#include "server/analysis/identify/regress/weak_equations.h"

namespace malkus::identify {
namespace {

// One trajectory of x and y.
Samples Sample(std::size_t rows, double jitter,
               const std::function<std::array<double, 2>(double)>& at) {
  Samples samples{.names = {"x", "y"}, .states = 2, .x = {{}, {}}, .pieces = {{0, rows}}};
  for (std::size_t i = 0; i < rows; ++i) {
    const auto place = static_cast<double>(i);
    samples.t.push_back(0.02 * (place + jitter * std::sin(place * place)));
    const std::array<double, 2> values = at(samples.t.back());
    for (const int v : {0, 1}) samples.x[v].push_back(values[v]);
  }
  return samples;
}

TEST(WeakFormTest, IsExactForARateOfDegreeFive) {
  for (const double jitter : {0.0, 0.45}) {
    const Samples samples =
        Sample(90, jitter, [](double t) { return std::array{std::pow(t, 6), 6 * std::pow(t, 5)}; });
    for (const std::size_t half_width : {1, 5, 13}) {
      const WeakForm form(samples, samples.pieces, {&half_width, 1}, 4);
      ASSERT_GE(form.windows().size(), 25);
      for (const WeakForm::Window& window : form.windows()) {
        const auto weigh = [&](const double* weights, int v) {
          return std::inner_product(weights, weights + window.length, &form.x()[v][window.first],
                                    0.0);
        };
        EXPECT_NEAR(weigh(form.change(window), 0), weigh(form.integral(window), 1), 1e-12);
      }
    }
  }
}

class NoisySamplesTest : public ::testing::Test {
 protected:
  // x = 2 + sin t and y = 1 / x + cos t / x^2, so that x' = x^2 y - x.
  Samples Noisy(double jitter) {
    return Sample(30'000, jitter, [&](double t) {
      const double x = 2 + std::sin(t);
      return std::array{x + sigma_[0] * normal_(random_),
                        (1 + std::cos(t) / x) / x + sigma_[1] * normal_(random_)};
    });
  }

  const std::vector<double> sigma_ = {0.02, 0.05};
  std::mt19937 random_{1};
  std::normal_distribution<double> normal_;
};

TEST_F(NoisySamplesTest, TheNoiseIsMeasured) {
  for (const double jitter : {0.0, 0.45}) {
    const Samples samples = Noisy(jitter);
    const std::vector<double> noise = NoiseLevels(samples, samples.pieces);
    for (const int v : {0, 1}) EXPECT_NEAR(noise[v] / sigma_[v], 1, 0.06);
  }
}

TEST_F(NoisySamplesTest, TheTrueEquationLeavesOneForEachWindow) {
  for (const double jitter : {0.0, 0.45}) {
    const Samples samples = Noisy(jitter);
    const Library library = *Library::Create({.degree = 3}, samples, false);
    WeakEquations equations(WeakForm(samples, samples.pieces, {{std::size_t{20}}}, 4), library,
                            sigma_);
    equations.Linearise(
        0, library.Coefficients(0, {{library.Monomial({0}), library.Monomial({0, 0, 1})}},
                                {{-1.0, 1.0}}));
    // Chi2 over W has a standard deviation of sqrt(2 / W), which is 0.02.
    EXPECT_NEAR(equations.Weigh(0) / static_cast<double>(equations.count()), 1, 0.06);
  }
}

TEST_F(NoisySamplesTest, TermsLoseTheBiasOfNoise) {
  const Samples samples = Sample(
      400 * kBlockRows, 0, [&](double) { return std::array{1 + 0.3 * normal_(random_), 0.0}; });
  const Library library = *Library::Create({.degree = 3, .terms = {"exp(x)"}}, samples, false);
  TermValues values(library, 2, {0.3, 0});
  const auto mean = [&](int term) {
    double sum = 0;
    std::array<double, kBlockRows> block;
    for (std::size_t first = 0; first < samples.t.size(); first += kBlockRows) {
      values.Load(samples.t, samples.x, first, kBlockRows);
      values.Value(term, block.data());
      sum += std::reduce(block.begin(), block.end());
    }
    return sum / static_cast<double>(samples.t.size());
  };
  // The plain means are 0.27 and 0.125 too high, and the standard error is 0.003.
  EXPECT_NEAR(mean(library.Monomial({0, 0, 0})), 1, 0.012);
  EXPECT_NEAR(mean(library.size() - 1), std::exp(1), 0.012);
}

}  // namespace
}  // namespace malkus::identify
