#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace malkus::cli {

// More than WriteNumber() ever writes.
inline constexpr std::size_t kNumberRoom = 32;

// The shortest text that reads back as exactly `value`. Returns its end.
char* WriteNumber(double value, char* out);
std::string NumberText(double value);
// To four significant digits. Zeros at the end show that it was rounded: 1.000, but exactly 1.
std::string CoefficientText(double value);

// Of UTF-8, in which a Greek name has fewer characters than bytes.
std::size_t CharacterCount(std::string_view text);

// In quotes, if it needs them.
std::string CsvCell(const std::string& text);

}  // namespace malkus::cli
