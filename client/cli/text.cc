#include "client/cli/text.h"

#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <iomanip>
#include <sstream>

#include "absl/strings/str_format.h"

namespace malkus::cli {

char* WriteNumber(double value, char* out) { return fmt::format_to(out, FMT_COMPILE("{}"), value); }

std::string NumberText(double value) {
  std::array<char, kNumberRoom> text{};
  return {text.data(), WriteNumber(value, text.data())};
}

std::string CoefficientText(double value) {
  std::string text = absl::StrFormat("%.4g", value);
  if (std::strtod(text.c_str(), nullptr) == value || std::abs(value) >= 999) return text;
  return absl::StrFormat("%#.4g", value);
}

std::size_t CharacterCount(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string CsvCell(const std::string& text) {
  const bool plain = text.find_first_of(",\"\r\n") == std::string::npos;
  return plain ? text : (std::ostringstream() << std::quoted(text, '"', '"')).str();
}

}  // namespace malkus::cli
