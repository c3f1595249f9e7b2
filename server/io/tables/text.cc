#include "server/io/tables/text.h"

#include <array>
#include <charconv>

#include "absl/strings/ascii.h"
#include "server/engine/expr/text.h"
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

std::string Quote(std::string_view text) { return expr::Quoted(encoding::AsUtf8(text)); }

std::string Shortest(double value) {
  std::array<char, 32> buffer;
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr};
}

}  // namespace malkus::tables
