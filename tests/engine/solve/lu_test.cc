#include "server/engine/solve/state/lu.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

namespace malkus::solve {
namespace {

TEST(Lu, ChoosesNewPivotsWhenTheOldOnesVanish) {
  for (const bool dense : {true, false}) {
    const codegen::JacobianPlan pattern = {
        .dense = dense, .column_starts = {0, 2, 4}, .rows = {0, 1, 0, 1}};
    const auto lu = Lu::For(2, pattern);
    // [d 2; 1 d] (3, 5) = (3 d + 10, 3 + 5 d). After a singular matrix the pivots are new.
    for (const double d : {4.0, 1e-14, 4.0, 0.0}) {
      std::array<double, 4> singular = {1, 2, 2, 4};
      if (d == 4) {
        EXPECT_FALSE(lu->Factorise(singular.data()));
      }
      std::array<double, 4> entries = {d, 1, 2, d};
      ASSERT_TRUE(lu->Factorise(entries.data()));
      std::array<double, 2> x = {3 * d + 10, 3 + 5 * d};
      lu->Solve(x.data());
      EXPECT_THAT(x, ::testing::Pointwise(::testing::DoubleNear(1e-14), {3.0, 5.0})) << d;
    }
  }
}

}  // namespace
}  // namespace malkus::solve
