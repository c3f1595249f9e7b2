#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "client/cli/command.h"
#include "client/cli/row_writer.h"
#include "client/cli/sweeping/sweep_sink.h"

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
    return MakeFolder(folder_);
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
