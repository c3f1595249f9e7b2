#include "client/cli/io/text.h"

#include <fmt/compile.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iomanip>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace malkus::cli {
namespace {

// The eight decimal digits of a number below 1e8. Each step halves the groups, all at once.
[[gnu::always_inline]] inline void WriteEightDigits(std::uint64_t number, char* out) {
  static_assert(std::endian::native == std::endian::little);
  const std::uint64_t fours = number / 10'000 | (number % 10'000) << 32;
  const std::uint64_t hundreds = (fours * 10'486 >> 20) & 0x0000007f0000007f;  // 10486/2^20 ≈ 1/100
  const std::uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
  const std::uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;  // 103/2^10 ≈ 1/10
  const std::uint64_t text = (tens | (twos - 10 * tens) << 8) + 0x3030303030303030;
  std::memcpy(out, &text, sizeof text);
}

}  // namespace

// The text of fmt's "{}". fmt finds the digits, but is slow to lay them out, and that is most of
// the time of a command that writes CSV.
char* WriteNumber(double value, char* out) {
  const double size = std::abs(value);
  if (!(size >= 1e-4 && size < 1e16)) return fmt::format_to(out, FMT_COMPILE("{}"), value);
  const auto [significand, exponent] = fmt::detail::dragonbox::to_decimal(size);
  constexpr int kMostDigits = 17;
  // Zeros on both sides of the digits, so that copies can have a fixed length.
  std::array<char, 64> padded;
  padded.fill('0');
  char* const end = padded.data() + 24;
  end[-kMostDigits] = static_cast<char>('0' + significand / 10'000'000'000'000'000);
  WriteEightDigits(significand / 100'000'000 % 100'000'000, end - 16);
  WriteEightDigits(significand % 100'000'000, end - 8);
  const int whole = std::max(fmt::detail::count_digits(significand) + exponent, 1);
  *out = '-';
  out += value < 0 ? 1 : 0;
  std::memcpy(out, end + exponent - whole, 16);
  out += whole;
  if (exponent >= 0) return out;
  *out++ = '.';
  std::memcpy(out, end + exponent, 24);
  return out - exponent;
}

std::string NumberText(double value) {
  std::array<char, kNumberRoom> text{};
  return {text.data(), WriteNumber(value, text.data())};
}

std::string SixDigits(double value) { return absl::StrFormat("%.6g", value); }

std::string CoefficientText(double value) {
  std::string text = absl::StrFormat("%.4g", value);
  if (std::strtod(text.c_str(), nullptr) == value || std::abs(value) >= 999) return text;
  return absl::StrFormat("%#.4g", value);
}

std::string TypesetNumber(const std::string& number) {
  return absl::StrReplaceAll(number, {{"e+0", "e"}, {"e+", "e"}, {"e-0", "e−"}, {"-", "−"}});
}

std::string ShortNumber(double value, int digits) {
  return TypesetNumber(absl::StrFormat("%.*g", digits, value));
}

std::size_t CharacterCount(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return !U8_IS_TRAIL(byte); });
}

std::string AlignedText(const Cells& rows, std::string_view alignment, const char* indent) {
  std::vector<std::size_t> widths(rows.empty() ? 0 : rows[0].size());
  for (const auto& row : rows) {
    for (std::size_t c = 0; c < row.size(); ++c)
      widths[c] = std::max(widths[c], CharacterCount(row[c]));
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t c = 0; c < row.size(); ++c) {
      const bool left = c < alignment.size() && alignment[c] == 'l';
      const bool ends_line = left && c + 1 == row.size();
      const std::string padding(ends_line ? 0 : widths[c] - CharacterCount(row[c]), ' ');
      text += (c == 0 ? indent : "  ") + (left ? row[c] + padding : padding + row[c]);
    }
    text += '\n';
  }
  return text;
}

std::string Printable(std::string_view text) {
  std::string printable;
  for (std::size_t end = 0; end < text.size();) {
    const std::size_t start = end;
    UChar32 code = 0;
    U8_NEXT_OR_FFFD(text.data(), end, text.size(), code);
    const bool is_control = code < ' ' || (code >= 0x7F && code <= 0x9F);
    printable += is_control && code != '\n' && code != '\t' ? "?" : text.substr(start, end - start);
  }
  return printable;
}

std::string EscapeHtml(std::string_view text) {
  std::string escaped = absl::StrReplaceAll(
      std::string(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
  // XML has no way to write these.
  std::ranges::replace_if(escaped, [](char c) { return absl::ascii_iscntrl(c) && c != '\n'; }, ' ');
  return escaped;
}

std::string CsvCell(const std::string& text) {
  const bool plain = text.find_first_of(",\"\r\n") == std::string::npos;
  return plain ? text : (std::ostringstream() << std::quoted(text, '"', '"')).str();
}

std::string EnumWord(const std::string& name, std::string_view prefix) {
  // A newer server may send a value that has no name here.
  return name.starts_with(prefix) ? absl::AsciiStrToLower(name.substr(prefix.size())) : "unknown";
}

}  // namespace malkus::cli
