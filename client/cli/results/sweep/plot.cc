#include "client/cli/report/plot.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/io/terminal.h"
#include "client/cli/report/colours.h"
#include "client/cli/report/marks.h"
#include "client/cli/results/sweep/sink.h"

namespace malkus::cli {
namespace {

// A varied path, as an axis of the picture.
struct SweptAxis {
  std::string name = "run";
  int path = -1;  // Among the run's values, or none for its index.
  bool on_grid = false;
  bool logarithmic = false;

  double Scaled(const v1::RunResult& result) const {
    if (path < 0) return static_cast<double>(result.run());
    return logarithmic ? std::log10(result.values(path)) : result.values(path);
  }
  double Unscaled(double scaled) const { return logarithmic ? std::pow(10.0, scaled) : scaled; }
  Range Unscaled(Range range) const { return {Unscaled(range.low), Unscaled(range.high)}; }
};

// Those that take more than one value.
std::vector<SweptAxis> SweptAxes(const v1::SweepHeader& header, const v1::SweepRequest& request) {
  std::vector<SweptAxis> axes;
  const int from_table = header.varied_size() - request.vary_size();
  for (int i = 0; i < header.varied_size(); ++i) {
    const v1::Variation& variation =
        i < from_table ? v1::Variation::default_instance() : request.vary(i - from_table);
    const std::uint64_t count = variation.values().values_size() + variation.range().count();
    if (count == 1) continue;
    axes.push_back({header.varied(i), i, count > 0,
                    variation.range().logarithmic() || variation.uniform().logarithmic() ||
                        variation.normal().logarithmic()});
  }
  if (axes.empty()) axes.emplace_back();
  return axes;
}

// What is drawn depends on how many paths vary:
//
//   one    each column's statistics against it, under the column's bifurcation diagram
//   two    each statistic as a heat map, or as a few lines if one path has few values
//   more   each statistic against each path, as dots
class PlotSink final : public SweepSink {
 public:
  PlotSink(Output& output, const v1::SweepRequest& request) : output_(output), request_(request) {}

  absl::Status Begin(const v1::SweepHeader& header) override {
    constexpr int kMostColumns = 4;
    constexpr std::size_t kMostPanels = 12;
    // Beyond this, a line would only be a smear.
    constexpr std::uint64_t kMostRunsOfLine = 4'000;
    header_ = header;
    axes_ = SweptAxes(header, request_);
    as_lines_ = axes_.size() == 1 && axes_[0].on_grid && header.selected_count() <= kMostRunsOfLine;
    const int columns = std::min(header.columns_size(), kMostColumns);
    column_outputs_ = columns * header.statistics_size();
    for (int output = 0; output < column_outputs_ + (header.lyapunov() ? 1 : 0); ++output) {
      if (as_lines_ || (axes_.size() == 2 && surfaces_.size() < kMostPanels))
        surfaces_.push_back(NewSurface());
      if (as_lines_ || axes_.size() == 2) continue;
      for (std::size_t axis = 0; axis < axes_.size() && scatters_.size() < kMostPanels; ++axis) {
        scatters_.push_back({output, axis});
      }
    }
    if (axes_.size() == 1) diagrams_.resize(columns);
    for (const v1::Statistic wanted :
         {v1::STATISTIC_FINAL, v1::STATISTIC_MEAN, v1::STATISTIC_MAX}) {
      const auto found = std::ranges::find(header.statistics(), wanted);
      if (!resting_ && found != header.statistics().end())
        resting_ = found - header.statistics().begin();
    }
    const std::size_t outputs =
        static_cast<std::size_t>(header.columns_size()) * header.statistics_size() +
        (header.lyapunov() ? 1 : 0);
    const std::size_t all = outputs * (axes_.size() > 2 ? axes_.size() : 1);
    leaves_out_ = surfaces_.size() + scatters_.size() < all;
    return absl::OkStatus();
  }

  absl::Status Add(const v1::RunResult& result) override {
    const bool failed = result.has_failure();
    any_failed_ |= failed;
    const double x = axes_[0].Scaled(result);
    const double y = axes_.size() == 2 ? axes_[1].Scaled(result) : 0;
    for (int output = 0; output < std::ssize(surfaces_); ++output) {
      const double value = failed ? std::nan("") : ValueOf(result, output);
      surfaces_[output].Add(x, y,
                            std::isnan(value) ? Height{.tried = true} : Height{value, 1, true});
    }
    if (failed) return absl::OkStatus();
    for (Scatter& each : scatters_) {
      const double value = ValueOf(result, each.output);
      if (!std::isnan(value)) each.dots.Add(axes_[each.axis].Scaled(result), value, {true});
    }
    for (int c = 0; c < std::min<int>(result.maxima_size(), static_cast<int>(diagrams_.size()));
         ++c) {
      for (const double height : result.maxima(c).values())
        diagrams_[c].peaks.Add(x, height, {true});
      if (!result.maxima(c).values().empty() || !resting_) continue;
      diagrams_[c].rests.Add(x, result.statistics(c * header_.statistics_size() + *resting_),
                             {true});
    }
    return absl::OkStatus();
  }

  bool shows_maxima() const override { return !diagrams_.empty(); }

  absl::Status End(const absl::Status& outcome) override {
    if (!outcome.ok()) return absl::OkStatus();
    if (leaves_out_)
      PrintMessage("the plot leaves out some results; choose them with --record and --reduce");
    const int statistics = header_.statistics_size();
    const bool has_step = std::ranges::any_of(
        header_.statistics(), [](int each) { return each >= v1::STATISTIC_OVERSHOOT; });
    for (int c = 0; c < std::ssize(diagrams_); ++c) {
      if (!diagrams_[c].peaks.empty()) AddDiagram(c);
      // A step's measures differ in their units, so they share no panel.
      const int together = has_step ? 1 : statistics;
      for (int s = 0; as_lines_ && s < statistics; s += together)
        AddStatisticLines(c * statistics + s, together);
      for (const Scatter& each : scatters_) {
        if (each.output < column_outputs_ && each.output / statistics == c) AddScatter(each);
      }
    }
    if (as_lines_ && header_.lyapunov()) AddStatisticLines(column_outputs_, 1);
    if (axes_.size() == 1 && !scatters_.empty() && scatters_.back().output == column_outputs_)
      AddScatter(scatters_.back());
    for (int output = 0; axes_.size() == 2 && output < std::ssize(surfaces_); ++output)
      AddSurface(output);
    if (axes_.size() > 2)
      std::ranges::for_each(scatters_, [this](const Scatter& each) { AddScatter(each); });
    if (plots_.empty()) plots_.emplace_back();
    if (plots_.size() == 1) plots_[0].height = std::max(plots_[0].height, 400);
    return output_.WriteAll(RenderSvg(plots_));
  }

 private:
  struct Scatter {
    int output;  // Among the run's statistics.
    std::size_t axis;
    Dots dots = NewDots();
  };
  struct Diagram {
    Dots peaks = NewDots();
    Dots rests = NewDots();  // Of the runs that have no maxima.
  };

  double ValueOf(const v1::RunResult& result, int output) const {
    if (output < column_outputs_) return result.statistics(output);
    return result.has_lyapunov() ? result.lyapunov() : std::nan("");
  }

  std::string OutputName(int output) const {
    if (output == column_outputs_) return "largest Lyapunov exponent";
    const int statistics = header_.statistics_size();
    return header_.columns(output / statistics) + "." +
           StatisticName(header_.statistics(output % statistics));
  }

  Plot& AddPlot(const SweptAxis& axis, std::string y_label, int height) {
    return plots_.emplace_back(Plot{.x_label = axis.name,
                                    .y_label = std::move(y_label),
                                    .height = height,
                                    .log_x = axis.logarithmic,
                                    .x_margin = 0.015});
  }

  void AddDiagram(int column) {
    const Diagram& diagram = diagrams_[column];
    Plot& plot = AddPlot(axes_[0], "local maxima of " + header_.columns(column), 480);
    plot.x_range =
        axes_[0].Unscaled(as_lines_ ? surfaces_[0].x_range()
                                    : Hull(diagram.peaks.x_range(), diagram.rests.x_range()));
    plot.y_range = Hull(diagram.peaks.y_range(), diagram.rests.y_range());
    if (!diagram.rests.empty()) {
      const std::string resting = StatisticName(header_.statistics(*resting_));
      plot.series = {{.name = "maxima"},
                     {.name = resting + " value of a run that has none", .colour = 1}};
    }
    plot.marks = [&diagram](const Axis& x, const Axis& y) {
      return DrawDots(diagram.peaks, 0, x, y) + DrawDots(diagram.rests, 1, x, y);
    };
  }

  void AddScatter(const Scatter& scatter) {
    const SweptAxis& axis = axes_[scatter.axis];
    Plot& plot = AddPlot(axis, OutputName(scatter.output), 240);
    plot.x_range = axis.Unscaled(scatter.dots.x_range());
    plot.y_range = scatter.dots.y_range();
    plot.marks = [&scatter](const Axis& x, const Axis& y) {
      return DrawDots(scatter.dots, 0, x, y);
    };
  }

  // A run that failed breaks the line.
  void AddLine(Plot& plot, std::string name, const SweptAxis& axis,
               const std::map<double, Height>& heights) {
    constexpr std::size_t kMostMarkers = 60;
    std::vector<double>& xs = numbers_.emplace_back();
    std::vector<double>& ys = numbers_.emplace_back();
    for (const auto& [x, height] : heights) {
      xs.push_back(axis.Unscaled(x));
      ys.push_back(height.count > 0 ? height.mean : std::nan(""));
    }
    plot.series.push_back({.name = std::move(name),
                           .x = xs,
                           .y = ys,
                           .colour = static_cast<int>(plot.series.size()),
                           .markers = xs.size() <= kMostMarkers});
  }

  // Of that many outputs from the first on.
  void AddStatisticLines(int first, int statistics) {
    Plot& plot = AddPlot(
        axes_[0], statistics == 1 ? OutputName(first) : header_.columns(first / statistics), 240);
    for (int s = 0; s < statistics; ++s) {
      std::map<double, Height> heights;
      surfaces_[first + s].ForEach(
          [&](double x, double /*y*/, const Height& height) { heights[x].Merge(height); });
      AddLine(plot, statistics == 1 ? "" : StatisticName(header_.statistics(s)), axes_[0], heights);
    }
  }

  // A line for each value of that axis, if it is a grid's and has no more values than the palette
  // has colours.
  bool AddFamily(int output, std::size_t axis) {
    if (!surfaces_[output].exact() || !axes_[0].on_grid || !axes_[1].on_grid) return false;
    std::map<double, std::map<double, Height>> lines;
    surfaces_[output].ForEach([&](double x, double y, const Height& height) {
      lines[axis == 0 ? x : y][axis == 0 ? y : x].Merge(height);
    });
    if (lines.empty() ||
        lines.size() > std::min<std::size_t>(kPaletteSize, lines.begin()->second.size()))
      return false;
    Plot& plot = AddPlot(axes_[1 - axis], OutputName(output), 300);
    for (const auto& [value, heights] : lines) {
      AddLine(plot,
              absl::StrCat(axes_[axis].name, " = ", ShortNumber(axes_[axis].Unscaled(value), 6)),
              axes_[1 - axis], heights);
    }
    return true;
  }

  void AddSurface(int output) {
    if (AddFamily(output, 1) || AddFamily(output, 0)) return;
    const Surface& surface = surfaces_[output];
    const bool tiles = !surface.exact() || (axes_[0].on_grid && axes_[1].on_grid);
    Plot& plot = AddPlot(axes_[0], axes_[1].name, 520);
    plot.log_y = axes_[1].logarithmic;
    plot.x_range = axes_[0].Unscaled(tiles ? RangeOfTiles(surface, false) : surface.x_range());
    plot.y_range = axes_[1].Unscaled(tiles ? RangeOfTiles(surface, true) : surface.y_range());
    if (tiles) plot.x_margin = plot.y_margin = 0;
    plot.key = ColourKey{OutputName(output) + (surface.exact() ? "" : ", mean of each tile"),
                         RangeOfHeights(surface), any_failed_ ? "failed" : ""};
    plot.marks = [&surface, tiles](const Axis& x, const Axis& y) {
      return DrawHeatMap(surface, tiles, x, y);
    };
  }

  Output& output_;
  const v1::SweepRequest& request_;
  v1::SweepHeader header_;
  std::vector<SweptAxis> axes_;
  int column_outputs_ = 0;  // The statistics that are drawn. The exponent is the next output.
  bool as_lines_ = false;
  bool leaves_out_ = false;
  bool any_failed_ = false;
  std::optional<int> resting_;  // The statistic that stands for a run without maxima.

  std::vector<Surface> surfaces_;  // By output.
  std::vector<Scatter> scatters_;
  std::vector<Diagram> diagrams_;  // By column.

  std::vector<Plot> plots_;
  std::deque<std::vector<double>> numbers_;  // Their series point into these.
};

}  // namespace

std::unique_ptr<SweepSink> NewPlotSink(Output& output, const v1::SweepRequest& request) {
  return std::make_unique<PlotSink>(output, request);
}

}  // namespace malkus::cli
