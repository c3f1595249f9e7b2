// The noise model, the faults that it cannot explain, and the windows' width.

#include <gtest/gtest.h>

#include <algorithm>
#include <numbers>

#include "server/analysis/identify/prepare/cleaning.h"
#include "server/analysis/identify/prepare/faults.h"
#include "server/analysis/identify/prepare/shared_noise.h"
#include "server/analysis/identify/prepare/statistics.h"
#include "server/analysis/identify/prepare/window_width.h"
#include "tests/analysis/identify/signals.h"

namespace malkus::identify {
namespace {

using Cuts = std::vector<Cut>;

std::vector<ColumnNoise> NoiseOf(const Samples& samples) {
  return EstimateNoise(samples, samples.pieces, samples.variables());
}

Faults FaultsOf(const Samples& samples, int variable = 0) {
  return FindFaults(samples, samples.pieces, variable);
}

std::size_t Count(const Faults& faults) {
  return faults.frozen.size() + faults.glitches.size() + faults.jumps.size();
}

void Shift(Samples& samples, Cut rows, double by) {
  for (std::size_t row = rows.begin; row < rows.end; ++row) samples.x[0][row] += by;
}

TEST(StatisticsTest, AnOutlierIsAsRareAsAFalseAlarm) {
  EXPECT_NEAR(std::erfc(kOutlier / std::numbers::sqrt2) / kFalseAlarm, 1, 1e-6);
}

TEST(StatisticsTest, AQuantileGivesTheDeviationWhateverLiesAboveIt) {
  std::vector<double> errors;
  for (int i = 0; i < 1000; ++i) errors.push_back(3 * NormalQuantile((i + 0.5) / 1000));
  errors.front() = errors.back() = 1e9;
  for (const double share : {0.5, 0.9}) EXPECT_NEAR(RobustDeviation(errors, share), 3, 0.02);
}

TEST(NoiseTest, DifferencesAreBlindToAQuinticOnAnyTimes) {
  const Samples samples = Sample(50, 0.1, [](double t) { return Point{std::pow(t - 2, 5)}; }, 0.45);
  const std::vector<double> rough = Roughness(samples, samples.pieces[0], 0);
  ASSERT_EQ(rough.size(), 44);
  EXPECT_LT(RootMeanSquare(rough), 1e-12);
}

TEST(NoiseTest, ConstantNoiseIsMeasuredAndFollowsNoLevel) {
  for (const double jitter : {0.0, 0.45}) {
    const auto signal = [](double t) { return Point{2 + std::sin(t)}; };
    const Noise noise = NoiseOf(WithNoise(Sample(10'000, 0.02, signal, jitter), {0.05}))[0].noise;
    // The standard error is sqrt(3.17 / (2 N)), which is 1.3 %.
    EXPECT_NEAR(noise.floor / 0.05, 1, 0.04);
    EXPECT_EQ(noise.share, 0);
  }
}

TEST(NoiseTest, NoiseThatFollowsTheLevelIsMeasuredAtEachLevel) {
  const Samples clean = Sample(5000, 0.02, [](double t) { return Point{10 * std::sin(t)}; });
  const Noise truth = {0.02, 0.02};
  const Noise noise = NoiseOf(WithNoise(clean, truth))[0].noise;
  EXPECT_NEAR(noise.At(10) / truth.At(10), 1, 0.06);
  // The floors that are tried lie a factor of three apart.
  EXPECT_NEAR(std::log(noise.At(0) / truth.At(0)), 0, std::log(3) / 2);
}

TEST(NoiseTest, NoiseFollowsALevelThatDiesAway) {
  const Samples clean = Sample(600, 0.02, [](double t) { return Point{std::exp(-t)}; });
  const Noise noise = NoiseOf(WithNoise(clean, {0, 0.01}))[0].noise;
  EXPECT_NEAR(noise.At(1) / 0.01, 1, 0.2);
}

TEST(NoiseTest, TheKinksOfAHeldInputAreNoNoise) {
  for (const double sigma : {0.0, 0.05}) {
    // x' = y, where y takes a new value at every second row.
    Samples samples = WithNoise(Sample(3000, 1, [](double) { return Point{0, 0}; }), {1});
    samples.states = 1;
    for (std::size_t row = 1; row < 3000; ++row) {
      if (row % 2 == 1) samples.x[1][row] = samples.x[1][row - 1];
      samples.x[0][row] = samples.x[0][row - 1] + samples.x[1][row - 1];
    }
    samples.x[0] = WithNoise(samples, {sigma}, 2).x[0];
    const std::vector<ColumnNoise> columns = NoiseOf(samples);
    EXPECT_NEAR(columns[0].sigma, sigma, 0.005);
    EXPECT_FALSE(columns[1].IsNoisy());
  }
}

TEST(NoiseTest, SharpPulsesAreNotTakenForNoiseThatDrownsThem) {
  const auto pulses = [](double t) {
    return Point{std::exp(-std::pow(std::remainder(t, 19.7), 2))};
  };
  const ColumnNoise column = NoiseOf(WithNoise(Sample(600, 1, pulses), {0.002}))[0];
  EXPECT_LT(column.sigma, 0.5 * column.deviation);
}

TEST(NoiseTest, GrossErrorsBarelyMoveTheMedian) {
  Samples samples = WithNoise(Circle(5000), {0.05});
  for (std::size_t row = 50; row < 5000; row += 100) samples.x[0][row] = 1e6;
  // They spoil 7 % of the differences, which raises the median by 9 %. Its own error is 4 %.
  EXPECT_NEAR(MedianNoise(samples, samples.pieces, 0).At(0.7) / 0.05, 1.09, 0.12);
}

TEST(NoiseTest, RoundingCountsAsUniformNoise) {
  const Samples samples =
      Sample(5000, 0.002, [](double t) { return Point{std::round(20 * std::sin(t))}; });
  EXPECT_NEAR(NoiseOf(samples)[0].sigma * std::sqrt(12), 1, 0.11);
}

TEST(NoiseTest, AColumnThatIsComputedFromAnotherSharesItsNoise) {
  Samples samples = WithNoise(Circle(1000), {0.02});
  samples.names.emplace_back("z");
  samples.x.emplace_back();
  for (const double x : samples.x[0]) samples.x[2].push_back(std::exp(x));
  const auto pairs = PairsSharingNoise(samples, samples.pieces, {{0, 1, 2}}, NoiseOf(samples));
  EXPECT_EQ(pairs, (std::vector<std::pair<int, int>>{{0, 2}}));
}

TEST(FaultsTest, NoiseAloneHasNone) {
  for (const Noise noise : {Noise{0.001}, Noise{0.05}, Noise{1}, Noise{0, 0.1}})
    EXPECT_EQ(Count(FaultsOf(WithNoise(Circle(50'000), noise))), 0);
}

TEST(FaultsTest, KinksAndSmoothPulsesAreNone) {
  const auto triangle = [](double t) { return Point{std::abs(std::remainder(t, 47.3))}; };
  const auto pulses = [](double t) {
    return Point{std::exp(-std::pow(std::remainder(t, 97.3) / 2, 2))};
  };
  EXPECT_EQ(Count(FaultsOf(Sample(3000, 1, triangle))), 0);
  EXPECT_EQ(Count(FaultsOf(Sample(3000, 1, pulses))), 0);
}

TEST(FaultsTest, LorenzWithFiveToElevenRowsAPeriodHasNone) {
  for (const double rho : {28.0, 100.0}) {
    const Samples samples = Integrate(150, 1.0 / 15, {2, 8, 12}, [=](double, const Point& p) {
      return Point{10 * (p[1] - p[0]), p[0] * (rho - p[2]) - p[1], p[0] * p[1] - 8 * p[2] / 3};
    });
    for (const double share : {0.0, 0.01}) {
      for (const int v : {0, 1, 2})
        EXPECT_EQ(Count(FaultsOf(WithNoise(samples, {0, share}), v)), 0);
    }
  }
}

TEST(FaultsTest, APulseThatGrowsFivefoldInARowIsNone) {
  const auto pulse = [](double t) { return Point{1 / std::cosh(std::log(5) * (t - 100.3))}; };
  for (const double sigma : {0.0, 1e-3})
    EXPECT_EQ(Count(FaultsOf(WithNoise(Sample(200, 1, pulse), {sigma}))), 0);
}

TEST(FaultsTest, ARampAndAFastStartAreNone) {
  const auto ramp = [](double t) { return Point{std::clamp(t - 100, 0.0, 3.0)}; };
  EXPECT_EQ(Count(FaultsOf(WithNoise(Sample(200, 1, ramp), {0.01}))), 0);
  const auto start = [](double t) { return Point{std::exp(-1.5 * t)}; };
  EXPECT_EQ(Count(FaultsOf(WithNoise(Sample(200, 1, start), {0.005}))), 0);
}

TEST(FaultsTest, ARowThatAClocksJitterExplainsIsNone) {
  // Where a sine is steepest a step is 0.1, and where it turns there is next to none.
  Samples samples = Circle(1000);
  for (const std::size_t row : {314, 330}) samples.x[0][row] += 0.04;
  EXPECT_EQ(FaultsOf(samples).glitches, (Cuts{{330, 331}}));
}

TEST(FaultsTest, ANegligibleErrorIsNone) {
  Samples samples = Sample(10'000, 0.001, [](double t) { return Point{std::sin(t)}; });
  Shift(samples, {3000, 3001}, 0.005);
  Shift(samples, {6000, 6001}, 0.02);
  EXPECT_EQ(FaultsOf(samples).glitches, (Cuts{{6000, 6001}}));
}

TEST(FaultsTest, OneRowInSixteenMayBeASpike) {
  Samples samples = WithNoise(Circle(1600), {0.01});
  for (std::size_t row = 8; row < 1600; row += 16) samples.x[0][row] += 1;
  EXPECT_EQ(FaultsOf(samples).glitches.size(), 100);
}

TEST(FaultsTest, NearlyAllRaggedBurstsAreFound) {
  Samples samples =
      WithNoise(Sample(10'000, 0.02, [](double t) { return Point{std::sin(t)}; }), {0.005});
  const Samples ragged = WithNoise(samples, {1}, 2);
  for (std::size_t row = 0; row < 10'000; ++row) {
    if (row % 100 > 50 && row % 100 < 60) samples.x[0][row] = ragged.x[0][row];
  }
  EXPECT_GE(FaultsOf(samples).glitches.size(), 85);
}

TEST(FaultsTest, AFalseLevelIsAGlitchIfItIsShort) {
  Samples samples = Circle(5000);
  Shift(samples, {1000, 1100}, 1);
  Shift(samples, {3000, 3101}, 1);
  const Faults faults = FaultsOf(samples);
  EXPECT_EQ(faults.glitches, (Cuts{{1000, 1100}}));
  EXPECT_EQ(faults.jumps, (Cuts{{3000, 3000}, {3101, 3101}}));
}

TEST(FaultsTest, WhatWouldTakeAThirdOfTheRowsIsTheSignal) {
  for (const std::size_t length : {30, 40}) {
    Samples samples = WithNoise(Circle(1000), {0.005});
    for (std::size_t row = 50; row < 1000; row += 100) std::fill_n(&samples.x[0][row], length, 5);
    EXPECT_EQ(Count(FaultsOf(samples)), length == 30 ? 10 : 0);
  }
}

TEST(FaultsTest, AGlitchIsExactlyItsRows) {
  const Cuts glitches = {{0, 1}, {300, 301}, {700, 702}, {1100, 1105}, {1500, 1530}, {1999, 2000}};
  for (const double jitter : {0.0, 0.3}) {
    for (const double size : {0.3, -1e6}) {
      Samples samples = Sample(2000, 0.05, [](double t) { return Point{std::sin(t)}; }, jitter);
      for (const Cut& rows : glitches) Shift(samples, rows, size);
      const Faults faults = FaultsOf(WithNoise(samples, {1e-4}));
      EXPECT_EQ(faults.glitches, glitches);
      EXPECT_EQ(Count(faults), glitches.size());
    }
  }
}

TEST(FaultsTest, NoSpikeOrPairOfRowsEscapesOnVeryUnevenTimes) {
  Samples samples = Sample(6000, 0.02, [](double t) { return Point{std::sin(t)}; }, 0.45);
  Cuts glitches;
  for (std::size_t row = 50; row < 6000; row += 50)
    Shift(samples, glitches.emplace_back(Cut{row, row + 1 + row / 50 % 2}), 100);
  // Beside a glitch, mere noise may take a few more rows with it.
  const Cuts found = FaultsOf(WithNoise(samples, {0.01})).glitches;
  ASSERT_EQ(found.size(), glitches.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_LT(glitches[i].begin - found[i].begin, kStencil);
    EXPECT_LT(found[i].end - glitches[i].end, kStencil);
  }
}

TEST(FaultsTest, ASpikeOfFifteenDeviationsIsFoundWhateverTheNoiseBesideIt) {
  Samples samples = WithNoise(Circle(10'000), {0.05});
  for (std::size_t row = 50; row < 10'000; row += 100) samples.x[0][row] += 15 * 0.05;
  EXPECT_EQ(FaultsOf(samples).glitches.size(), 100);
}

TEST(FaultsTest, AHugeGlitchDoesNotHideASmallOneBesideIt) {
  Samples samples = Circle(1000);
  Shift(samples, {500, 501}, 0.5);
  Shift(samples, {503, 505}, -1e4);
  EXPECT_EQ(FaultsOf(samples).glitches, (Cuts{{500, 505}}));
}

TEST(FaultsTest, ABumpWithCornersIsAGlitchThoughItHasNoJump) {
  Samples samples = WithNoise(Circle(1000), {1e-3});
  for (int i = -3; i <= 3; ++i) samples.x[0][500 + i] += 0.5 * (4 - std::abs(i));
  EXPECT_EQ(FaultsOf(samples).glitches, (Cuts{{497, 504}}));
}

TEST(FaultsTest, ASpikeIsJudgedByTheNoiseAtItsLevel) {
  // The noise is 0.02 at row 200 and 1 at row 1800, where a spike of 2 is just noise.
  Samples samples =
      WithNoise(Sample(2000, 0.00245, [](double t) { return Point{std::exp(t)}; }), {0, 0.012});
  for (const std::size_t row : {200, 1800}) samples.x[0][row] += 2;
  EXPECT_EQ(FaultsOf(samples).glitches, (Cuts{{200, 201}}));
}

TEST(FaultsTest, AResetLosesNoRows) {
  const Faults faults =
      FaultsOf(Sample(350, 1, [](double t) { return Point{std::sqrt(50 + std::fmod(t, 100))}; }));
  EXPECT_EQ(faults.jumps, (Cuts{{100, 100}, {200, 200}, {300, 300}}));
  EXPECT_EQ(Count(faults), 3);
}

TEST(FaultsTest, AFrozenSensorIsToldFromRounding) {
  Samples samples = WithNoise(Circle(2000), {0.005});
  std::fill_n(&samples.x[0][628], 4, samples.x[0][627]);
  EXPECT_EQ(FaultsOf(samples).frozen, (Cuts{{627, 632}}));
  for (double& y : samples.x[1]) y = std::round(10 * y);
  EXPECT_EQ(Count(FaultsOf(samples, 1)), 0);
}

TEST(CleaningTest, CutsWhereTimeSkipsAndBetweenLongHolds) {
  for (const auto& [period, count] : {std::pair{30, 9}, {20, 2}}) {
    Samples samples = Circle(120);
    samples.states = 1;
    for (int row = 0; row < 120; ++row) {
      samples.x[1][row] = row % period < 2 ? 1 : 0;
      if (row >= 76) samples.t[row] += 1;
    }
    Remarks remarks;
    const std::vector<Piece> pieces = CutAtBreaks(samples, samples.pieces, remarks);
    EXPECT_EQ(pieces.size(), count);
    EXPECT_EQ(RowCount(pieces), 120);
  }
}

TEST(CleaningTest, ASwitchIsHeldAndAClippedCurveIsNot) {
  Samples samples = WithNoise(Circle(1000), {1});
  samples.states = 0;
  for (double& u : samples.x[0]) u = std::fmod(std::abs(u), 0.02) < 0.01 ? 0 : 1;
  samples.x[1] = Circle(1000).x[0];
  for (double& u : samples.x[1]) u = std::max(u, 0.5);
  EXPECT_TRUE(samples.IsHeld(0));
  EXPECT_FALSE(samples.IsHeld(1));
}

TEST(WindowWidthTest, IsSixTenthsOfTheShortestPeriodWhateverTheNoise) {
  const Samples clean = Sample(8192, 2 * std::numbers::pi, [](double t) {
    return Point{std::sin(t / 512), std::sin(t / 128)};
  });
  // White noise of 0.1 has 2 % of the power, at all frequencies.
  for (const double sigma : {0.0, 0.1}) {
    const Samples samples = WithNoise(clean, {sigma});
    EXPECT_EQ(HalfWidths(samples, samples.pieces, NoiseOf(samples), 6)[0], 76);
  }
  EXPECT_EQ(HalfWidths(clean, clean.pieces, NoiseOf(clean), /*terms=*/1024)[0], 8);
}

}  // namespace
}  // namespace malkus::identify
