// From the library to the choice of terms, and the doubts about that choice.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "server/analysis/identify/regress/ambiguity.h"
#include "server/analysis/identify/regress/automatic_fit.h"
#include "server/analysis/identify/regress/classic_fit.h"
#include "server/analysis/identify/regress/collinearity.h"
#include "server/analysis/identify/regress/ensemble.h"
#include "server/analysis/identify/regress/misfit.h"
#include "server/analysis/identify/regress/moments.h"
#include "tests/analysis/identify/signals.h"

namespace malkus::identify {
namespace {

WeakEquations EquationsOf(const Samples& samples, const Library& library, Noise noise) {
  return {WeakForm(samples, samples.pieces, {{std::size_t{20}}}, kThorough.density), library,
          std::vector(samples.variables(), noise)};
}

std::string AllTerms(const Library& library) {
  return TermsOf(library, std::vector<double>(library.size(), 1));
}

TEST(LibraryTest, HoldsEachMonomialOnce) {
  const Samples samples = Sample(9, 1, [](double t) { return Point{t, t, t}; });
  EXPECT_EQ(Polynomials(samples, 5).size(), 56);  // 8 choose 3.
  const Library library =
      *Library::Create({.terms = {"y*x", "x*x*x", "sin(x)", "sin( x )"}}, Circle(9), false);
  EXPECT_EQ(AllTerms(library), "1 x y x**2 x*y y**2 x**3 sin(x)");
}

TEST(LibraryTest, AVariableWithTwoValuesGetsNoSquare) {
  const Samples samples = Sample(9, 1, [](double t) { return Point{t, std::fmod(t, 2)}; });
  EXPECT_EQ(AllTerms(*Library::Create({}, samples, /*prune=*/true)), "1 x y x**2 x*y");
}

TEST(LibraryTest, ConstraintsHoldForTheirOwnEquations) {
  const Library library = *Library::Create(
      {.degree = 1, .excluded = {{"", "1"}, {"x", "x"}}, .fixed = {{"y", "x", -2}}}, Circle(9),
      false);
  EXPECT_EQ(library.FreeTerms(0), std::vector{2});
  EXPECT_EQ(library.FreeTerms(1), std::vector{2});
  EXPECT_EQ(library.Coefficients(1, {{2}}, {{5.0}}), (Point{0, -2, 5}));
}

TEST(TermValuesTest, TermsLoseTheBiasOfNoise) {
  const Samples clean = Sample(400 * kBlockRows, 1, [](double) { return Point{1}; });
  const Library library = *Library::Create({.degree = 3, .terms = {"exp(x)"}}, clean, false);
  for (const Noise noise : {Noise{0.3}, Noise{0.1, 0.1}}) {
    const Samples samples = WithNoise(clean, noise);
    TermValues values(library, 1, {noise});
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
    // The plain means are 3 sigma^2 and 1.4 sigma^2 too high. The standard error is sigma / 100.
    EXPECT_NEAR(mean(library.Monomial({0, 0, 0})), 1, 0.04 * noise.At(1));
    EXPECT_NEAR(mean(library.size() - 1), std::exp(1), 0.04 * noise.At(1));
  }
}

TEST(MomentsTest, SharedSumsAreThoseOfEachPair) {
  const Samples samples = Circle(kBlockRows);
  const Library library = Polynomials(samples, 3);
  TermValues values(library, 2);
  values.Load(samples.t, samples.x, 0, kBlockRows);
  std::vector<double> block(library.size() * kBlockRows);
  for (int term = 0; term < library.size(); ++term) values.Value(term, &block[term * kBlockRows]);
  Moments moments(library, 2, /*states=*/0);
  moments.Add(block.data());
  for (int a = 0; a < library.size(); ++a) {
    const double* first = &block[a * kBlockRows];
    for (int b = 0; b < library.size(); ++b) {
      ASSERT_NEAR(moments(a, b),
                  std::inner_product(first, first + kBlockRows, &block[b * kBlockRows], 0.0),
                  1e-11);
    }
  }
}

TEST(WeakFormTest, IsExactForARateOfDegreeFive) {
  for (const double jitter : {0.0, 0.45}) {
    const Samples samples = Sample(
        90, 0.02, [](double t) { return Point{std::pow(t, 6), 6 * std::pow(t, 5)}; }, jitter);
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

TEST(WeakEquationsTest, TheTrueEquationLeavesOneForEachWindow) {
  // x = 2 + sin t and y = 1 / x + cos t / x^2, so that x' = x^2 y - x.
  const auto at = [](double t) {
    const double x = 2 + std::sin(t);
    return Point{x, (1 + std::cos(t) / x) / x};
  };
  for (const auto& [jitter, noise] :
       {std::pair{0.0, Noise{0.03}}, {0.45, {0.03}}, {0, {0.01, 0.03}}}) {
    const Samples samples = WithNoise(Sample(30'000, 0.02, at, jitter), noise);
    const Library library = Polynomials(samples, 3);
    WeakEquations equations = EquationsOf(samples, library, noise);
    equations.Linearise(
        0, library.Coefficients(0, {{library.Monomial({0}), library.Monomial({0, 0, 1})}},
                                {{-1.0, 1.0}}));
    // Chi2 over W has a standard deviation of sqrt(2 / W), which is 0.02.
    EXPECT_NEAR(equations.Weigh(0) / static_cast<double>(equations.count()), 1, 0.06);
  }
}

TEST(PriceTest, ChanceBuysATermLessOftenThanOnceInTheRootOfTheRows) {
  // A useless term lowers chi2 by the square of a Gaussian.
  for (const std::size_t rows : {10, 1000, 1'000'000}) {
    for (const std::size_t terms : {1, 10, 5000}) {
      const double chance = std::erfc(std::sqrt(PriceOfChance(rows, terms) / 2));
      EXPECT_LT(static_cast<double>(terms) * chance, 1 / std::sqrt(rows));
    }
  }
}

// The fit of y' at degree 3.
struct FitOfY {
  FitOfY(const Samples& clean, double sigma)
      : samples(WithNoise(clean, {sigma})),
        library(Polynomials(samples, 3)),
        equations(EquationsOf(samples, library, {sigma})),
        fit(equations, library, 1, library.FreeTerms(1), kThorough),
        estimate(fit.Settle(fit.Sketch(/*polished=*/false), {false, false})) {
    equations.Linearise(1, estimate.xi);
    equations.Weigh(estimate.tau);
  }

  std::vector<int> Rival() {
    return FindRivalTerms(samples, samples.pieces, library,
                          equations.Reduce(fit.candidates(), /*corrected=*/true)[0], estimate, fit);
  }

  Samples samples;
  Library library;
  WeakEquations equations;
  EquationFit fit;
  EquationEstimate estimate;
};

TEST(EquationFitTest, ChoosesTheTrueTermsOfTen) {
  const FitOfY clear(Spiral(1000), 0.02);
  EXPECT_EQ(TermsOf(clear.library, clear.estimate.xi), "x y");
  EXPECT_NEAR(clear.estimate.xi[2], -0.1, 0.002);  // The standard error is 0.0004.
  EXPECT_EQ(clear.estimate.tau, 0);
}

TEST(EquationFitTest, AMissingTermBecomesAnErrorInTheRate) {
  // Without damping the rows would lie on a closed curve, where the force is a cubic in x and y.
  const FitOfY forced(Integrate(2000, 0.05, {1, 0},
                                [](double t, const Point& p) {
                                  return Point{p[1], -p[0] - 0.1 * p[1] + 0.01 * std::sin(3 * t)};
                                }),
                      1e-4);
  EXPECT_EQ(TermsOf(forced.library, forced.estimate.xi), "x y");
  EXPECT_GT(forced.estimate.tau, 0);
}

TEST(AmbiguityTest, OnlyDataOffACurveTellTheTermsThatAgreeOnIt) {
  // Along y = x^2, the rate 2 y is also 2 x^2.
  const auto at = [](double t) { return Point{std::exp(t), std::exp(2 * t)}; };
  FitOfY on_curve(Sample(1000, 0.002, at), 0.01);
  EXPECT_EQ(TermsOf(on_curve.library, on_curve.estimate.xi), "y");
  EXPECT_EQ(on_curve.Rival(), std::vector{on_curve.library.Monomial({0, 0})});
  EXPECT_TRUE(FitOfY(Spiral(1000), 0.01).Rival().empty());
}

TEST(MisfitTest, ADisturbanceIsCutUnlessItKeepsComingBack) {
  for (const double period : {1000.0, 50.0}) {
    // A push of one unit of time.
    const auto rates = [&](double t, const Point& p) {
      return Point{p[1], -p[0] + (std::abs(std::fmod(t, period) - 25.5) < 0.5 ? 0.5 : 0)};
    };
    const Samples samples = WithNoise(Integrate(16'000, 0.05, {1, 0}, rates), {1e-3});
    const Library library = Polynomials(samples, 1);
    WeakEquations equations = EquationsOf(samples, library, {1e-3});
    equations.Linearise(1, {0, -1, 0});
    std::vector<Cut> cuts;
    const int kept = Misfit(equations, {0, -1, 0}, samples.pieces).CutOtherLaws(cuts);
    const std::vector<Piece> left = ApplyCuts(samples.pieces, cuts);
    EXPECT_EQ(kept, period == 50 ? 16 : 0);
    ASSERT_EQ(left.size(), period == 50 ? 1 : 2);
    if (period == 50) continue;
    // The push takes rows 500 to 520, and a window reaches 45 rows further at most.
    EXPECT_NEAR(left[0].end, 500 - 25, 20);
    EXPECT_NEAR(left[1].begin, 520 + 25, 20);
  }
}

TEST(MisfitTest, AFaultLastsUntilTheEquationsHoldAgain) {
  Samples samples = WithNoise(Spiral(1000), {1e-3});
  for (int i = 0; i < 100; ++i) samples.x[0][400 + i] += std::exp(-i / 5.0);
  const Library library = Polynomials(samples, 2);
  base::Executor executor;
  Remarks remarks;
  const auto fit = FitAutomatically(samples, library, executor, remarks).value();
  ASSERT_EQ(fit->pieces.size(), 2);
  EXPECT_GT(fit->pieces[0].end, 350);
  EXPECT_GT(fit->pieces[1].begin, 400 + 5 * std::log(100));  // It is under 1 % from there.
  EXPECT_EQ(TermsOf(library, fit->coefficients[1]), "x y");
  EXPECT_EQ(remarks.unused[0].cause, UnusedSpan::Cause::kGlitch);
}

TEST(CollinearityTest, TellsHowAColumnWasComputed) {
  using enum Origin;
  const Samples measured = WithNoise(Spiral(1000), {0.01});
  const auto origins = [&](const std::function<double(double, double, double)>& z) {
    std::size_t row = 0;
    const Samples samples = Sample(1000, 0.05, [&](double t) {
      const double x = measured.x[0][row];
      const double y = measured.x[1][row++];
      return Point{x, y, z(t, x, y)};
    });
    return FindOrigins(samples, samples.pieces, EstimateNoise(samples, samples.pieces, 3), 2);
  };
  EXPECT_EQ(origins([](auto, auto x, auto y) { return 2 * x - y; })[2], kSum);
  EXPECT_EQ(origins([](auto, auto x, auto y) { return x * y; })[2], kProducts);
  EXPECT_EQ(origins([](auto, auto x, auto y) { return std::hypot(x, y); })[2], kRoot);
  // Its own noise, here a fast sine, makes a column a measurement.
  EXPECT_EQ(origins([](auto t, auto x, auto) { return x + 0.02 * std::sin(t * t * t); }),
            std::vector(3, kMeasured));
}

TEST(CollinearityTest, NamesTheRelationOfACircle) {
  const Samples samples = Circle(500);
  const Library library = Polynomials(samples, 2);
  base::Executor executor;
  Remarks remarks;
  ASSERT_TRUE(FitAutomatically(samples, library, executor, remarks).ok());
  ASSERT_EQ(remarks.warnings.size(), 1);
  EXPECT_NE(remarks.warnings[0].find("(y**2 = 1 - 1*x**2)"), std::string::npos);
}

TEST(ClassicFitTest, HasTheErrorOfCentralDifferences) {
  const Samples samples = Circle(20'000);
  const Library library = Polynomials(samples, 1);
  base::Executor executor;
  Remarks remarks;
  const auto fit = FitClassic(samples, library, {.threshold = 0.1}, executor, remarks).value();
  EXPECT_EQ(TermsOf(library, fit->coefficients[0]), "y");
  // The two one-sided ends add 1e-6 at most.
  EXPECT_NEAR(fit->coefficients[0][2], std::sin(0.1) / 0.1, 2e-6);
}

// The mean of one state's rows, as the coefficient of the term 1.
class Mean final : public Regression {
 public:
  explicit Mean(std::vector<double> values) : values_(std::move(values)) {
    pieces = {{0, values_.size()}};
    coefficients = {Factors(0, {}, {})[0].Solve()};
  }
  std::vector<int> Candidates(int) const override { return {0}; }
  std::vector<Factor> Factors(int, std::span<const int>, const Grouping& groups) override {
    std::vector<Factor> factors = EmptyFactors(groups.count, 1);
    for (std::size_t row = 0; row < values_.size(); ++row)
      factors[groups.of(row)].AddRow(std::array{1.0, values_[row]}.data());
    for (Factor& factor : factors) factor.Finish();
    return factors;
  }
  std::vector<double> Select(int, const Factor& factor) const override { return factor.Solve(); }

 private:
  std::vector<double> values_;
};

TEST(EnsembleTest, TheIntervalOfAMeanIsStudents) {
  // The 40 blocks are alternately 1 and 3, so their mean's standard error is 1 / sqrt(39).
  const Samples samples =
      Sample(400, 1, [](double t) { return Point{std::fmod(t, 20) < 10 ? 1.0 : 3.0}; });
  Mean mean(samples.x[0]);
  base::Executor executor;
  const TermStatistics found =
      RunEnsemble(mean, Polynomials(samples, 0), 4000, /*seed=*/1, executor).value()[0][0];
  EXPECT_EQ(found.inclusion, 1);
  EXPECT_NEAR(found.low + found.high, 4, 1e-12);
  // 4,000 draws give the scatter to 1.1 %, and Student's t is 2.023.
  EXPECT_NEAR((found.high - 2) * std::sqrt(39) / 2.023, 1, 0.03);
}

}  // namespace
}  // namespace malkus::identify
