#pragma once

#include <string>
#include <string_view>

namespace malkus::tables {

// Without spaces, tabs and no-break spaces at either end.
std::string_view Trim(std::string_view text);

std::string Lowercase(std::string_view text);

// For a message: in quotes, shortened, and with control characters escaped.
std::string Quote(std::string_view text);

// The shortest form that reads back exactly.
std::string Shortest(double value);

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }

}  // namespace malkus::tables
