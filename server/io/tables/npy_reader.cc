#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "server/io/encoding/encoding.h"
#include "server/io/tables/channels.h"
#include "server/io/tables/column_parser.h"
#include "server/io/tables/formats.h"
#include "server/io/tables/text.h"

namespace malkus::tables {
namespace {

// NumPy's description of an element, such as `<f8`, `<U10` or `<M8[ms]`.
struct ElementType {
  char kind = 'f';
  std::size_t size = 8;  // In bytes.
  bool big_endian = false;
  // Of a date or a duration. Dividing by a whole number keeps 100 ms at exactly 0.1.
  double seconds_per_tick = 0;
  double ticks_per_second = 1;

  static std::optional<ElementType> Parse(std::string_view text) {
    if (text.size() < 3) return std::nullopt;
    ElementType type{.kind = text[1], .big_endian = text[0] == '>'};
    std::uint32_t count = 0;
    const auto [end, error] = std::from_chars(&text[2], text.end(), count);
    if (error != std::errc() || type.kind == 'O') return std::nullopt;
    type.size = type.kind == 'U' ? std::size_t{4} * count : count;
    static constexpr std::array<std::tuple<std::string_view, double, double>, 7> kTicks = {
        {{"[D]", 86'400, 1},
         {"[h]", 3600, 1},
         {"[m]", 60, 1},
         {"[s]", 1, 1},
         {"[ms]", 1, 1e3},
         {"[us]", 1, 1e6},
         {"[ns]", 1, 1e9}}};
    for (const auto& [unit, seconds, ticks] : kTicks) {
      if (std::string_view(end, text.end()) == unit)
        std::tie(type.seconds_per_tick, type.ticks_per_second) = std::pair(seconds, ticks);
    }
    return type;
  }

  bool is_text() const { return kind == 'U' || kind == 'S'; }
  bool is_time() const { return (kind == 'M' || kind == 'm') && size == 8 && seconds_per_tick > 0; }
  bool is_number() const {
    const bool whole = kind == 'i' || kind == 'u' || kind == 'b';
    return size <= 8 && std::has_single_bit(size) && (whole || (kind == 'f' && size >= 4));
  }

  std::uint64_t Bits(const char* bytes) const {
    std::uint64_t bits = 0;
    for (std::size_t i = 0; i < size; ++i) {
      bits = (bits << 8) | static_cast<unsigned char>(bytes[big_endian ? i : size - 1 - i]);
    }
    return bits;
  }

  double Number(const char* bytes) const {
    const std::uint64_t bits = Bits(bytes);
    if (kind == 'f') {
      return size == 8 ? std::bit_cast<double>(bits)
                       : std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    }
    const std::size_t spare = 64 - 8 * size;
    return kind == 'i' ? static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare)
                       : static_cast<double>(bits);
  }
};

// A column of a matrix, or a field of a record.
class Field {
 public:
  Field(const std::string& source, Column column, ElementType type, bool labelled)
      : type_(type), column_(std::move(column)) {
    if (type.is_number()) return;
    column_.kind = !type.is_time()    ? Column::Kind::kText
                   : type.kind == 'M' ? Column::Kind::kTimestamp
                                      : Column::Kind::kNumber;
    if (type.is_text() && labelled) {
      const char* encoding = type.kind == 'S' ? "UTF-8" : type.big_endian ? "UTF-32BE" : "UTF-32LE";
      text_ = std::make_unique<Text>(
          Text{encoding::TextDecoder(encoding), {source, column_, labelled}});
    }
    if (type.is_time()) return;
    column_.fault =
        FaultAt(source, 1, column_.position, "the field ", Quote(column_.heading), " holds ",
                type.is_text() ? "text" : "something other than one real number of up to 64 bits");
  }

  std::size_t size() const { return type_.size; }
  // Aligned records have these between their fields.
  bool is_padding() const { return type_.kind == 'V' && column_.heading.empty(); }

  void Add(const char* bytes) {
    if (column_.kind == Column::Kind::kText) {
      if (text_ == nullptr) return;
      const std::string text = text_->decoder.Decode({bytes, type_.size});
      text_->parser.Add(Trim(text.c_str()), /*line=*/1);  // Zeros fill the rest of the field.
    } else {
      column_.values.push_back(type_.is_time() ? Seconds(type_.Bits(bytes)) : type_.Number(bytes));
    }
  }

  Column Finish() {
    if (text_ == nullptr) return std::move(column_);
    Column labelled = text_->parser.Finish(false, false);
    labelled.fault = column_.fault;
    return labelled;
  }

 private:
  struct Text {
    encoding::TextDecoder decoder;
    ColumnParser parser;
  };

  double Seconds(std::uint64_t ticks) {
    constexpr std::uint64_t kNotATime = std::uint64_t{1} << 63;
    if (ticks == kNotATime) return NAN;
    if (!origin_) origin_ = type_.kind == 'M' ? ticks : 0;
    const auto since = static_cast<double>(static_cast<std::int64_t>(ticks - *origin_));
    return since * type_.seconds_per_tick / type_.ticks_per_second;
  }

  ElementType type_;
  Column column_;
  std::unique_ptr<Text> text_;
  std::optional<std::uint64_t> origin_;
};

// The header is a Python dict. This gives its strings, numbers, words and brackets.
std::vector<std::string_view> PythonTokens(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (std::size_t at = 0; at < text.size();) {
    std::size_t end = at + 1;
    if (text[at] == '\'' || text[at] == '"') {
      end = std::min(text.find(text[at], end), text.size() - 1) + 1;
    } else if (std::string_view("()[]{},: \n").find(text[at]) == std::string_view::npos) {
      end = std::min(text.find_first_of("()[]{},: \n", at), text.size());
    }
    if (std::string_view(",: \n").find(text[at]) == std::string_view::npos) {
      tokens.push_back(text.substr(at, end - at));
    }
    at = end;
  }
  return tokens;
}

std::string_view Unquoted(std::string_view token) {
  return token.size() < 2 ? token : token.substr(1, token.size() - 2);
}

class NpyReader final : public Reader {
 public:
  NpyReader(std::string source, ReadOptions options)
      : source_(std::move(source)), options_(std::move(options)) {}

  absl::Status Append(std::string_view bytes) override {
    pending_ += bytes;
    if (fields_.empty()) {
      if (absl::Status status = ReadHeader(); !status.ok() || fields_.empty()) return status;
    }
    std::size_t at = 0;
    for (; count_ < rows_ * fields_.size(); ++count_) {
      Field& field = fields_[by_column_ ? count_ / rows_ : count_ % fields_.size()];
      if (at + field.size() > pending_.size()) break;
      field.Add(pending_.data() + at);
      at += field.size();
    }
    pending_.erase(0, at);
    if (count_ == rows_ * fields_.size() && !pending_.empty()) {
      return Fault("more bytes follow the array; save one array in each file");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Table> Finish() override {
    if (fields_.empty()) return Fault("the file ends within its header");
    if (count_ < rows_ * fields_.size()) {
      return Fault("the file ends after ", count_, " of its ", rows_ * fields_.size(), " numbers");
    }
    std::vector<Column> columns;
    for (Field& field : fields_) {
      if (!field.is_padding()) columns.push_back(field.Finish());
    }
    absl::StatusOr<Table> table = MakeTable(source_, std::move(columns));
    if (table.ok() && table->columns[0].heading.empty()) {
      table->notes.push_back(source_ + " has no names, so its columns are called t, x1, x2, ...");
    }
    return table;
  }

  std::size_t bytes_held() const override { return count_ * sizeof(double); }

 private:
  static constexpr std::size_t kLongestHeader = 4 << 20;

  struct Description {
    std::string_view name;
    std::string_view type;
    std::vector<std::size_t> shape;  // If each record has an array there.
  };

  absl::Status Fault(const auto&... cause) const { return FaultAt(source_, 1, 1, cause...); }

  // Does nothing until the whole header has arrived.
  absl::Status ReadHeader() {
    if (pending_.size() < 12) return absl::OkStatus();
    const ElementType length_type{'u', pending_[6] == 1 ? std::size_t{2} : std::size_t{4}};
    const auto length = length_type.Bits(&pending_[8]);
    const std::size_t start = 8 + length_type.size;
    if (length > kLongestHeader) return Fault("the header is damaged");
    if (pending_.size() < start + length) return absl::OkStatus();
    const std::string header = pending_.substr(start, length);
    pending_.erase(0, start + length);
    return ReadDictionary(PythonTokens(header));
  }

  absl::Status ReadDictionary(const std::vector<std::string_view>& tokens) {
    const auto token = [&](std::size_t i) { return i < tokens.size() ? tokens[i] : ""; };
    // Takes the numbers of a tuple whose bracket is at i, and leaves i at its end.
    const auto tuple = [&](std::size_t& i) {
      std::vector<std::size_t> numbers;
      for (++i; !token(i).empty() && IsDigit(token(i)[0]); ++i)
        std::from_chars(token(i).begin(), token(i).end(), numbers.emplace_back(SIZE_MAX));
      return numbers;
    };
    std::vector<Description> fields;
    std::vector<std::size_t> shape;
    bool records = false;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      const std::string_view key = Unquoted(tokens[i]);
      if (key == "fortran_order") {
        by_column_ = token(++i) == "True";
      } else if (key == "shape") {
        shape = tuple(++i);
      } else if (key == "descr" && token(++i) != "[") {
        fields.push_back({"", Unquoted(token(i))});
      } else if (key == "descr") {
        records = true;
        // Each is (name, type) or (name, type, shape).
        for (++i; token(i) == "("; ++i) {
          fields.push_back({Unquoted(token(i + 1)), Unquoted(token(i + 2))});
          if (token(i + 1) == "(" || token(i + 2) == "[")
            return Fault("a field has a title or fields of its own; save plain records");
          if (token(i += 3) != "(") continue;
          fields.back().shape = tuple(i);
          ++i;
        }
      }
    }
    if (fields.empty()) return Fault("the header is damaged");
    if (!records && shape.size() == 1 && options_.kind == RowKind::kStep) shape.push_back(1);
    if (shape.size() != (records ? 1 : 2)) {
      return Fault("the array has ", shape.size(), " axes; save a matrix with a row ",
                   "for each instant, or a vector of records");
    }
    rows_ = shape[0];
    const std::size_t width = records ? fields.size() : shape[1];
    by_column_ = by_column_ && !records;
    if (width == 0 || rows_ == 0) return Fault("the array is empty");
    if (rows_ > SIZE_MAX / kMostColumns) return Fault("the header is damaged");
    if (width > kMostColumns || (!records && width > std::max<std::size_t>(rows_, 100))) {
      return Fault("the array has ", rows_, " rows and ", width,
                   " columns; each row must hold one instant, so transpose it");
    }
    for (std::size_t c = 0; c < width; ++c) {
      if (absl::Status status = AddField(fields[records ? c : 0], records, width); !status.ok())
        return status;
    }
    return fields_.empty() ? Fault("the array is empty") : absl::OkStatus();
  }

  absl::Status AddField(const Description& field, bool records, std::size_t width) {
    std::optional<ElementType> type = ElementType::Parse(field.type);
    if (field.type == "|O") {
      return Fault(
          "the array holds Python objects; give text a fixed width, as astype(\"U20\") does");
    }
    if (!type || !(records || type->is_number()))
      return Fault("elements of type " + Quote(field.type) + " are not real numbers");
    for (const std::size_t count : field.shape) {
      if (count > 0 && type->size > UINT32_MAX / count) return Fault("the header is damaged");
      *type = {.kind = 'V', .size = type->size * count};
    }
    if (type->size == 0) return absl::OkStatus();
    Column column{.heading = std::string(field.name), .position = position_ + 1};
    const bool labelled = width <= kWidestLongTable || field.name == options_.by;
    if (!fields_.emplace_back(source_, std::move(column), *type, labelled).is_padding())
      ++position_;
    return absl::OkStatus();
  }

  std::string source_;
  ReadOptions options_;
  std::string pending_;
  std::vector<Field> fields_;
  int position_ = 0;  // Of the last field that is no padding.
  std::size_t rows_ = 0;
  std::size_t count_ = 0;
  bool by_column_ = false;
};

}  // namespace

std::unique_ptr<Reader> MakeNpyReader(std::string source, ReadOptions options) {
  return std::make_unique<NpyReader>(std::move(source), std::move(options));
}

}  // namespace malkus::tables
