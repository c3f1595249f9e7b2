#include "server/data/npy_reader.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/data/text.h"

namespace malkus::data {
namespace {

// NumPy's description of an element, such as `<f8`.
struct ElementType {
  char kind = 'f';
  std::size_t size = 8;
  bool big_endian = false;

  static std::optional<ElementType> Parse(std::string_view text) {
    if (text.size() != 3 || !IsDigit(text[2])) return std::nullopt;
    const ElementType type{text[1], static_cast<std::size_t>(text[2] - '0'), text[0] == '>'};
    const bool whole = type.kind == 'i' || type.kind == 'u' || type.kind == 'b';
    if (!std::has_single_bit(type.size) || !(whole || (type.kind == 'f' && type.size >= 4))) {
      return std::nullopt;
    }
    return type;
  }

  double Read(const char* bytes) const {
    std::uint64_t bits = 0;
    for (std::size_t i = 0; i < size; ++i) {
      bits = (bits << 8) | static_cast<unsigned char>(bytes[big_endian ? i : size - 1 - i]);
    }
    if (kind == 'f') {
      return size == 8 ? std::bit_cast<double>(bits)
                       : std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    }
    const std::size_t spare = 64 - 8 * size;
    return kind == 'i' ? static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare)
                       : static_cast<double>(bits);
  }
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
  explicit NpyReader(std::string source) : source_(std::move(source)) {}

  absl::Status Append(std::string_view bytes) override {
    pending_ += bytes;
    if (columns_.empty()) {
      if (absl::Status status = ReadHeader(); !status.ok() || columns_.empty()) return status;
    }
    std::size_t at = 0;
    for (; count_ < rows_ * columns_.size(); ++count_) {
      const std::size_t c = by_column_ ? count_ / rows_ : count_ % columns_.size();
      if (at + types_[c].size > pending_.size()) break;
      columns_[c].values.push_back(types_[c].Read(pending_.data() + at));
      at += types_[c].size;
    }
    pending_.erase(0, at);
    if (count_ == rows_ * columns_.size() && !pending_.empty()) {
      return Fault("more bytes follow the array; save one array in each file");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Table> Finish() override {
    if (columns_.empty()) return Fault("the file ends within its header");
    if (count_ < rows_ * columns_.size()) {
      return Fault(absl::StrCat("the file ends after ", count_, " of its ", rows_ * columns_.size(),
                                " numbers"));
    }
    const bool named = !columns_[0].heading.empty();
    absl::StatusOr<Table> table = MakeTable(source_, std::move(columns_));
    if (table.ok() && !named) {
      table->notes.push_back(source_ + " has no names, so its columns are called t, x1, x2, ...");
    }
    return table;
  }

  std::size_t bytes_held() const override { return count_ * sizeof(double); }

 private:
  static constexpr std::size_t kMostColumns = 100'000;
  static constexpr std::size_t kLongestHeader = 4 << 20;

  absl::Status Fault(const std::string& cause) const {
    return absl::InvalidArgumentError(absl::StrCat(source_, ":1:1: ", cause));
  }

  // Does nothing until the whole header has arrived.
  absl::Status ReadHeader() {
    if (pending_.size() < 12) return absl::OkStatus();
    const ElementType length_type{'u', pending_[6] == 1 ? std::size_t{2} : std::size_t{4}};
    const auto length = static_cast<std::size_t>(length_type.Read(&pending_[8]));
    const std::size_t start = 8 + length_type.size;
    if (length > kLongestHeader) return Fault("the header is damaged");
    if (pending_.size() < start + length) return absl::OkStatus();
    const std::string header = pending_.substr(start, length);
    pending_.erase(0, start + length);
    return ReadDictionary(PythonTokens(header));
  }

  absl::Status ReadDictionary(const std::vector<std::string_view>& tokens) {
    const auto token = [&](std::size_t i) { return i < tokens.size() ? tokens[i] : ""; };
    std::vector<std::pair<std::string_view, std::string_view>> fields;  // Names and types.
    std::vector<std::size_t> shape;
    bool records = false;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      const std::string_view key = Unquoted(tokens[i]);
      if (key == "fortran_order") {
        by_column_ = token(++i) == "True";
      } else if (key == "shape") {
        for (i += 2; !token(i).empty() && IsDigit(token(i)[0]); ++i) {
          std::from_chars(token(i).begin(), token(i).end(), shape.emplace_back(SIZE_MAX));
        }
      } else if (key == "descr" && token(++i) != "[") {
        fields.emplace_back("", Unquoted(token(i)));
      } else if (key == "descr") {
        records = true;
        for (++i; token(i) == "("; i += 4) {
          if (token(i + 3) != ")") return Fault("a field holds more than one number");
          fields.emplace_back(Unquoted(token(i + 1)), Unquoted(token(i + 2)));
        }
      }
    }
    if (fields.empty()) return Fault("the header is damaged");
    if (shape.size() != (records ? 1 : 2)) {
      return Fault(absl::StrCat("the array has ", shape.size(), " axes; save a matrix with a row ",
                                "for each instant, or a vector of records"));
    }
    rows_ = shape[0];
    const std::size_t width = records ? fields.size() : shape[1];
    by_column_ = by_column_ && !records;
    if (width == 0 || rows_ == 0) return Fault("the array is empty");
    if (rows_ > SIZE_MAX / kMostColumns) return Fault("the header is damaged");
    if (width > kMostColumns || (!records && width > std::max<std::size_t>(rows_, 100))) {
      return Fault(absl::StrCat("the array has ", rows_, " rows and ", width,
                                " columns; each row must hold one instant, so transpose it"));
    }
    for (std::size_t c = 0; c < width; ++c) {
      const auto [name, text] = fields[records ? c : 0];
      const std::optional<ElementType> type = ElementType::Parse(text);
      if (!type) return Fault("elements of type " + Quote(text) + " are not real numbers");
      types_.push_back(*type);
      columns_.push_back({.heading = std::string(name)});
    }
    return absl::OkStatus();
  }

  std::string source_;
  std::string pending_;
  std::vector<Column> columns_;
  std::vector<ElementType> types_;
  std::size_t rows_ = 0;
  std::size_t count_ = 0;
  bool by_column_ = false;
};

}  // namespace

std::unique_ptr<Reader> MakeNpyReader(std::string source) {
  return std::make_unique<NpyReader>(std::move(source));
}

}  // namespace malkus::data
