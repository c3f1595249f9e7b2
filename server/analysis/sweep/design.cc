#include "server/analysis/sweep/design.h"

#include <algorithm>
#include <memory>

#include "server/base/limits.h"
#include "server/base/messages.h"
#include "server/engine/expr/text.h"
#include "server/io/tables/text.h"

namespace malkus::sweep {

using expr::Cat;

absl::StatusOr<Design> Design::Create(const Sources& sources, std::int64_t most_runs) {
  Design design;
  design.table_ = sources.table != nullptr ? sources.table : std::make_shared<const RunTable>();
  design.paths_ = design.table_->paths;
  // In floating point, since the product may pass any integer.
  auto runs = static_cast<double>(design.table_->rows);
  for (const v1::Variation& message : sources.vary) {
    if (const std::string fault = FaultOf(message); !fault.empty())
      return absl::InvalidArgumentError(
          Cat("cannot vary ", expr::Quoted(message.path()), ": ", fault));
    const Variation& variation = design.variations_.emplace_back(message, sources.seed);
    if (variation.random() && sources.draws == 0) {
      return absl::InvalidArgumentError(Cat(expr::Quoted(message.path()),
                                            " is drawn at random, so give the number of draws (",
                                            base::Mention("draws"), ")"));
    }
    runs *= static_cast<double>(variation.count());
    design.paths_.push_back({std::string(tables::Trim(message.path())), message.init()});
  }
  if (sources.draws > 0 && std::ranges::none_of(design.variations_, &Variation::random)) {
    return absl::InvalidArgumentError("no path is drawn at random, so all the draws (" +
                                      base::Mention("draws") + ") would be the same");
  }
  design.draws_ = std::max<std::uint64_t>(sources.draws, 1);
  runs *= static_cast<double>(design.draws_);
  if (runs > std::min(static_cast<double>(most_runs), 0x1p52)) {
    return base::OverLimit(Cat("the number of runs, ", runs, ","), most_runs, "--max-sweep-runs");
  }
  design.run_count_ = static_cast<std::uint64_t>(runs);
  return design;
}

std::string Design::Heading(std::size_t path) const {
  return paths_[path].path + (paths_[path].init ? kInitSuffix : "");
}

void Design::Fill(std::uint64_t run, std::span<double> values) const {
  const std::vector<std::vector<double>>& columns = table_->columns;
  std::uint64_t rest = run / draws_;
  for (std::size_t i = variations_.size(); i-- > 0;) {
    const Variation& variation = variations_[i];
    const std::uint64_t count = variation.count();
    values[columns.size() + i] = variation[variation.random() ? run : rest % count];
    rest /= count;
  }
  for (std::size_t i = 0; i < columns.size(); ++i) values[i] = columns[i][rest];
}

std::vector<language::VariedPath> Design::PathsOf(std::uint64_t run) const {
  std::vector<double> values(width());
  Fill(run, values);
  std::vector<language::VariedPath> paths = paths_;
  for (std::size_t i = 0; i < paths.size(); ++i) paths[i].value = values[i];
  return paths;
}

}  // namespace malkus::sweep
