#pragma once

#include <string>
#include <string_view>

// Text and numbers, as both pages and plots show them.
namespace malkus::cli {

// Safe between tags and inside a quoted attribute, in HTML and in SVG.
std::string EscapeHtml(std::string_view text);

// With a true minus sign and a short exponent.
std::string TypesetNumber(const std::string& number);
// The same, to that many significant digits.
std::string ShortNumber(double value, int digits = 4);

}  // namespace malkus::cli
