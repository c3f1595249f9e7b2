#pragma once

#include <optional>
#include <string_view>

#include "absl/time/time.h"

namespace malkus::tables {

// A date, a time of day, or both, in a form that docs/data-files.md lists. A time of day alone lies
// on 1 January 1970. With no zone, it is UTC.
std::optional<absl::Time> ParseTimestamp(std::string_view cell);

// Whether it has a date such as 01/02/2025, which countries read differently.
bool IsAmbiguousDate(std::string_view cell);

// The date that a number spells: 202501, 20250131, 202501312358 or 20250131235800.
std::optional<absl::Time> DateInDigits(double number);

}  // namespace malkus::tables
