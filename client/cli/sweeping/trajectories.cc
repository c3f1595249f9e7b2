#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "client/cli/row_writer.h"
#include "client/cli/sweeping/sweep_sink.h"
#include "client/cli/terminal.h"
#include "client/cli/try.h"

namespace malkus::cli {
namespace {

class TrajectorySink final : public SweepSink {
 public:
  explicit TrajectorySink(std::string folder) : folder_(std::move(folder)) {}

  absl::Status Begin(const v1::SweepHeader& header) override {
    if (!header.time_recorded()) header_.add_columns("t");
    header_.mutable_columns()->MergeFrom(header.columns());
    // Of the whole sweep, so that shards can share a folder and the names sort in run order.
    digits_ = static_cast<int>(std::to_string(header.run_count() - 1).size());
    MALKUS_TRY(MakeFolder(folder_));
    WarnOfOtherRuns(header.run_count());
    return absl::OkStatus();
  }

  absl::Status AddRows(std::uint64_t run, std::uint64_t first_row,
                       const client::RowBlock& rows) override {
    if (first_row == 0) MALKUS_TRY(Open(run));
    return writer_->Add(rows);
  }

  // A run that failed has its rows up to then, which may be none.
  absl::Status Add(const v1::RunResult& result) override {
    if (!file_) MALKUS_TRY(Open(result.run()));
    absl::Status status = writer_->End(v1::RunSummary());
    if (status.ok()) status = file_->Commit();
    Close();
    return status;
  }

  absl::Status End(const absl::Status& /*outcome*/) override { return absl::OkStatus(); }

 private:
  // Whether a file is named like a run's, but like none of this sweep's in any shard.
  bool IsOtherRun(const std::string& name, std::uint64_t run_count) const {
    absl::string_view index = name;
    std::uint64_t run = 0;
    return absl::ConsumePrefix(&index, "run-") && absl::ConsumeSuffix(&index, ".csv") &&
           std::ranges::all_of(index, absl::ascii_isdigit) && absl::SimpleAtoi(index, &run) &&
           (std::ssize(index) != digits_ || run >= run_count);
  }

  void WarnOfOtherRuns(std::uint64_t run_count) const {
    std::size_t count = 0;
    std::string first;
    std::error_code error;
    for (std::filesystem::directory_iterator file(folder_, error), end; !error && file != end;
         file.increment(error)) {
      const std::string name = file->path().filename();
      if (IsOtherRun(name, run_count) && (count++ == 0 || name < first)) first = name;
    }
    if (count == 0) return;
    PrintMessage(absl::StrFormat(
        "warning: %s holds %s%s from another sweep, which this one will not replace", folder_,
        first, count == 1 ? "" : absl::StrFormat(" and %d more", count - 1)));
  }

  absl::Status Open(std::uint64_t run) {
    Close();
    absl::StatusOr<Output> file =
        Output::Open(absl::StrFormat("%s/run-%0*d.csv", folder_, digits_, run));
    if (!file.ok()) return file.status();
    writer_ = NewCsvWriter(file_.emplace(*std::move(file)));
    return writer_->Begin(header_);
  }

  void Close() {
    writer_ = nullptr;
    file_.reset();
  }

  const std::string folder_;
  v1::TrajectoryHeader header_;
  int digits_ = 1;
  std::optional<Output> file_;  // Of the run under way.
  std::unique_ptr<RowWriter> writer_;
};

}  // namespace

std::unique_ptr<SweepSink> NewTrajectorySink(std::string folder) {
  return std::make_unique<TrajectorySink>(std::move(folder));
}

}  // namespace malkus::cli
