#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/types/span.h"
#include "client/cli/io/row_writer.h"
#include "client/cli/io/text.h"
#include "client/cli/results/sweep/sink.h"

namespace malkus::cli {
namespace {

// `run`, the varied paths, and one more.
std::vector<std::string> FirstColumns(const v1::SweepHeader& header, const char* next) {
  std::vector<std::string> columns = {"run"};
  columns.insert(columns.end(), header.varied().begin(), header.varied().end());
  columns.emplace_back(next);
  return columns;
}

class TableSink final : public SweepSink {
 public:
  explicit TableSink(Output& output) : output_(output), table_(output) {}

  absl::Status Begin(const v1::SweepHeader& header) override {
    std::vector<std::string> columns = FirstColumns(header, "status");
    for (const std::string& column : header.columns()) {
      for (const int statistic : header.statistics())
        columns.push_back(column + "." + StatisticName(statistic));
    }
    statistic_count_ = header.columns_size() * header.statistics_size();
    has_lyapunov_ = header.lyapunov();
    if (has_lyapunov_) columns.emplace_back("lyapunov");
    return table_.Begin(columns);
  }

  absl::Status Add(const v1::RunResult& result) override {
    table_.PutCount(result.run());
    table_.PutNumbers(absl::MakeConstSpan(result.values()));
    if (result.has_failure()) {
      ++failed_;
      table_.PutValue(FailureText(result.failure()));
      for (int i = 0; i < statistic_count_; ++i) table_.PutValue(nullptr);
    } else {
      table_.PutWord("ok");
      for (const double value : result.statistics()) PutIfAny(value);
    }
    if (has_lyapunov_) PutIfAny(result.has_lyapunov() ? result.lyapunov() : std::nan(""));
    return table_.EndRow();
  }

  absl::Status Flush() override { return table_.Flush(); }

  absl::Status End(const absl::Status& outcome) override {
    Json last = {{"failed", failed_}};
    if (!outcome.ok()) last["error"] = std::string(outcome.message());
    MALKUS_TRY(table_.End(last));
    return outcome.ok() ? output_.Commit() : absl::OkStatus();
  }

 private:
  void PutIfAny(double value) {
    std::isnan(value) ? table_.PutValue(nullptr) : table_.PutNumbers({&value, 1});
  }

  Output& output_;
  TableWriter table_;
  bool has_lyapunov_ = false;
  int statistic_count_ = 0;
  std::uint64_t failed_ = 0;
};

class MaximaSink final : public SweepSink {
 public:
  explicit MaximaSink(Output& output) : output_(output), table_(output) {}

  absl::Status Begin(const v1::SweepHeader& header) override {
    for (const std::string& name : header.columns()) columns_.push_back(CsvCell(name));
    std::vector<std::string> columns = FirstColumns(header, "column");
    columns.emplace_back("maximum");
    return table_.Begin(columns);
  }

  absl::Status Add(const v1::RunResult& result) override {
    // These cells are the same in all of the run's rows.
    std::string run = std::to_string(result.run());
    for (const double value : result.values()) run += "," + NumberText(value);
    for (int c = 0; c < result.maxima_size(); ++c) {
      for (const double& height : result.maxima(c).values()) {
        table_.PutCell(run);
        table_.PutCell(columns_[c]);
        table_.PutNumbers({&height, 1});
        MALKUS_TRY(table_.EndRow());
      }
    }
    return absl::OkStatus();
  }

  bool shows_maxima() const override { return true; }
  absl::Status End(const absl::Status& outcome) override {
    MALKUS_TRY(table_.Flush());
    return outcome.ok() ? output_.Commit() : absl::OkStatus();
  }

 private:
  Output& output_;
  TableWriter table_;
  std::vector<std::string> columns_;
};

}  // namespace

std::unique_ptr<SweepSink> NewTableSink(Output& output) {
  return std::make_unique<TableSink>(output);
}

std::unique_ptr<SweepSink> NewMaximaSink(Output& output) {
  return std::make_unique<MaximaSink>(output);
}

std::string StatisticName(int statistic) {
  return EnumWord(v1::Statistic_Name(statistic), "STATISTIC_");
}

std::string FailureText(const v1::RunFailure& failure) {
  std::string text = "failed at t = " + NumberText(failure.t()) + ": " + failure.cause();
  // One line is one run, also for a reader that knows nothing of quotes.
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return text;
}

}  // namespace malkus::cli
