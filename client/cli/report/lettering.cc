#include "client/cli/report/lettering.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace malkus::cli {

std::string EscapeHtml(std::string_view text) {
  std::string escaped = absl::StrReplaceAll(
      std::string(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
  // XML has no way to write these.
  std::ranges::replace_if(escaped, [](char c) { return absl::ascii_iscntrl(c) && c != '\n'; }, ' ');
  return escaped;
}

std::string TypesetNumber(const std::string& number) {
  return absl::StrReplaceAll(number, {{"e+0", "e"}, {"e+", "e"}, {"e-0", "e−"}, {"-", "−"}});
}

std::string ShortNumber(double value, int digits) {
  return TypesetNumber(absl::StrFormat("%.*g", digits, value));
}

}  // namespace malkus::cli
