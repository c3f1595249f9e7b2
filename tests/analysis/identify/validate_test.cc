// What simulating given equations shows, and the verdict on it.

#include <gtest/gtest.h>

#include "server/analysis/identify/regress/classic_fit.h"
#include "server/analysis/identify/validate/verdict.h"
#include "tests/analysis/identify/signals.h"

namespace malkus::identify {
namespace {

using Fixed = std::vector<LibraryOptions::Constraint>;

Evidence EvidenceOn(const Samples& samples, const Fixed& equations) {
  const Library library =
      *Library::Create({.degree = 0, .excluded = {{"", "1"}}, .fixed = equations}, samples, false);
  base::Executor executor;
  codegen::Cache cache;
  Remarks remarks;
  return Validate(samples, library, *FitClassic(samples, library, {}, executor, remarks).value(),
                  cache, executor);
}

Verdict VerdictOn(const Evidence& evidence, const std::vector<std::string>& doubts = {}) {
  return Judge(evidence, std::vector<std::string>{"x", "y"}, doubts);
}

TEST(ValidationTest, TheHorizonIsWhereThePhaseHasDriftedOff) {
  // A phase error of a is an error of 2 sin(a / 2) spreads, which is 0.2 at a = 0.2003.
  const Evidence evidence = EvidenceOn(Circle(2000), {{"x", "y", 1.03}, {"y", "x", -1.03}});
  EXPECT_NEAR(evidence.forecasts.horizon, 0.2003 / 0.03, 0.1);  // To a row.
  EXPECT_NEAR(evidence.forecasts.persistence, 0.25, 0.051);
  EXPECT_FALSE(evidence.forecasts.lower_bound);
  EXPECT_NEAR(evidence.states[0].std, std::sqrt(0.5), 0.003);
  EXPECT_EQ(VerdictOn(evidence).grade, Grade::kGood);
}

TEST(ValidationTest, NoiseIsTakenOffTheData) {
  const Evidence evidence =
      EvidenceOn(WithNoise(Circle(4000), {0.25}), {{"x", "y", 1}, {"y", "x", -1}});
  EXPECT_TRUE(evidence.forecasts.lower_bound);
  EXPECT_NEAR(evidence.states[0].data_std, std::sqrt(0.5), 0.015);  // With it, 0.75.
}

TEST(ValidationTest, ARunThatComesToRestLiesTheMeanSizeOfASineAway) {
  const Evidence evidence = EvidenceOn(Circle(4000), {{"x", "x", -5}, {"y", "y", -5}});
  // That is 2 / pi, or 0.9 deviations.
  EXPECT_NEAR(evidence.states[0].distance, 0.9, 0.01);
  EXPECT_EQ(VerdictOn(evidence).grade, Grade::kBad);
}

TEST(ValidationTest, ABlowUpIsDated) {
  // y' = y^2 from y = 1 has its pole at t = 1.
  const Evidence evidence = EvidenceOn(Circle(100), {{"y", "y**2", 1}});
  ASSERT_TRUE(evidence.failure);
  EXPECT_NEAR(evidence.failure->t, 1, 0.101);
  EXPECT_EQ(VerdictOn(evidence).grade, Grade::kBad);
}

TEST(ValidationTest, RowsAtUnevenTimesAreMetExactlyEvenIfTwoNearlyCoincide) {
  Samples samples =
      Sample(400, 0.1, [](double t) { return Point{std::sin(t), std::cos(t)}; }, 0.45);
  samples.t[301] = std::nextafter(samples.t[300], HUGE_VAL);
  for (std::vector<double>& column : samples.x) column[301] = column[300];
  const Evidence evidence = EvidenceOn(samples, {{"x", "y", 1}, {"y", "x", -1}});
  ASSERT_FALSE(evidence.failure) << evidence.failure->cause;
  ASSERT_EQ(evidence.opening[0].size(), 400);
  for (std::size_t row = 0; row < 400; ++row)
    ASSERT_NEAR(evidence.opening[0][row], samples.x[0][row], 1e-5);
}

TEST(VerdictTest, IsTheWorstOfItsChecksAndGivesThatFirst) {
  const Evidence sound = {.forecasts = {.count = 40, .horizon = 8, .persistence = 1},
                          .runs = 5,
                          .states = {{.spread = 1, .data_std = 1, .std = 1}},
                          .has_statistics = true};
  const auto grade = [&](const std::function<void(Evidence&)>& change) {
    Evidence evidence = sound;
    change(evidence);
    return VerdictOn(evidence).grade;
  };
  using enum Grade;
  EXPECT_EQ(VerdictOn(sound).grade, kGood);
  EXPECT_EQ(VerdictOn(sound, {"a doubt"}).grade, kDoubtful);
  EXPECT_EQ(VerdictOn(sound, {"a doubt"}).reasons[0], "a doubt");
  EXPECT_EQ(grade([](Evidence& e) { e.forecasts.horizon = 7; }), kDoubtful);
  EXPECT_EQ(grade([](Evidence& e) { e.forecasts.horizon = 2; }), kBad);
  EXPECT_EQ(grade([](Evidence& e) { e.states[0].std = 1.25; }), kDoubtful);
  EXPECT_EQ(grade([](Evidence& e) { e.states[0].std = 0.45; }), kBad);
  EXPECT_EQ(grade([](Evidence& e) { e.states[0].distance = 0.3; }), kDoubtful);
  EXPECT_EQ(grade([](Evidence& e) { e.states[0].distance = e.states[0].drift = 0.3; }), kGood);
  EXPECT_EQ(grade([](Evidence& e) { e.states[0].noise = 0.9; }), kBad);
  // One failed run is excused by noise in its start, but not otherwise.
  for (const double noise : {0.0, 0.05}) {
    EXPECT_EQ(grade([&](Evidence& e) {
                e.failure.emplace();
                e.failed_within_data = 1;
                e.states[0].noise = noise;
              }),
              noise > 0 ? kDoubtful : kBad);
  }
}

}  // namespace
}  // namespace malkus::identify
