#include "client/cli/row_writer.h"

#include <algorithm>
#include <bit>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/json.h"
#include "client/cli/statistics.h"
#include "client/cli/terminal.h"
#include "client/cli/text.h"
#include "client/cli/try.h"

namespace malkus::cli {
namespace {

// Numbers separated by commas, each row between `open` and `close`. The text lives in `buffer`.
std::string_view FormatRows(const client::RowBlock& rows, std::string_view open, char close,
                            std::string& buffer) {
  const std::size_t count = rows.row_count();
  buffer.resize(std::max(buffer.size(), count * (rows.column_count() * kNumberRoom + open.size())));
  const double* values = rows.column(0).data();
  char* out = buffer.data();
  for (std::size_t r = 0; r < count; ++r) {
    out = std::ranges::copy(open, out).out;
    for (std::size_t c = 0; c < rows.column_count(); ++c) {
      out = WriteNumber(values[c * count + r], out);
      *out++ = ',';
    }
    out[-1] = close;
  }
  return {buffer.data(), out};
}

class CsvWriter final : public RowWriter {
 public:
  explicit CsvWriter(Output& output) : output_(output) {}

  absl::Status Begin(const v1::TrajectoryHeader& header) override {
    const auto cell = [](std::string* out, const std::string& name) { *out += CsvCell(name); };
    return output_.Write(absl::StrJoin(header.columns(), ",", cell) + "\n");
  }
  absl::Status Add(const client::RowBlock& rows) override {
    return output_.Write(FormatRows(rows, "", '\n', buffer_));
  }
  absl::Status End(const absl::StatusOr<v1::RunSummary>& /*outcome*/) override {
    return absl::OkStatus();
  }

 private:
  Output& output_;
  std::string buffer_;
};

class JsonWriter final : public RowWriter {
 public:
  explicit JsonWriter(Output& output) : output_(output) {}

  absl::Status Begin(const v1::TrajectoryHeader& header) override {
    return output_.Write(
        absl::StrCat("{\"columns\": ", JsonText(header.columns()), ", \"rows\": ["));
  }
  absl::Status Add(const client::RowBlock& rows) override {
    std::string_view text = FormatRows(rows, ",\n[", ']', buffer_);
    if (!text.empty() && std::exchange(first_, false)) text.remove_prefix(1);
    return output_.Write(text);
  }
  absl::Status End(const absl::StatusOr<v1::RunSummary>& outcome) override {
    const std::string last =
        outcome.ok() ? "\"statistics\": " + StatisticsLine(outcome->statistics())
                     : "\"error\": " + JsonText(std::string(outcome.status().message()));
    return output_.Write("\n], " + last + "}\n");
  }

 private:
  Output& output_;
  std::string buffer_;
  bool first_ = true;
};

class NpyWriter final : public RowWriter {
  static_assert(std::endian::native == std::endian::little);

 public:
  explicit NpyWriter(Output& output) : output_(output) {}

  absl::Status Begin(const v1::TrajectoryHeader& header) override {
    std::set<std::string_view> seen;
    for (const std::string& name : header.columns()) {
      if (!seen.insert(name).second) {
        return absl::InvalidArgumentError("a .npy file cannot hold two columns named " + name);
      }
      // A JSON string is a Python string too.
      absl::StrAppend(&fields_, "(", JsonText(name), ", '<f8'), ");
    }
    promised_ = header.row_count();
    const std::string preamble = Preamble(promised_);
    // NumPy parses the header as Python, and by default refuses one that would take long.
    constexpr std::size_t kLongestPlainHeader = 10'000;
    constexpr std::size_t kBeforeHeader = 10;
    if (preamble.size() > kLongestPlainHeader + kBeforeHeader) {
      PrintMessage(absl::StrFormat(
          "note: %d columns are too many for a plain numpy.load; call numpy.load(%s, "
          "max_header_size=%d)",
          header.columns_size(), JsonText(output_.name()), preamble.size()));
    }
    return output_.Write(preamble);
  }

  absl::Status Add(const client::RowBlock& rows) override {
    const std::size_t width = rows.column_count();
    records_.resize(rows.row_count() * width);
    for (std::size_t c = 0; c < width; ++c) {
      const std::span<const double> column = rows.column(c);
      for (std::size_t r = 0; r < column.size(); ++r) records_[r * width + c] = column[r];
    }
    MALKUS_TRY(output_.Write(
        {reinterpret_cast<const char*>(records_.data()), records_.size() * sizeof(double)}));
    written_ += rows.row_count();
    return absl::OkStatus();
  }

  absl::Status End(const absl::StatusOr<v1::RunSummary>& /*outcome*/) override {
    return written_ == promised_ ? absl::OkStatus() : output_.Overwrite(0, Preamble(written_));
  }

 private:
  // Its length does not depend on `rows`, so that it can be mended after a run that ends early.
  std::string Preamble(std::uint64_t rows) const {
    std::string header =
        absl::StrFormat("{'descr': [%s], 'fortran_order': False, 'shape': (%20d,)}", fields_, rows);
    // Version 1 takes only short headers, and only version 3 takes UTF-8.
    const bool ascii = std::ranges::all_of(header, [](char c) { return (c & 0x80) == 0; });
    const char version = !ascii ? 3 : header.size() > 65'000 ? 2 : 1;
    std::string preamble = {'\x93', 'N', 'U', 'M', 'P', 'Y', version, 0};
    const std::size_t length_bytes = version == 1 ? 2 : 4;
    constexpr std::size_t kAlignment = 64;
    header.append(kAlignment - 1 - (preamble.size() + length_bytes + header.size()) % kAlignment,
                  ' ');
    header += '\n';
    for (std::size_t i = 0; i < length_bytes; ++i) {
      preamble += static_cast<char>(header.size() >> (8 * i));
    }
    return preamble + header;
  }

  Output& output_;
  std::string fields_;
  std::vector<double> records_;
  std::uint64_t promised_ = 0;
  std::uint64_t written_ = 0;
};

}  // namespace

std::unique_ptr<RowWriter> NewCsvWriter(Output& output) {
  return std::make_unique<CsvWriter>(output);
}

std::unique_ptr<RowWriter> NewJsonWriter(Output& output) {
  return std::make_unique<JsonWriter>(output);
}

std::unique_ptr<RowWriter> NewNpyWriter(Output& output) {
  return std::make_unique<NpyWriter>(output);
}

}  // namespace malkus::cli
