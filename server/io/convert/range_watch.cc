#include "server/io/convert/range_watch.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/io/convert/errors.h"

namespace malkus::convert {
namespace {

// Of a range's width. The rows of the data miss the very peaks by less, and a fit's own error is
// less.
constexpr double kRangeMargin = 0.05;
// These bound the width of a row, and the size of the warnings.
constexpr std::size_t kMostAddedColumns = 100'000;
constexpr std::size_t kMostRangeWarnings = 5;

}  // namespace

RangeWatch::RangeWatch(std::span<const language::PortRange> ranges,
                       std::shared_ptr<const engine::System>& system) {
  std::map<expr::NodeId, std::size_t> columns;
  for (const engine::Named& column : system->columns) {
    if (!ranges.empty()) columns.emplace(column.node, own_columns_);
    own_columns_ += expr::ElementCount(system->graph.size(column.node));
  }
  std::vector<engine::Named> added;
  std::size_t width = own_columns_;
  for (const language::PortRange& range : ranges) {
    const std::size_t count = expr::ElementCount(system->graph.size(range.node));
    if (!columns.contains(range.node)) {
      if (width + count > own_columns_ + kMostAddedColumns) continue;
      added.push_back({range.path, range.node});
      columns[range.node] = std::exchange(width, width + count);
    }
    watched_.push_back({range, columns[range.node], count});
  }
  if (added.empty()) return;
  auto wider = std::make_shared<engine::System>(*system);
  wider->columns.insert(wider->columns.end(), added.begin(), added.end());
  system = std::move(wider);
}

void RangeWatch::Add(const solve::Rows& rows) {
  for (Watched& port : watched_) {
    const auto& [path, node, low, high] = port.range;
    const double margin = kRangeMargin * high - kRangeMargin * low;
    for (std::size_t c = port.first_column; c < port.first_column + port.columns; ++c) {
      const std::span<const double> values = rows.column(c);
      for (std::size_t row = 0; row < values.size(); ++row) {
        const double excess = std::max(low - values[row], values[row] - high);
        if (!(excess > margin)) continue;
        port.left = std::min(port.left.value_or(HUGE_VAL), rows.column(0)[row]);
        if (excess < port.excess) continue;
        port.excess = excess;
        port.farthest = values[row];
      }
    }
  }
}

std::vector<v1::Problem> RangeWatch::Warnings() const {
  std::vector<const Watched*> outside;
  for (const Watched& port : watched_) {
    if (port.left) outside.push_back(&port);
  }
  std::ranges::stable_sort(outside, {}, &Watched::left);
  std::vector<v1::Problem> warnings;
  for (const Watched* port :
       std::span(outside).first(std::min(outside.size(), kMostRangeWarnings))) {
    v1::Problem& warning = warnings.emplace_back();
    warning.set_severity(v1::SEVERITY_WARNING);
    warning.set_path(FitText(port->range.path, 200));
    warning.set_message(absl::StrFormat(
        "%s is outside the range that the model was fitted on, %.4g to %.4g, first at t = %.6g, "
        "and reaches %.4g",
        warning.path(), port->range.low, port->range.high, *port->left, port->farthest));
    warning.set_text("warning: " + warning.message());
  }
  return warnings;
}

}  // namespace malkus::convert
