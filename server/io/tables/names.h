#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "server/io/tables/table.h"

namespace malkus::tables {

// Text as a name for expressions: `buckets.m[0]` gives `buckets_m_0`. Empty if nothing is left.
std::string ValidName(std::string_view text);

// Sets each column's name and unit from its heading. A column with no heading is called `t` if it
// is the first, else x1, x2, .... A heading that repeats is a fault of its columns, at `place`.
void NameColumns(std::span<Column> columns, const std::string& place);

// The heading that R gives to row names, for which it writes none.
inline constexpr std::string_view kRowNames = "row.names";

// The column for the input at that path: `wheel.torque` may be headed `torque`. -1 if none is.
int ColumnOfInput(std::span<const Column> columns, std::string_view path);

// Whether the text is the column's heading, or gives its name.
bool IsCalled(const Column& column, std::string_view text);

// Whether a column's name, in any case, is one of the words, which are parted by spaces.
bool IsNamedOneOf(const Column& column, std::string_view words);

// How surely a heading means time: 0 for not at all, and more for surer.
int TimeLikeness(std::string_view heading);

// Whether one is named like time, or holds dates or times.
bool HasColumnOfTime(std::span<const Column> columns);

// Whether a cell of the row under a header looks like a unit.
bool IsUnit(std::string_view cell);

// Such as `s`, `Seconds` or `days`.
bool IsUnitOfTime(std::string_view cell);

}  // namespace malkus::tables
