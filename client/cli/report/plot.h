#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/cli/report/axis.h"
#include "client/cli/report/range.h"

namespace malkus::cli {

// All text is plain, and is escaped when it is drawn.

struct Series {
  std::string name;  // For the legend, which lists the series that have one.
  // Not owned. The longer is cut to the shorter, and a point that is not finite breaks the line.
  std::span<const double> x;
  std::span<const double> y;
  int colour = 0;  // From a palette of six, which repeats.
  bool dashed = false;
  bool markers = false;
  double width = 1.4;
  double opacity = 1;
};

// Says what the colours of a heat map stand for.
struct ColourKey {
  std::string name;
  Range range;
  std::string no_value;  // What grey stands for, if it occurs.
};

// Lines on one pair of axes.
struct Plot {
  std::string x_label;
  std::string y_label;
  std::vector<Series> series;
  // By default, those of the data. Plots that are to be compared should share them.
  std::optional<Range> x_range;
  std::optional<Range> y_range;
  bool log_y = false;
  int width = 960;
  int height = 220;
  bool log_x = false;
  // The share of a range that is added at each end. By default, x gets none if it ascends.
  std::optional<double> x_margin;
  double y_margin = 0.05;
  // Gives SVG that goes under the lines, as in marks.h. It has no part in the ranges.
  std::function<std::string(const Axis& x, const Axis& y)> marks;
  // It takes the place of the legend.
  std::optional<ColourKey> key;
};

// An SVG image of the plots, each under the one before. It stands alone as a file, and inside an
// HtmlPage it follows the page's colours. Points that would not show are left out, so a series of
// any length against ascending x gives a small image.
std::string RenderSvg(std::span<const Plot> plots);
inline std::string RenderSvg(const Plot& plot) { return RenderSvg({&plot, 1}); }

}  // namespace malkus::cli
