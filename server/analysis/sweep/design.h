#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/variation.pb.h"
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
    const v1::File* table = nullptr;
    std::uint64_t draws = 0;
    std::uint64_t seed = 0;
    std::string_view sheet;  // Of the table.
  };

  // Every fault is INVALID_ARGUMENT, as are more than `most_runs` runs.
  static absl::StatusOr<Design> Create(const Sources& sources, std::int64_t most_runs);

  std::uint64_t run_count() const { return run_count_; }
  // The number of varied paths.
  std::size_t width() const { return paths_.size(); }
  // "k", or "omega.init".
  std::string Heading(std::size_t path) const;
  // What the reader of the table skipped or assumed.
  const std::vector<std::string>& notes() const { return notes_; }

  // A column of the table that is skipped as a remark. That is a fault if the model has such a
  // path.
  struct TextColumn {
    language::VariedPath path;
    absl::Status fault;
  };
  const std::vector<TextColumn>& text_columns() const { return text_columns_; }

  // Fills in the width() values of a run.
  void Fill(std::uint64_t run, std::span<double> values) const;
  // The paths with those values, for language::Prepare().
  std::vector<language::VariedPath> PathsOf(std::uint64_t run) const;

 private:
  absl::Status AddTable(const v1::File& file, std::string_view sheet);

  std::vector<language::VariedPath> paths_;
  std::vector<std::vector<double>> table_;  // By column.
  std::vector<Variation> variations_;
  std::vector<std::string> notes_;
  std::vector<TextColumn> text_columns_;
  std::uint64_t draws_ = 1;
  std::uint64_t run_count_ = 1;
};

}  // namespace malkus::sweep
