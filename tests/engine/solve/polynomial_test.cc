#include "server/engine/solve/switches/polynomial.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "server/engine/solve/switches/first_root.h"
#include "server/engine/solve/switches/steady_root.h"

namespace malkus::solve {
namespace {

// The product of (root - t).
Polynomial FromRoots(const std::vector<double>& roots) {
  Polynomial g{.c = {1}};
  for (const double root : roots) {
    for (int k = ++g.degree; k >= 0; --k) g.c[k] = root * g.c[k] - (k > 0 ? g.c[k - 1] : 0);
  }
  return g;
}

// With no second expansion to turn to.
Root FirstRootWithinOne(const Polynomial& g) {
  // Its neighbours in the vector, of other degrees, must not disturb it.
  std::array all = {RootSearch{FromRoots({0.5, 3, 4, 5, 6})}, RootSearch{g},
                    RootSearch{FromRoots({2})}};
  ApproachRoots(std::array{&all[0], &all[1], &all[2]}, 1);
  EXPECT_EQ(all[2].outcome, RootSearch::Outcome::kClear);
  if (all[1].outcome == RootSearch::Outcome::kUndecided) {
    return CarefulFirstRoot(g, 1, 0, /*least_step=*/1);
  }
  return {all[1].outcome == RootSearch::Outcome::kFound, all[1].reach};
}

TEST(FirstRoot, IsTheLeastOfRandomRoots) {
  std::mt19937 random(3);
  std::uniform_real_distribution<double> uniform(0.01, 2);
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<double> roots(1 + trial % 7);
    for (double& root : roots) root = uniform(random);
    const double least = std::ranges::min(roots);
    const Polynomial g = FromRoots(roots);
    const Root found = FirstRootWithinOne(g);
    ASSERT_EQ(found.found, least <= 1);
    // A root is as uncertain as the polynomial's rounding error over its slope.
    const double doubt = 1e-14 * g.SizeAt(least) / std::abs(g.At(least).slope);
    ASSERT_NEAR(found.time, std::min(least, 1.0), doubt);
  }
}

TEST(FirstRoot, PassesATouchButNotAClosePairOrATripleRoot) {
  EXPECT_NEAR(FirstRootWithinOne(FromRoots({0.25, 0.25, 0.75})).time, 0.75, 1e-14);
  EXPECT_NEAR(FirstRootWithinOne(FromRoots({0.25, 0.250001, 0.75})).time, 0.25, 1e-9);
  EXPECT_NEAR(FirstRootWithinOne(FromRoots({0.25, 0.25, 0.25})).time, 0.25, 1e-5);
}

TEST(FirstRoot, IsFoundWhereTheSquareOfTheSlopeOverflowsOrUnderflows) {
  for (const double size : {1e-200, 1e200}) {
    Polynomial g = FromRoots({0.25, 0.75});
    for (double& c : g.c) c *= size;
    const Root root = size > 1 ? FirstRootWithinOne(g) : CarefulFirstRoot(g, 1, 0, 1);
    EXPECT_TRUE(root.found) << size;
    EXPECT_NEAR(root.time, 0.25, 1e-14) << size;
  }
}

TEST(Depart, FollowsTheFirstTermThatIsNotNegligible) {
  const Polynomial g{.c = {0, -1e-20, 0, 1}, .degree = 3};
  EXPECT_EQ(Depart(g, 0, 1).direction, -1);
  EXPECT_EQ(Depart(g, 1e-16, 1).direction, 1);
  EXPECT_EQ(Depart(g, 1e-16, 1).order, 3);
  EXPECT_EQ(Depart(g, 1e-16, 1e-6).direction, 0);
}

TEST(SteadyRoot, AgreesWithTheCarefulSearchOrLeavesTheDecisionToIt) {
  std::mt19937 random(5);
  std::uniform_real_distribution<double> any(-1, 1);
  int found = 0;
  int clear = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    Polynomial g{.c = {0.8 + 0.79 * any(random), -1}, .degree = 5 + trial % 12};
    const double fall = 0.35 + 0.3 * any(random);
    for (int k = 2; k <= g.degree; ++k) g.c[k] = any(random) * std::pow(fall, k - 1);
    const SteadyRoot root = FindSteadyRoot(g.c.data(), 1, g.degree, -g.c[0], 0, 1, 0);
    if (root.outcome == SteadyRoot::Outcome::kUndecided) continue;
    const Root careful = CarefulFirstRoot(g, 1, 0, 1);
    ASSERT_EQ(root.outcome == SteadyRoot::Outcome::kFound, careful.found) << trial;
    ++(careful.found ? found : clear);
    if (!careful.found) continue;
    ASSERT_NEAR(root.time, careful.time, 1e-14) << trial;
    ASSERT_NEAR(root.speed, -g.At(root.time).slope, 1e-9) << trial;
  }
  EXPECT_GT(found, 500);
  EXPECT_GT(clear, 300);
}

}  // namespace
}  // namespace malkus::solve
