#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace malkus::tables {

// The delimiter that stands for any run of spaces and tabs.
inline constexpr char kSpaces = ' ';

// Cuts a record into trimmed cells, without their quotes. False if a quote is left open.
bool SplitCells(std::string_view record, char delimiter, std::vector<std::string_view>& cells);

// Empty, or one of the words that programs write for no value.
bool IsMissing(std::string_view cell);

// The number in a cell whose decimal mark is `mark`, a point or a comma. The other of the two, a
// space or an apostrophe may group the digits by thousands.
std::optional<double> ParseNumber(std::string_view cell, char mark);

// Cuts the unit off a cell such as `2.5 mm` or `40%`, and returns it. Empty if there is none.
std::string_view TakeUnit(std::string_view& cell);

// With either decimal mark, and perhaps a unit.
bool IsNumber(std::string_view cell);

// A number, a date or a time.
bool IsValue(std::string_view cell);

}  // namespace malkus::tables
