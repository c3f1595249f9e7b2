#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Numbers and users' text, as the terminal, tables and pages show them.
namespace malkus::cli {

// More than WriteNumber() ever writes.
inline constexpr std::size_t kNumberRoom = 32;

// The shortest text that reads back as exactly `value`. Returns its end.
char* WriteNumber(double value, char* out);
std::string NumberText(double value);
std::string SixDigits(double value);
// To four significant digits. Zeros at the end show that it was rounded: 1.000, but exactly 1.
std::string CoefficientText(double value);
// With a true minus sign and a short exponent.
std::string TypesetNumber(const std::string& number);
// The same, to that many significant digits.
std::string ShortNumber(double value, int digits = 4);

// Of UTF-8, in which a Greek name has fewer characters than bytes.
std::size_t CharacterCount(std::string_view text);

// A table for the terminal. `alignment` has an `l` or an `r` for each column, and one that it
// leaves out is set to the right.
using Cells = std::vector<std::vector<std::string>>;
std::string AlignedText(const Cells& rows, std::string_view alignment, const char* indent = "");

// Replaces control characters other than tab and newline, with which a model's or a file's text
// could command the terminal.
std::string Printable(std::string_view text);
// Safe between tags and inside a quoted attribute, in HTML and in SVG.
std::string EscapeHtml(std::string_view text);
// In quotes, if it needs them.
std::string CsvCell(const std::string& text);

// The word for a value of one of the API's enums: "other_law" for CAUSE_OTHER_LAW and "CAUSE_".
std::string EnumWord(const std::string& name, std::string_view prefix);

}  // namespace malkus::cli
