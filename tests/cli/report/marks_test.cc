#include "client/cli/report/marks.h"

#include <gtest/gtest.h>

#include <random>

#include "client/cli/report/plot.h"

namespace malkus::cli {
namespace {

TEST(PointGridTest, KeepsEveryPointsWeightAndAnOutliersPlace) {
  Surface surface(64, 64, 100);
  std::mt19937 random(2);  // NOLINT(cert-msc51-cpp)
  std::uniform_real_distribution<double> share(-1, 1);
  for (int i = 1; i <= 20'000; ++i) {
    // The range grows in all directions, to 20 by 2.
    const double x = share(random) * i / 2'000;
    surface.Add(x, 1e6 + share(random) * i / 20'000, {x, 1, true});
    if (i == 5'000) surface.Add(-9, 1e6 + 3, {100, 1, true});
  }
  ASSERT_FALSE(surface.exact());
  std::uint32_t total = 0;
  surface.ForEach([&](double x, double y, const Height& height) {
    total += height.count;
    const bool is_outlier = y > 1e6 + 2.9;
    EXPECT_EQ(height.mean == 100, is_outlier);
    // 64 bins of width 1/2 cover that range.
    EXPECT_NEAR(x, is_outlier ? -9 : height.mean, 0.5);
  });
  EXPECT_EQ(total, 20'001U);
}

TEST(PointGridTest, KeepsTheValuesOfACoarseGrid) {
  Dots dots = NewDots();
  for (int i = 0; i < 900; ++i) {
    for (int j = 0; j < 7; ++j) dots.Add(20 + i * 0.3, j * 0.1, {true});
  }
  ASSERT_FALSE(dots.exact());
  int seen = 0;
  dots.ForEach([&](double x, double y, Dot /*dot*/) {
    const auto [i, j] = std::div(seen++, 7);
    EXPECT_EQ(std::pair(x, y), std::pair(20 + i * 0.3, j * 0.1));
  });
  EXPECT_EQ(seen, 6'300);
}

TEST(MarksTest, AnyRangeOfDotsGivesASmallImage) {
  for (const double scale : {0.0, 1e-320, 1.0, 1.7e308}) {
    Dots dots = NewDots();
    for (int i = 0; i < 10'000; ++i) dots.Add(scale * std::sin(i), scale * std::cos(i), {true});
    const std::string svg = RenderSvg(
        Plot{.x_range = dots.x_range(),
             .y_range = dots.y_range(),
             .marks = [&](const Axis& x, const Axis& y) { return DrawDots(dots, 0, x, y); }});
    EXPECT_NE(svg.find("stroke-linecap"), svg.npos);
    EXPECT_LT(svg.size(), 40'000U);
  }
}

}  // namespace
}  // namespace malkus::cli
