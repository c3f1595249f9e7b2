#include "client/cli/report/phase_plot.h"

#include <algorithm>

#include "client/cli/report/plot.h"

namespace malkus::cli {

absl::Status PhasePlot::ChoosePanels(const v1::TrajectoryHeader& header) {
  constexpr std::size_t kMostPanels = 4;
  // So many dots make a line by themselves, and a line of them would take megabytes.
  constexpr std::uint64_t kMostJoinedRows = 200'000;
  const auto found = std::ranges::find(header.columns(), across_);
  if (found == header.columns().end()) {
    return absl::InvalidArgumentError("--against needs a recorded column, and \"" + across_ +
                                      "\" is none; add it to --record");
  }
  column_ = found - header.columns().begin();
  joined_ = joined_ && header.row_count() <= kMostJoinedRows;
  for (std::size_t c = 1; std::cmp_less(c, header.columns_size()); ++c) {
    if (c == column_) continue;
    if (panels_.size() == kMostPanels) {
      ++omitted_;
    } else {
      panels_.push_back({header.columns(static_cast<int>(c)), c});
    }
  }
  if (!panels_.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError("no other column is there to draw against " + across_ +
                                    "; add one to --record");
}

void PhasePlot::Add(const client::RowBlock& rows) {
  const std::span<const double> x = rows.column(column_);
  if (joined_) values_.insert(values_.end(), x.begin(), x.end());
  for (Panel& panel : panels_) {
    const std::span<const double> y = rows.column(panel.column);
    if (joined_) panel.values.insert(panel.values.end(), y.begin(), y.end());
    for (std::size_t r = 0; !joined_ && r < x.size(); ++r) panel.dots.Add(x[r], y[r], {true});
  }
}

client::TrajectoryObserver PhasePlot::Observer() {
  return {[this](const v1::TrajectoryHeader& header) { return ChoosePanels(header); },
          [this](const client::RowBlock& rows) {
            Add(rows);
            return absl::OkStatus();
          }};
}

std::string PhasePlot::Svg() const {
  std::vector<Plot> plots;
  for (const Panel& panel : panels_) {
    const int colour = static_cast<int>(plots.size());
    Plot& plot = plots.emplace_back(Plot{
        .x_label = across_, .y_label = panel.name, .width = 640, .height = 520, .x_margin = 0.04});
    if (joined_) plot.series = {{.x = values_, .y = panel.values, .colour = colour, .width = 0.8}};
    if (panel.dots.empty()) continue;
    plot.x_range = panel.dots.x_range();
    plot.y_range = panel.dots.y_range();
    plot.marks = [&panel, colour](const Axis& x, const Axis& y) {
      return DrawDots(panel.dots, colour, x, y);
    };
  }
  return RenderSvg(plots);
}

}  // namespace malkus::cli
