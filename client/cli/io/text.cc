#include "client/cli/io/text.h"

#include <fmt/compile.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <iomanip>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace malkus::cli {

char* WriteNumber(double value, char* out) { return fmt::format_to(out, FMT_COMPILE("{}"), value); }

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
