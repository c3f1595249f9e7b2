#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <regex>

#include "client/cli/io/json.h"
#include "client/cli/io/terminal.h"
#include "client/cli/io/text.h"
#include "client/cli/report/axis.h"
#include "client/cli/report/html.h"
#include "client/cli/report/plot.h"
#include "client/cli/report/trajectory_plot.h"

namespace malkus::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

std::vector<std::string> Labels(Range range, bool logarithmic = false) {
  std::vector<std::string> labels;
  for (const Axis::Tick& tick : Axis(range, 0, 0, 400, logarithmic).Ticks(100)) {
    labels.push_back(tick.label);
  }
  return labels;
}

TEST(AxisTest, LabelsAreRoundAndTellNeighboursApart) {
  EXPECT_THAT(Labels({-0.2, 0.21}), ElementsAre("−0.2", "−0.1", "0", "0.1", "0.2"));
  EXPECT_THAT(Labels({1.7e9, 1.7e9 + 2}), ElementsAre("1700000000", "1700000000.5", "1700000001",
                                                      "1700000001.5", "1700000002"));
  EXPECT_THAT(Labels({1e-6, 100}, true), ElementsAre("1e−6", "0.0001", "0.01", "1", "100"));
}

TEST(PlotTest, AnyValuesAreDrawnWithinThePicture) {
  using Limits = std::numeric_limits<double>;
  const std::vector<std::vector<double>> columns = {
      {},
      {0},
      {5, 5},
      {1, 1 + Limits::epsilon()},
      {Limits::lowest(), Limits::max()},
      {Limits::denorm_min(), Limits::min()},
      {1, Limits::quiet_NaN(), -Limits::infinity(), 2},
  };
  for (const auto& x : columns) {
    for (const auto& y : columns) {
      for (const bool log_y : {false, true}) {
        const std::string svg = RenderSvg(Plot{.series = {{.x = x, .y = y}}, .log_y = log_y});
        EXPECT_THAT(svg, Not(::testing::ContainsRegex("[^a-z](nan|inf)")));
        // A point that an axis cannot place is left out, so the first must be seen to be there.
        if (x.empty() || y.empty() || (log_y && y[0] <= 0)) continue;
        std::smatch tenths;
        ASSERT_TRUE(std::regex_search(svg, tenths, std::regex(R"(d="M(\d+) (\d+)l0 0)"))) << svg;
        EXPECT_LE(std::stod(tenths[1]), 10 * Plot().width);
        EXPECT_LE(std::stod(tenths[2]), 10 * Plot().height);
      }
    }
  }
}

TEST(EnvelopeTest, KeepsTheEndsAndEverySpikeInBoundedSpace) {
  Envelope envelope;
  for (int i = 0; i <= 1'000'000; ++i) envelope.Add(i, i % 100'003 == 77 ? 9 : std::sin(i));
  std::vector<double> t;
  std::vector<double> values;
  envelope.Extract(t, values);
  EXPECT_LT(t.size(), 10'000);
  EXPECT_TRUE(std::ranges::is_sorted(t));
  EXPECT_EQ(t.front(), 0);
  EXPECT_EQ(t.back(), 1'000'000);
  EXPECT_EQ(std::ranges::count(values, 9), 10);
}

TEST(UsersTextTest, StaysTextInAPage) {
  const std::string text = "\"><img src=x>";
  HtmlPage page(text, text);
  page.AddSection(
      text, Table({{text}, {text}}) + Tiles({{text, text}}) + BulletList({text}) +
                TypesetEquation(text, {{2, text}, {3, "<img*y**2"}}) +
                Figure({{.x_label = text, .y_label = text, .series = {{.name = text}}}}, text));
  EXPECT_THAT(page.Render(), Not(HasSubstr("<img")));
  EXPECT_THAT(page.Render(), HasSubstr("&quot;&gt;&lt;img src=x&gt;"));
}

TEST(UsersTextTest, StaysTextOnATerminalAndInJson) {
  EXPECT_EQ(Printable("\x1b[2J\u009b ω\tµ\n"), "?[2J? ω\tµ\n");
  EXPECT_EQ(JsonText("\"\\\n\x1fω\xFF"), "\"\\\"\\\\\\n\\u001fω\uFFFD\"");
}

TEST(AlignedTextTest, CountsCharactersAndEndsNoLineInSpaces) {
  EXPECT_EQ(AlignedText({{"ω", "1", "a"}, {"xy", "22", "bc"}}, "lrl"), "ω    1  a\nxy  22  bc\n");
}

TEST(CoefficientTextTest, ShowsWhetherItIsRounded) {
  EXPECT_EQ(CoefficientText(0.33), "0.33");
  EXPECT_EQ(CoefficientText(1.00002), "1.000");
  EXPECT_EQ(CoefficientText(-1234.56), "-1235");
}

}  // namespace
}  // namespace malkus::cli
