// Statistics and maxima, against closed forms.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "server/analysis/sweep/moments.h"
#include "server/analysis/sweep/peaks.h"

namespace malkus::sweep {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;

struct Sampled {
  std::vector<double> t;
  std::vector<double> y;
};

Sampled Sample(int rows, double dt, const auto& function) {
  Sampled signal;
  for (int i = 0; i < rows; ++i) signal.y.push_back(function(signal.t.emplace_back(i * dt)));
  return signal;
}

std::vector<double> PeaksOf(const Sampled& signal, std::size_t most = 100) {
  PeakFinder finder(most);
  finder.Add(signal.t, signal.y);
  const std::span<const double> peaks = finder.Finish();
  return {peaks.begin(), peaks.end()};
}

std::vector<double> PeaksOfRows(const std::vector<double>& y, std::size_t most = 100) {
  return PeaksOf(Sample(static_cast<int>(y.size()), 1, [&](double t) { return y[std::lround(t)]; }),
                 most);
}

TEST(MomentsTest, NeitherOffsetNorScaleCostsDigits) {
  // 0, 1, ..., n - 1 have the mean (n - 1)/2 and the variance (n^2 - 1)/12.
  constexpr int kCount = 100'001;
  const double deviation = std::sqrt((1.0 * kCount * kCount - 1) / 12);
  for (const auto& [offset, scale] :
       {std::pair{0.0, 1.0}, {1e15, 1.0}, {0.0, 0x1p990}, {0.0, 0x1p-1000}}) {
    RunningMoments moments;
    moments.Add(Sample(kCount, scale, [offset](double t) { return offset + t; }).y);
    EXPECT_DOUBLE_EQ(moments.mean(), offset + scale * 50'000);
    // Each of 98 groups' means is rounded to 2^-64 of the offset, which is 2e-9 of the deviation.
    EXPECT_NEAR(moments.deviation() / scale / deviation, 1, offset == 0 ? 1e-15 : 1e-8);
    EXPECT_EQ(moments.least(), offset);
    EXPECT_EQ(moments.greatest(), offset + scale * 100'000);
  }
}

TEST(MomentsTest, AConstantHasItselfForItsMeanAndNoDeviation) {
  RunningMoments moments;
  moments.Add(std::vector(5'000, 0.1));
  EXPECT_EQ(moments.mean(), 0.1);
  EXPECT_EQ(moments.deviation(), 0);
}

TEST(ReductionTest, HowTheRowsAreCutChangesNoBit) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
  const Sampled signal =
      Sample(9'000, 0.3, [](double t) { return std::sin(t) + std::sin(0.37 * t); });
  RunningMoments whole;
  whole.Add(signal.y);
  RunningMoments moments;
  PeakFinder finder(100);
  for (std::size_t first = 0, count = 0; first < signal.y.size(); first += count) {
    count = std::min<std::size_t>(random() % 7, signal.y.size() - first);
    moments.Add(std::span(signal.y).subspan(first, count));
    finder.Add(std::span(signal.t).subspan(first, count),
               std::span(signal.y).subspan(first, count));
  }
  EXPECT_EQ(moments.mean(), whole.mean());
  EXPECT_EQ(moments.deviation(), whole.deviation());
  EXPECT_TRUE(std::ranges::equal(finder.Finish(), PeaksOf(signal)));
}

TEST(PeaksTest, TheErrorOfASmoothPeakFallsWithTheFifthPowerOfTheSpacing) {
  for (const double dt : {0.8, 0.4, 0.1, 0.02}) {
    // Interpolation at five rows errs by at most 1.42*dt^5/5! times the fifth derivative.
    const auto peaks =
        PeaksOf(Sample(static_cast<int>(100 / dt), dt, [](double t) { return -std::cos(t); }));
    EXPECT_EQ(peaks.size(), 16U);
    EXPECT_THAT(peaks, Each(DoubleNear(1, 0.012 * std::pow(dt, 5))));
  }
}

TEST(PeaksTest, AParabolaIsExactNearTheEndsAndOnUnevenRows) {
  const auto parabola = [](double t) { return 5 - (t - 1.3) * (t - 1.3); };
  for (const std::vector<double>& t : {std::vector<double>{0, 1, 2},
                                       {0, 1, 2, 3, 4},
                                       {-2, -1, 0, 1, 1.7},
                                       {-0.2, 0.8, 1.8, 2.8}}) {
    Sampled signal{t};
    for (const double each : t) signal.y.push_back(parabola(each));
    EXPECT_THAT(PeaksOf(signal), ElementsAre(DoubleNear(5, 1e-14)));
  }
}

TEST(PeaksTest, TheSolversRippleIsNoPeakAndSplitsNone) {
  const auto count = [](const auto& smooth) {
    const Sampled signal =
        Sample(4'000, 0.01, [&](double t) { return smooth(t) + 2e-8 * std::sin(170 * t); });
    PeakFinder finder(100, {.rtol = 1e-8, .atol = 0});
    finder.Add(signal.t, signal.y);
    return finder.Finish().size();
  };
  EXPECT_EQ(count([](double t) { return std::tanh(t); }), 0U);
  EXPECT_EQ(count([](double t) { return std::exp(-t); }), 0U);
  // From row to row this changes by less than the ripple.
  EXPECT_EQ(count([](double t) { return 1 - 1e-6 * std::cos(t); }), 6U);
}

TEST(PeaksTest, KinksJumpsAndPlateausAreNotOvershot) {
  EXPECT_THAT(PeaksOfRows({0, 1, 2, 3, -9, -8, -7}), ElementsAre(3));
  EXPECT_THAT(PeaksOfRows({0, 1, 2, 3, 2.5, 1.5, 0.5}), ElementsAre(3));
  EXPECT_THAT(PeaksOfRows({0, 0, 1, 1, 1, 0, 0, 2, 2, 0, 0}), ElementsAre(1, 2));
}

TEST(PeaksTest, EndsAndLedgesAreNoMaxima) {
  EXPECT_THAT(PeaksOfRows({9, 3, 3, 2, 4, 4, 5, 5}), ElementsAre());
}

TEST(PeaksTest, TheLastAreKeptInOrder) {
  EXPECT_THAT(PeaksOfRows({0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0}, 3), ElementsAre(3, 4, 5));
}

}  // namespace
}  // namespace malkus::sweep
