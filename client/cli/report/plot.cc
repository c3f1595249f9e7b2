#include "client/cli/report/plot.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/io/text.h"
#include "client/cli/report/axis.h"
#include "client/cli/report/colours.h"

namespace malkus::cli {
namespace {

constexpr double kCharacterWidth = 7;

struct Point {
  double x;
  double y;
};

Range DataRange(const Plot& plot, bool of_y) {
  Range range = kNoRange;
  for (const Series& series : plot.series) {
    const std::size_t count = std::min(series.x.size(), series.y.size());
    for (const double value : (of_y ? series.y : series.x).first(count)) {
      if (!std::isfinite(value) || ((of_y ? plot.log_y : plot.log_x) && value <= 0)) continue;
      range = Hull(range, {value, value});
    }
  }
  return range;
}

// Of each run of points within half a pixel in x, keeps the ends and the extremes.
std::vector<Point> Thin(const std::vector<Point>& points) {
  std::vector<Point> kept;
  for (auto first = points.begin(); first != points.end();) {
    const auto end =
        std::find_if(first, points.end(), [&](Point p) { return std::abs(p.x - first->x) > 0.5; });
    const auto [low, high] = std::ranges::minmax_element(first, end, {}, &Point::y);
    auto previous = points.end();
    for (const auto point : {first, std::min(low, high), std::max(low, high), end - 1}) {
      if (point != previous) kept.push_back(*point);
      previous = point;
    }
    first = end;
  }
  return kept;
}

// In tenths of a pixel, each point relative to the one before, which makes short numbers.
void AppendLine(const std::vector<Point>& points, std::string& path) {
  std::array<std::int64_t, 2> pen{};
  for (std::size_t i = 0; i < points.size(); ++i) {
    const std::array<std::int64_t, 2> next = {std::llround(10 * points[i].x),
                                              std::llround(10 * points[i].y)};
    if (i == 0) {
      // The empty step shows a lone point as a dot.
      absl::StrAppend(&path, "M", next[0], " ", next[1], "l0 0");
    } else if (next != pen) {
      absl::StrAppend(&path, " ", next[0] - pen[0], " ", next[1] - pen[1]);
    }
    pen = next;
  }
}

std::string Stroke(const Series& series, double scale) {
  return absl::StrFormat(
      R"(class="stroke%d" fill="none" stroke="%s" stroke-width="%g" stroke-linejoin="round" %s)",
      series.colour % kPaletteSize, PaletteColour(series.colour), scale * series.width,
      series.dashed ? absl::StrFormat(R"(stroke-dasharray="%g %g")", 5 * scale, 3 * scale)
                    : R"(stroke-linecap="round")");
}

std::string DrawSeries(const Series& series, const Axis& x_axis, const Axis& y_axis) {
  std::string path;
  std::string markers;
  std::vector<Point> line;
  const std::size_t count = std::min(series.x.size(), series.y.size());
  for (std::size_t i = 0; i < count; ++i) {
    const Point point{x_axis.Pixel(series.x[i]), y_axis.Pixel(series.y[i])};
    if (!std::isfinite(point.x) || !std::isfinite(point.y)) {
      AppendLine(Thin(line), path);
      line.clear();
      continue;
    }
    constexpr double kFarOutside = 1e5;
    line.push_back({std::clamp(point.x, -kFarOutside, kFarOutside),
                    std::clamp(point.y, -kFarOutside, kFarOutside)});
    if (series.markers) {
      absl::StrAppendFormat(&markers, R"(<circle cx="%.1f" cy="%.1f" r="2.5" %s/>)", line.back().x,
                            line.back().y, Stroke(series, 1));
    }
  }
  AppendLine(Thin(line), path);
  return absl::StrFormat(R"svg(<path transform="scale(.1)" %s stroke-opacity="%g" d="%s"/>%s)svg",
                         Stroke(series, 10), series.opacity, path, markers);
}

// One plot, laid out inside its margins.
class Panel {
 public:
  Panel(const Plot& plot, double left)
      : plot_(plot),
        left_(left),
        right_(plot.width - 20),
        top_(HasLegend() || plot.key ? 28 : 10),
        bottom_(plot.height - (plot.x_label.empty() ? 24 : 42)),
        x_(plot.x_range.value_or(DataRange(plot, false)),
           plot.x_margin.value_or(HasAscendingX() ? 0 : 0.04), left_, right_, plot.log_x),
        y_(plot.y_range.value_or(DataRange(plot, true)), plot.y_margin, bottom_, top_, plot.log_y) {
  }

  // The left margin that its labels need.
  double MarginNeeded() const {
    std::size_t longest = 4;
    for (const Axis::Tick& tick : YTicks()) longest = std::max(longest, CharacterCount(tick.label));
    return 32 + kCharacterWidth * static_cast<double>(longest);
  }

  std::string Draw() const {
    // An inner <svg> clips the lines, and needs no id that could clash within a page.
    constexpr double kBleed = 4;
    const double width = right_ - left_ + 2 * kBleed;
    const double height = bottom_ - top_ + 2 * kBleed;
    std::string svg = Frame() + (plot_.key ? Key(*plot_.key) : Legend());
    absl::StrAppendFormat(
        &svg, R"(<svg x="%1$g" y="%2$g" width="%3$g" height="%4$g" viewBox="%1$g %2$g %3$g %4$g">)",
        left_ - kBleed, top_ - kBleed, width, height);
    if (plot_.marks) svg += plot_.marks(x_, y_) + "\n";
    for (const Series& series : plot_.series) svg += DrawSeries(series, x_, y_) + "\n";
    return svg + "</svg>";
  }

 private:
  bool HasLegend() const {
    return std::ranges::any_of(plot_.series, [](const Series& s) { return !s.name.empty(); });
  }
  bool HasAscendingX() const {
    return std::ranges::all_of(plot_.series,
                               [](const Series& s) { return std::ranges::is_sorted(s.x); });
  }
  std::vector<Axis::Tick> YTicks() const { return y_.Ticks(48); }

  static std::string Text(double x, double y, const char* anchor, const std::string& text) {
    return absl::StrFormat(R"(<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>)", x, y, anchor,
                           EscapeHtml(text));
  }

  std::string Frame() const {
    std::string grid;
    std::string labels;
    for (const Axis::Tick& tick : x_.Ticks(90)) {
      absl::StrAppendFormat(&grid, "M%.1f %gV%g", tick.pixel, top_, bottom_);
      labels += Text(tick.pixel, bottom_ + 17, "middle", tick.label);
    }
    for (const Axis::Tick& tick : YTicks()) {
      absl::StrAppendFormat(&grid, "M%g %.1fH%g", left_, tick.pixel, right_);
      labels += Text(left_ - 7, tick.pixel + 4, "end", tick.label);
    }
    return absl::StrFormat(
        R"(<path class="grid" stroke="#e6e9ee" d="%s"/>)"
        R"(<path class="axis" stroke="#aab2bf" fill="none" d="M%g %gV%gH%g"/>%s)"
        R"svg(<g class="label" fill="#1c2430" font-size="13">%s<g transform="rotate(-90)">%s</g></g>)svg",
        grid, left_, top_, bottom_, right_, labels,
        Text((left_ + right_) / 2, bottom_ + 35, "middle", plot_.x_label),
        Text(-(top_ + bottom_) / 2, 15, "middle", plot_.y_label));
  }

  std::string Legend() const {
    std::string svg;
    double x = left_;
    for (Series series : plot_.series) {
      if (series.name.empty()) continue;
      series.width = 2;
      absl::StrAppendFormat(&svg, R"(<path %s d="M%g 12h18"/>%s)", Stroke(series, 1), x,
                            Text(x + 24, 16, "start", series.name));
      x += 42 + kCharacterWidth * static_cast<double>(CharacterCount(series.name));
    }
    return svg;
  }

  std::string Key(const ColourKey& key) const {
    std::string svg;
    double x = left_;
    const auto write = [&](const std::string& text, double gap) {
      svg += Text(x, 16, "start", text);
      x += gap + kCharacterWidth * static_cast<double>(CharacterCount(text));
    };
    const auto paint = [&](const std::string& colour, int width) {
      absl::StrAppendFormat(
          &svg, R"(<path shape-rendering="crispEdges" fill="%s" d="M%g 6h%dv12h-%dz"/>)", colour, x,
          width, width);
      x += width;
    };
    write(key.name, 24);
    if (key.range.low <= key.range.high) {
      constexpr int kSteps = 40;
      write(ShortNumber(key.range.low, 4), 10);
      for (int i = 0; i < kSteps; ++i) paint(ScaleColour((i + 0.5) / kSteps), 5);
      x += 6;
      write(ShortNumber(key.range.high, 4), 24);
    }
    if (key.no_value.empty()) return svg;
    paint(kNoValueColour, 12);
    x += 6;
    write(key.no_value, 0);
    return svg;
  }

  const Plot& plot_;
  double left_;
  double right_;
  double top_;
  double bottom_;
  Axis x_;
  Axis y_;
};

}  // namespace

std::string RenderSvg(std::span<const Plot> plots) {
  // One margin for all, so that stacked plots line up.
  double left = 0;
  for (const Plot& plot : plots) left = std::max(left, Panel(plot, 0).MarginNeeded());

  std::string body;
  std::vector<std::string> descriptions;
  int width = 1;
  int height = 0;
  for (const Plot& plot : plots) {
    absl::StrAppendFormat(&body, "<g transform=\"translate(0 %d)\">%s</g>\n", height,
                          Panel(plot, left).Draw());
    descriptions.push_back(plot.y_label + (plot.x_label.empty() ? "" : " against " + plot.x_label));
    width = std::max(width, plot.width);
    height += plot.height;
  }
  return absl::StrFormat(
      R"(<svg xmlns="http://www.w3.org/2000/svg" class="plot" width="%1$d" height="%2$d" )"
      R"(viewBox="0 0 %1$d %2$d" role="img" aria-label="%3$s" font-family="system-ui, sans-serif" )"
      R"(font-size="12" fill="#5b6675"><rect class="paper" width="%1$d" height="%2$d" fill="#fff"/>)"
      "\n%4$s</svg>\n",
      width, height, EscapeHtml(absl::StrJoin(descriptions, ", ")), body);
}

}  // namespace malkus::cli
