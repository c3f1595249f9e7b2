#include "client/cli/report/trajectory_plot.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "client/cli/report/plot.h"

namespace malkus::cli {

void Envelope::Group::Merge(const Group& later) {
  if (later.low.value < low.value) low = later.low;
  if (later.high.value > high.value) high = later.high;
}

void Envelope::Add(double t, double value) {
  // Even just after a halving, that is two groups to a pixel.
  constexpr std::size_t kMostGroups = 4'096;
  last_ = {t, value};
  if (groups_.empty()) first_ = last_;
  if (room_in_last_ > 0) {
    --room_in_last_;
    return groups_.back().Merge({last_, last_});
  }
  if (groups_.size() == kMostGroups) {
    for (std::size_t i = 0; i < kMostGroups / 2; ++i) {
      groups_[i] = groups_[2 * i];
      groups_[i].Merge(groups_[2 * i + 1]);
    }
    groups_.resize(kMostGroups / 2);
    group_size_ *= 2;
  }
  groups_.push_back({last_, last_});
  room_in_last_ = group_size_ - 1;
}

void Envelope::Extract(std::vector<double>& t, std::vector<double>& values) const {
  const auto add = [&](Sample sample) {
    if (!t.empty() && t.back() == sample.t) return;
    t.push_back(sample.t);
    values.push_back(sample.value);
  };
  if (groups_.empty()) return;
  add(first_);
  for (const Group& group : groups_) {
    const bool low_first = group.low.t <= group.high.t;
    add(low_first ? group.low : group.high);
    add(low_first ? group.high : group.low);
  }
  add(last_);
}

client::TrajectoryObserver TrajectoryPlot::Observer() {
  const auto on_header = [this](const v1::TrajectoryHeader& header) {
    ChooseLines(header);
    return absl::OkStatus();
  };
  const auto on_rows = [this](const client::RowBlock& rows) {
    const std::span<const double> t = rows.column(0);
    for (Panel& panel : panels_) {
      for (Line& line : panel.lines) {
        const std::span<const double> values = rows.column(line.column);
        for (std::size_t r = 0; r < t.size(); ++r) line.envelope.Add(t[r], values[r]);
      }
    }
    return absl::OkStatus();
  };
  return {on_header, on_rows};
}

void TrajectoryPlot::ChooseLines(const v1::TrajectoryHeader& header) {
  constexpr std::size_t kMostPanels = 16;
  constexpr std::size_t kMostLines = 32;
  for (int c = 1; c < header.columns_size(); ++c) {
    const std::string& name = header.columns(c);
    const std::string array = name.substr(0, name.rfind('['));
    // An element that is recorded alone keeps its index in the label.
    const bool more_follow =
        c + 1 < header.columns_size() && header.columns(c + 1).starts_with(array + "[");
    const bool joins = !panels_.empty() && array != name && panels_.back().path == array;
    if (joins ? panels_.back().lines.size() == kMostLines : panels_.size() == kMostPanels) {
      ++omitted_;
      continue;
    }
    if (!joins) panels_.push_back({.path = more_follow ? array : name});
    panels_.back().lines.push_back({.column = static_cast<std::size_t>(c)});
  }
}

std::string TrajectoryPlot::Svg() const {
  std::deque<std::vector<double>> columns;  // The series point into these.
  std::vector<Plot> plots;
  int colour = 0;
  for (const Panel& panel : panels_) {
    Plot& plot =
        plots.emplace_back(Plot{.y_label = panel.path, .height = panels_.size() == 1 ? 400 : 180});
    for (const Line& line : panel.lines) {
      std::vector<double>& t = columns.emplace_back();
      std::vector<double>& values = columns.emplace_back();
      line.envelope.Extract(t, values);
      plot.series.push_back({.x = t, .y = values, .colour = colour++, .width = 1.2});
    }
  }
  if (plots.empty()) plots.emplace_back();
  plots.back().x_label = "t";
  plots.back().height += 18;
  return RenderSvg(plots);
}

}  // namespace malkus::cli
