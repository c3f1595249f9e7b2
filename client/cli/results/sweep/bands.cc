#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/io/row_writer.h"
#include "client/cli/io/terminal.h"
#include "client/cli/report/marks.h"
#include "client/cli/report/plot.h"
#include "client/cli/results/sweep/sink.h"

namespace malkus::cli {
namespace {

constexpr std::size_t kFirstPercentile = 2;  // In a row, after t and the number of runs.

class BandsSink final : public SweepSink {
 public:
  BandsSink(Output& output, Output& picture, const v1::SweepRequest& request)
      : output_(output),
        picture_(picture),
        table_(output),
        percentiles_(request.bands().begin(), request.bands().end()) {}

  absl::Status Begin(const v1::SweepHeader& header) override {
    constexpr std::size_t kMostPanels = 12;
    names_.assign(header.columns().begin() + (header.time_recorded() ? 1 : 0),
                  header.columns().end());
    std::vector<std::string> columns = {"t"};
    for (const std::string& name : names_) {
      for (const double percent : percentiles_)
        columns.push_back(name + ".p" + NumberText(percent));
    }
    if (picture_.wanted())
      lines_.resize(std::min(names_.size(), kMostPanels) * percentiles_.size());
    return table_.Begin(columns);
  }

  absl::Status Add(const v1::RunResult& result) override {
    runs_ += result.has_failure() ? 0 : 1;
    return absl::OkStatus();
  }

  absl::Status AddBands(std::span<const double> row) override {
    if (row[1] < runs_ && !std::exchange(has_fewer_runs_, true)) {
      PrintMessage(absl::StrCat("note: from t = ", SixDigits(row[0]),
                                " on, the bands are of the runs that no event has stopped"));
    }
    if (!lines_.empty()) t_.push_back(row[0]);
    for (std::size_t i = 0; i < lines_.size(); ++i) lines_[i].push_back(row[kFirstPercentile + i]);
    table_.PutNumbers(row.first(1));
    table_.PutNumbers(row.subspan(kFirstPercentile));
    return table_.EndRow();
  }

  absl::Status End(const absl::Status& outcome) override {
    MALKUS_TRY(table_.Flush());
    if (!outcome.ok()) return absl::OkStatus();
    MALKUS_TRY(output_.Commit());
    if (!picture_.wanted()) return absl::OkStatus();
    std::vector<Plot> plots;
    while (plots.size() * percentiles_.size() < lines_.size())
      plots.push_back(PanelOf(plots.size()));
    if (plots.size() < names_.size())
      PrintMessage("the plot leaves out some columns; choose them with --record");
    if (plots.size() == 1) plots[0].height = 400;
    plots.back().x_label = "t";
    plots.back().height += 18;
    return picture_.WriteAll(RenderSvg(plots));
  }

 private:
  // The percentiles pair off from the outside in, and each pair has a shade between its lines.
  Plot PanelOf(std::size_t column) const {
    const std::size_t count = percentiles_.size();
    std::vector<std::size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t i) { return percentiles_[i]; });
    const auto line = [=, this](std::size_t rank) -> const std::vector<double>& {
      return lines_[column * count + order[rank]];
    };
    const auto percent = [&](std::size_t rank) { return NumberText(percentiles_[order[rank]]); };
    Plot plot{.y_label = names_[column]};
    for (std::size_t low = 0; low < count; ++low) {
      const std::size_t high = count - 1 - low;
      std::string name = absl::StrCat(percent(low), low < high ? " to " + percent(high) : "", " %");
      plot.series.push_back({.name = low <= high && column == 0 ? name : "",
                             .x = t_,
                             .y = line(low),
                             .dashed = low != high && std::min(low, high) % 2 == 1,
                             .width = low == high ? 2 : 0.7});
    }
    plot.marks = [=, this](const Axis& x, const Axis& y) {
      std::string svg;
      for (std::size_t low = 0; low < count / 2; ++low)
        svg += DrawBand(t_, line(low), line(count - 1 - low), 0, x, y);
      return svg;
    };
    return plot;
  }

  Output& output_;
  Output& picture_;
  TableWriter table_;
  const std::vector<double> percentiles_;
  std::vector<std::string> names_;
  double runs_ = 0;
  bool has_fewer_runs_ = false;
  std::vector<double> t_;
  std::vector<std::vector<double>> lines_;  // For the picture, in the order of a row.
};

}  // namespace

std::unique_ptr<SweepSink> NewBandsSink(Output& output, Output& picture,
                                        const v1::SweepRequest& request) {
  return std::make_unique<BandsSink>(output, picture, request);
}

}  // namespace malkus::cli
