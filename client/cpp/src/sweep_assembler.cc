#include "client/cpp/src/sweep_assembler.h"

#include <algorithm>

namespace malkus::client {

absl::Status GarbledSweep() {
  return absl::DataLossError("the server's stream of results is incomplete or out of order");
}

bool JoinHeader(const v1::SweepHeader& part, v1::SweepHeader& whole) {
  whole.clear_statistics();
  whole.MergeFrom(part);
  for (int i = whole.mentions_size() - part.mentions_size(); i < whole.mentions_size(); ++i) {
    v1::Mention& mention = *whole.mutable_mentions(i);
    mention.set_index(mention.index() + whole.notes_size() - part.notes_size());
  }
  whole.set_continued(false);
  return !part.continued();
}

SweepAssembler::SweepAssembler(const v1::RunSelection& selection, const SweepObserver& observer)
    : observer_(observer),
      stride_(std::max<std::uint64_t>(selection.stride(), 1)),
      next_run_(selection.first()) {}

absl::Status SweepAssembler::Begin(const v1::SweepHeader& header) {
  if (begun_) return GarbledSweep();
  begun_ = true;
  left_ = header.selected_count();
  varied_count_ = header.varied_size();
  column_count_ = header.columns_size();
  statistic_count_ = header.statistics_size();
  row_width_ = std::max(column_count_ + (header.time_recorded() ? 0 : 1), 1);
  return observer_.on_header ? observer_.on_header(header) : absl::OkStatus();
}

absl::Status SweepAssembler::Add(const v1::SweepResponse& response) {
  for (const v1::RunResult& part : response.results()) {
    if (absl::Status status = AddPart(part); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status SweepAssembler::Report(std::uint64_t runs_ended) const {
  return begun_ && observer_.on_progress ? observer_.on_progress(runs_ended) : absl::OkStatus();
}

void SweepAssembler::RestartRun() {
  in_parts_ = false;
  joined_.Clear();
  rows_delivered_ = 0;
  by_row_.clear();
}

absl::Status SweepAssembler::AddPart(const v1::RunResult& part) {
  if (left_ == 0 || part.run() != next_run_) return GarbledSweep();
  if (part.count() > 1) return AddPacked(part);
  if (!in_parts_ && !part.continued() && part.rows().empty()) return Deliver(part);
  in_parts_ = true;
  if (absl::Status status = AddRows(part); !status.ok()) return status;
  joined_.MergeFrom(part);
  joined_.clear_rows();
  if (part.continued()) return absl::OkStatus();
  joined_.set_continued(false);
  absl::Status status = by_row_.empty() ? Deliver(joined_) : GarbledSweep();
  RestartRun();
  return status;
}

absl::Status SweepAssembler::AddPacked(const v1::RunResult& packed) {
  const std::int64_t count = packed.count();
  if (in_parts_ || packed.continued() || packed.count() > left_ ||
      packed.values_size() != count * varied_count_ || packed.statistics_size() % count != 0 ||
      packed.statistics_size() / count != std::int64_t{column_count_} * statistic_count_) {
    return GarbledSweep();
  }
  v1::RunResult result;
  result.set_stopped(packed.stopped());
  auto& values = *result.mutable_values();
  auto& statistics = *result.mutable_statistics();
  values.Resize(varied_count_, 0);
  statistics.Resize(column_count_ * statistic_count_, 0);
  for (std::int64_t i = 0; i < count; ++i) {
    result.set_run(next_run_);
    std::copy_n(packed.values().begin() + i * values.size(), values.size(), values.begin());
    std::copy_n(packed.statistics().begin() + i * statistics.size(), statistics.size(),
                statistics.begin());
    if (absl::Status status = Deliver(result); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status SweepAssembler::AddRows(const v1::RunResult& part) {
  by_row_.insert(by_row_.end(), part.rows().begin(), part.rows().end());
  const std::size_t count = by_row_.size() / row_width_;
  if (count == 0) return absl::OkStatus();
  by_column_.resize(count * row_width_);
  for (std::size_t r = 0; r < count; ++r) {
    for (std::size_t c = 0; c < row_width_; ++c)
      by_column_[c * count + r] = by_row_[r * row_width_ + c];
  }
  by_row_.erase(by_row_.begin(), by_row_.begin() + std::ssize(by_column_));
  const std::uint64_t first_row = std::exchange(rows_delivered_, rows_delivered_ + count);
  if (!observer_.on_rows) return absl::OkStatus();
  return observer_.on_rows(part.run(), first_row,
                           RowBlock(by_column_, row_width_, by_column_[count - 1]));
}

absl::Status SweepAssembler::Deliver(const v1::RunResult& result) {
  const int columns = result.has_failure() ? 0 : column_count_;
  if (result.values_size() != varied_count_ ||
      result.statistics_size() != std::int64_t{columns} * statistic_count_ ||
      (!result.maxima().empty() && result.maxima_size() != columns)) {
    return GarbledSweep();
  }
  next_run_ += stride_;
  --left_;
  failed_count_ += result.has_failure() ? 1 : 0;
  return observer_.on_result ? observer_.on_result(result) : absl::OkStatus();
}

}  // namespace malkus::client
