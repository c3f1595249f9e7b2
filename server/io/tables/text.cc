#include "server/io/tables/text.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "server/io/encoding/encoding.h"

namespace malkus::tables {

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  while (!text.empty()) {
    if (text.front() == ' ' || text.front() == '\t') {
      text.remove_prefix(1);
    } else if (text.back() == ' ' || text.back() == '\t') {
      text.remove_suffix(1);
    } else if (text.starts_with(kNoBreakSpace)) {
      text.remove_prefix(2);
    } else if (text.ends_with(kNoBreakSpace)) {
      text.remove_suffix(2);
    } else {
      break;
    }
  }
  return text;
}

std::string Lowercase(std::string_view text) { return absl::AsciiStrToLower(std::string(text)); }

std::string Quote(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::size_t length = std::min(text.size(), kLongest);
  while (length > 0 && length < text.size() && U8_IS_TRAIL(text[length])) --length;
  return '"' + absl::Utf8SafeCEscape(encoding::AsUtf8(text.substr(0, length))) +
         (length < text.size() ? "...\"" : "\"");
}

std::string Shortest(double value) {
  std::array<char, 32> buffer;
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr};
}

}  // namespace malkus::tables
