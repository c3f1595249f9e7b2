#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/variation.pb.h"
#include "server/analysis/sweep/run_table.h"
#include "server/analysis/sweep/variation.h"
#include "server/language/varied.h"

namespace malkus::sweep {

// The runs first, first + stride, ..., `count` in all.
struct Runs {
  std::uint64_t first = 0;
  std::uint64_t stride = 1;
  std::uint64_t count = 0;

  std::uint64_t operator[](std::uint64_t position) const { return first + position * stride; }
};

// The values of each run of a sweep, as v1::SweepRequest defines them. They are computed from the
// run's index, so only a table takes memory.
class Design {
 public:
  struct Sources {
    const google::protobuf::RepeatedPtrField<v1::Variation>& vary;
    std::shared_ptr<const RunTable> table;  // May be null.
    std::uint64_t draws = 0;
    std::uint64_t seed = 0;
  };

  // Every fault is INVALID_ARGUMENT, as are more than `most_runs` runs.
  static absl::StatusOr<Design> Create(const Sources& sources, std::int64_t most_runs);

  std::uint64_t run_count() const { return run_count_; }
  // The number of varied paths.
  std::size_t width() const { return paths_.size(); }
  // "k", or "omega.init".
  std::string Heading(std::size_t path) const;
  const std::vector<std::string>& notes() const { return table_->notes; }
  const std::vector<RunTable::TextColumn>& text_columns() const { return table_->text_columns; }

  // Fills in the width() values of a run.
  void Fill(std::uint64_t run, std::span<double> values) const;
  // The paths with those values, for language::Prepare().
  std::vector<language::VariedPath> PathsOf(std::uint64_t run) const;

 private:
  std::vector<language::VariedPath> paths_;
  std::shared_ptr<const RunTable> table_;
  std::vector<Variation> variations_;
  std::uint64_t draws_ = 1;
  std::uint64_t run_count_ = 1;
};

}  // namespace malkus::sweep
