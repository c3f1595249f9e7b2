#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "server/analysis/identify/algebra/band_matrix.h"
#include "server/analysis/identify/algebra/factor.h"
#include "server/analysis/identify/algebra/subset_search.h"

namespace malkus::identify {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;

TEST(FactorTest, SolvesWhereTheNormalEquationsAreSingular) {
  // Läuchli's matrix: A'A rounds to all ones, and the solution is (1, 2).
  Factor factor(2);
  for (const auto& row : {std::array{1.0, 1.0, 3.0}, {1e-9, 0, 1e-9}, {0, 1e-9, 2e-9}})
    factor.AddRow(row.data());
  factor.Finish();
  EXPECT_THAT(factor.Solve(), ElementsAre(DoubleNear(1, 1e-6), DoubleNear(2, 1e-6)));
}

TEST(FactorTest, MergedFactorsWeighTheirRows) {
  // The constant that best fits 300 ones and, three times over, 100 fives is their mean, 3.
  Factor ones(1), fives(1), both(1);
  for (int i = 0; i < 300; ++i) ones.AddRow(std::array{1.0, 1.0}.data());
  for (int i = 0; i < 100; ++i) fives.AddRow(std::array{1.0, 5.0}.data());
  ones.Finish();
  fives.Finish();
  both.Add(ones);
  both.Add(fives, 3);
  both.Finish();
  EXPECT_NEAR(both.Solve()[0], 3, 1e-13);
  EXPECT_NEAR(both.SquaredResidual(), 600 * 4, 1e-10);
}

TEST(SubsetSearchTest, NearlyAlwaysAgreesWithTryingEverySubset) {
  constexpr int kColumns = 8;
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  int agreed = 0;
  for (int trial = 0; trial < 20; ++trial) {
    // A common part makes the columns alike, which misleads forward selection.
    Factor factor(kColumns);
    for (int i = 0; i < 14; ++i) {
      std::vector<double> row(kColumns + 1, 3 * normal(random));
      for (double& value : row) value += normal(random);
      factor.AddRow(row.data());
    }
    factor.Finish();
    std::vector<double> least(kColumns + 1, HUGE_VAL);
    for (unsigned mask = 0; mask < 1U << kColumns; ++mask) {
      std::vector<int> columns = Indices(kColumns);
      std::erase_if(columns, [mask](int c) { return (mask >> c & 1) == 0; });
      least[columns.size()] =
          std::min(least[columns.size()], factor.Subset(columns).SquaredResidual());
    }
    const std::vector<Subset> path = SearchSubsets(factor, 20);
    ASSERT_EQ(path.size(), kColumns + 1);
    for (int size = 0; size <= kColumns; ++size) {
      ASSERT_EQ(path[size].columns.size(), size);
      EXPECT_NEAR(path[size].chi2 / factor.Subset(path[size].columns).SquaredResidual(), 1, 1e-10);
      agreed += path[size].chi2 < least[size] * (1 + 1e-5) ? 1 : 0;
    }
  }
  EXPECT_GE(agreed, 0.95 * 20 * (kColumns + 1));
}

TEST(SubsetSearchTest, TakesTheFirstOfEqualColumnsAndStopsAtTheRank) {
  Factor factor(3);
  for (double x = 0; x < 9; ++x)
    factor.AddRow(std::array{1.0, x, 1e6 * x, 2 * x + std::sin(x)}.data());
  factor.Finish();
  const std::vector<Subset> path = SearchSubsets(factor, 20);
  ASSERT_EQ(path.size(), 3);
  EXPECT_THAT(path[1].columns, ElementsAre(1));
}

TEST(BandMatrixTest, SolvesItsSystem) {
  constexpr int kSize = 703;  // The last block is short.
  constexpr int kBand = 5;
  const auto entry = [](int i, int d) { return d == 0 ? 9 + std::sin(i) : std::cos(i * d) / d; };
  BandMatrix a(kSize, kBand), identity(kSize, kBand);
  BandCholesky factor(kSize, kBand);
  std::vector<double> b(kSize);
  for (int i = 0; i < kSize; ++i) {
    identity.row(i)[0] = 1;
    b[i] += (entry(i, 0) + 2) * (1 + BandCholesky::kRaise) * i;
    for (int d = 0; d <= kBand && i + d < kSize; ++d) {
      a.row(i)[d] = entry(i, d);
      if (d == 0) continue;
      b[i] += entry(i, d) * (i + d);
      b[i + d] += entry(i, d) * i;
    }
  }
  factor.Factorise(a, 2, identity);
  factor.Whiten(b);
  factor.SolveTransposed(b);
  for (int i = 0; i < kSize; ++i) ASSERT_NEAR(b[i], i, 1e-10);
}

TEST(BandMatrixTest, ARowWithNoVarianceGetsNoWeight) {
  for (const std::size_t band : {0, 1, 4}) {
    BandMatrix a(3, band);
    a.row(0)[0] = a.row(2)[0] = 4;
    BandCholesky factor(3, band);
    factor.Factorise(a, 0, a);
    std::vector<double> x = {2, 2, 2};
    factor.Whiten(x);
    EXPECT_THAT(x, ElementsAre(DoubleNear(1, 1e-6), DoubleNear(0, 1e-100), DoubleNear(1, 1e-6)));
  }
}

}  // namespace
}  // namespace malkus::identify
