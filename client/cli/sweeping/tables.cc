#include <algorithm>
#include <charconv>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/json.h"
#include "client/cli/sweeping/sweep_sink.h"
#include "client/cli/text.h"
#include "client/cli/try.h"

namespace malkus::cli {
namespace {

// Gathers text, and writes it in large pieces.
class TextBuffer {
 public:
  explicit TextBuffer(Output& output) : output_(output) {}

  void Put(std::string_view text) {
    std::ranges::copy(text, Room(text.size()));
    size_ += text.size();
  }
  void PutIndex(std::uint64_t index) {
    char* out = Room(kNumberRoom);
    size_ += std::to_chars(out, out + kNumberRoom, index).ptr - out;
  }
  // Each after a comma.
  void PutNumbers(std::span<const double> numbers) {
    char* out = Room(numbers.size() * kNumberRoom);
    for (const double number : numbers) {
      *out++ = ',';
      out = WriteNumber(number, out);
    }
    size_ = out - bytes_.data();
  }

  absl::Status Flush() {
    return size_ == 0 ? absl::OkStatus() : output_.Write({bytes_.data(), std::exchange(size_, 0)});
  }
  absl::Status FlushIfFull() { return size_ < kEnough ? absl::OkStatus() : Flush(); }
  absl::Status Close(const absl::Status& outcome) {
    MALKUS_TRY(Flush());
    return outcome.ok() ? output_.Commit() : absl::OkStatus();
  }

 private:
  static constexpr std::size_t kEnough = 128 << 10;

  char* Room(std::size_t more) {
    if (bytes_.size() < size_ + more) bytes_.resize(2 * (size_ + more));
    return bytes_.data() + size_;
  }

  Output& output_;
  std::vector<char> bytes_;
  std::size_t size_ = 0;
};

class TableSink final : public SweepSink {
 public:
  TableSink(Output& output, bool json) : text_(output), json_(json) {}

  absl::Status Begin(const v1::SweepHeader& header) override {
    text_.Put(json_ ? R"({"columns": ["run")" : "run");
    for (const std::string& name : header.varied()) PutText(name);
    PutText("status");
    for (const std::string& column : header.columns()) {
      for (const int statistic : header.statistics()) {
        PutText(column + "." + StatisticName(statistic));
        no_values_ += json_ ? ",null" : ",";
      }
    }
    text_.Put(json_ ? R"(], "rows": [)" : "\n");
    return text_.Flush();
  }

  absl::Status Add(const v1::RunResult& result) override {
    if (json_) text_.Put(std::exchange(first_, false) ? "\n[" : ",\n[");
    text_.PutIndex(result.run());
    text_.PutNumbers({result.values().data(), static_cast<std::size_t>(result.values_size())});
    if (result.has_failure()) {
      ++failed_;
      PutText(FailureText(result.failure()));
      text_.Put(no_values_);
    } else {
      text_.Put(json_ ? R"(,"ok")" : ",ok");
      text_.PutNumbers(
          {result.statistics().data(), static_cast<std::size_t>(result.statistics_size())});
    }
    text_.Put(json_ ? "]" : "\n");
    return text_.FlushIfFull();
  }

  absl::Status Flush() override { return text_.Flush(); }

  absl::Status End(const absl::Status& outcome) override {
    if (json_) {
      text_.Put(absl::StrCat("\n], \"failed\": ", failed_));
      if (!outcome.ok()) text_.Put(", \"error\": " + JsonText(std::string(outcome.message())));
      text_.Put("}\n");
    }
    return text_.Close(outcome);
  }

 private:
  void PutText(const std::string& text) {
    text_.Put("," + (json_ ? JsonText(text) : CsvCell(text)));
  }

  TextBuffer text_;
  const bool json_;
  bool first_ = true;
  std::uint64_t failed_ = 0;
  std::string no_values_;
};

class MaximaSink final : public SweepSink {
 public:
  explicit MaximaSink(Output& output) : text_(output) {}

  absl::Status Begin(const v1::SweepHeader& header) override {
    text_.Put("run");
    for (const std::string& name : header.varied()) text_.Put("," + CsvCell(name));
    text_.Put(",column,maximum\n");
    for (const std::string& name : header.columns()) columns_.push_back("," + CsvCell(name));
    return text_.Flush();
  }

  absl::Status Add(const v1::RunResult& result) override {
    std::string run = std::to_string(result.run());
    for (const double value : result.values()) run += "," + NumberText(value);
    for (int c = 0; c < result.maxima_size(); ++c) {
      for (const double& height : result.maxima(c).values()) {
        text_.Put(run);
        text_.Put(columns_[c]);
        text_.PutNumbers({&height, 1});
        text_.Put("\n");
        MALKUS_TRY(text_.FlushIfFull());
      }
    }
    return absl::OkStatus();
  }

  bool shows_maxima() const override { return true; }
  absl::Status End(const absl::Status& outcome) override { return text_.Close(outcome); }

 private:
  TextBuffer text_;
  std::vector<std::string> columns_;
};

}  // namespace

std::unique_ptr<SweepSink> NewTableSink(Output& output, bool json) {
  return std::make_unique<TableSink>(output, json);
}

std::unique_ptr<SweepSink> NewMaximaSink(Output& output) {
  return std::make_unique<MaximaSink>(output);
}

std::string StatisticName(int statistic) {
  const std::string& name = v1::Statistic_Name(statistic);
  return absl::AsciiStrToLower(name.substr(name.find('_') + 1));
}

std::string FailureText(const v1::RunFailure& failure) {
  std::string text = "failed at t = " + NumberText(failure.t()) + ": " + failure.cause();
  // One line is one run, also for a reader that knows nothing of quotes.
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return text;
}

}  // namespace malkus::cli
