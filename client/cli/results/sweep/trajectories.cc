#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "client/cli/io/row_writer.h"
#include "client/cli/io/terminal.h"
#include "client/cli/results/sweep/sink.h"

namespace malkus::cli {
namespace {

class TrajectorySink final : public SweepSink {
 public:
  explicit TrajectorySink(std::string folder) : folder_(std::move(folder)) {}

  absl::Status Begin(const v1::SweepHeader& header) override {
    if (!header.time_recorded()) columns_.emplace_back("t");
    columns_.insert(columns_.end(), header.columns().begin(), header.columns().end());
    // Of the whole sweep, so that shards can share a folder and the names sort in run order.
    digits_ = static_cast<int>(std::to_string(header.run_count() - 1).size());
    MALKUS_TRY(MakeFolder(folder_));
    return CheckFolder(header.run_count());
  }

  absl::Status AddRows(std::uint64_t run, std::uint64_t first_row,
                       const client::RowBlock& rows) override {
    if (first_row == 0) MALKUS_TRY(Open(run));
    return writer_->Add(rows);
  }

  // A run that failed has its rows up to then, which may be none.
  absl::Status Add(const v1::RunResult& result) override {
    if (!file_.wanted()) MALKUS_TRY(Open(result.run()));
    MALKUS_TRY(file_.Close());
    held_.push_back(std::exchange(file_, {}));
    // A sweep in which every run fails must replace nothing.
    any_succeeded_ |= !result.has_failure();
    for (; any_succeeded_ && !held_.empty(); held_.pop_back()) MALKUS_TRY(held_.back().Commit());
    return absl::OkStatus();
  }

  absl::Status End(const absl::Status& /*outcome*/) override {
    if (!held_.empty())
      PrintMessage("the rows of the failed runs are in " + folder_ + "/run-INDEX.csv.partial");
    return absl::OkStatus();
  }

 private:
  std::string PathOf(std::uint64_t run) const {
    return absl::StrFormat("%s/run-%0*d.csv", folder_, digits_, run);
  }

  // Before any is replaced, looks at each file that is named like a run's.
  absl::Status CheckFolder(std::uint64_t run_count) const {
    std::size_t others = 0;
    std::string first;
    std::error_code error;
    for (std::filesystem::directory_iterator file(folder_, error), end; !error && file != end;
         file.increment(error)) {
      const std::string name = file->path().filename();
      absl::string_view index = name;
      const bool partial = absl::ConsumeSuffix(&index, ".partial");
      std::uint64_t run = 0;
      if (!absl::ConsumePrefix(&index, "run-") || !absl::ConsumeSuffix(&index, ".csv") ||
          !std::ranges::all_of(index, absl::ascii_isdigit) || !absl::SimpleAtoi(index, &run)) {
        continue;
      }
      if (std::ssize(index) == digits_ && run < run_count) {
        // Opening a named pipe here would end its reader.
        if (!file->is_other(error)) MALKUS_TRY(Output::Open(PathOf(run), Format::kCsv).status());
      } else if (!partial && (others++ == 0 || name < first)) {
        first = name;
      }
    }
    if (others == 0) return absl::OkStatus();
    PrintMessage(absl::StrFormat(
        "warning: %s holds %s%s from another sweep, which this one will not replace", folder_,
        first, others == 1 ? "" : absl::StrFormat(" and %d more", others - 1)));
    return absl::OkStatus();
  }

  absl::Status Open(std::uint64_t run) {
    file_ = {};  // A run starts again if its server is lost.
    MALKUS_TRY_ASSIGN(file_, Output::Open(PathOf(run), Format::kCsv));
    return writer_.emplace(file_).Begin(columns_);
  }

  const std::string folder_;
  std::vector<std::string> columns_;
  int digits_ = 1;
  Output file_;  // Of the run under way.
  std::optional<TableWriter> writer_;
  std::vector<Output> held_;  // Written, and not yet committed.
  bool any_succeeded_ = false;
};

}  // namespace

std::unique_ptr<SweepSink> NewTrajectorySink(std::string folder) {
  return std::make_unique<TrajectorySink>(std::move(folder));
}

}  // namespace malkus::cli
