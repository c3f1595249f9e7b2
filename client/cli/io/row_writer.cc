#include "client/cli/io/row_writer.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/io/terminal.h"

namespace malkus::cli {
namespace {

class NpyWriter final : public RowWriter {
  static_assert(std::endian::native == std::endian::little);

 public:
  explicit NpyWriter(Output& output) : output_(output) {}

  absl::Status Begin(const std::vector<std::string>& columns, std::uint64_t rows) override {
    std::set<std::string_view> seen;
    for (const std::string& name : columns) {
      if (!seen.insert(name).second) {
        return absl::InvalidArgumentError("a .npy file cannot hold two columns named " + name);
      }
      // A JSON string is a Python string too.
      absl::StrAppend(&fields_, "(", JsonText(name), ", '<f8'), ");
    }
    promised_ = rows;
    const std::string preamble = Preamble(promised_);
    // NumPy parses the header as Python, and by default refuses one that would take long.
    constexpr std::size_t kLongestPlainHeader = 10'000;
    constexpr std::size_t kBeforeHeader = 10;
    if (preamble.size() > kLongestPlainHeader + kBeforeHeader) {
      PrintMessage(absl::StrFormat(
          "note: %d columns are too many for a plain numpy.load; call numpy.load(%s, "
          "max_header_size=%d)",
          columns.size(), JsonText(output_.name()), preamble.size()));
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

  absl::Status End(const Json& /*members*/) override {
    return written_ == promised_ ? absl::OkStatus() : output_.Overwrite(0, Preamble(written_));
  }

 private:
  // Its length does not depend on `rows`, so that it can be mended after a run that ends early.
  std::string Preamble(std::uint64_t rows) const {
    std::string header =
        absl::StrFormat("{'descr': [%s], 'fortran_order': False, 'shape': (%20d,)}", fields_, rows);
    // Version 1 takes only short headers, and only version 3 takes UTF-8.
    const bool ascii = std::ranges::all_of(header, absl::ascii_isascii);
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

std::unique_ptr<RowWriter> NewRowWriter(Output& output) {
  if (output.format() == Format::kNpy) return std::make_unique<NpyWriter>(output);
  return std::make_unique<TableWriter>(output);
}

absl::Status TableWriter::Begin(const std::vector<std::string>& columns, std::uint64_t /*rows*/) {
  if (json_) {
    // The library writes only whole values, so the document is cut open where the rows go.
    const std::string document = JsonText({{"columns", columns}, {"rows", Json::array()}});
    return output_.Write(document.substr(0, document.rfind(']')));
  }
  for (const std::string& name : columns) PutCell(CsvCell(name));
  MALKUS_TRY(EndRow());
  return Flush();
}

absl::Status TableWriter::Add(const client::RowBlock& rows) {
  const std::size_t count = rows.row_count();
  const double* values = rows.column(0).data();
  for (std::size_t r = 0; r < count; ++r) {
    for (std::size_t c = 0; c < rows.column_count(); ++c) PutNumbers({values + c * count + r, 1});
    MALKUS_TRY(EndRow());
  }
  return Flush();
}

absl::Status TableWriter::End(const Json& members) {
  if (!json_) return Flush();
  Json rest = {{"rows", Json::array()}};
  rest.update(members);
  const std::string document = JsonText(rest);
  Put("\n" + document.substr(document.find(']')) + "\n");
  return Flush();
}

// In CSV a comma follows each cell, and the end of the row takes the place of the last.
void TableWriter::PutNumbers(std::span<const double> numbers) {
  if (json_) {
    for (const double number : numbers) row_.push_back(number);
    return;
  }
  char* out = Room(numbers.size() * kNumberRoom);
  for (const double number : numbers) {
    out = WriteNumber(number, out);
    *out++ = ',';
  }
  size_ = out - bytes_.data();
}

void TableWriter::PutCount(std::uint64_t count) {
  if (json_) return row_.push_back(count);
  char* out = Room(kNumberRoom);
  out = std::to_chars(out, out + kNumberRoom, count).ptr;
  *out++ = ',';
  size_ = out - bytes_.data();
}

void TableWriter::PutWord(std::string_view word) { json_ ? row_.push_back(word) : PutCell(word); }

void TableWriter::PutValue(const Json& value) {
  if (json_) return row_.push_back(value);
  PutCell(value.is_string() ? CsvCell(value.get<std::string>())
          : value.is_null() ? ""
                            : JsonText(value));
}

void TableWriter::PutCell(std::string_view cell) {
  *std::ranges::copy(cell, Room(cell.size() + 1)).out = ',';
  size_ += cell.size() + 1;
}

absl::Status TableWriter::EndRow() {
  constexpr std::size_t kEnough = 128 << 10;
  if (json_) {
    Put(std::exchange(has_rows_, true) ? ",\n" : "\n");
    Put(JsonText(row_));
    row_.clear();
  } else {
    bytes_[size_ - 1] = '\n';
  }
  return size_ < kEnough ? absl::OkStatus() : Flush();
}

absl::Status TableWriter::Flush() {
  return size_ == 0 ? absl::OkStatus() : output_.Write({bytes_.data(), std::exchange(size_, 0)});
}

void TableWriter::Put(std::string_view text) {
  std::ranges::copy(text, Room(text.size()));
  size_ += text.size();
}

}  // namespace malkus::cli
