#pragma once

#include <string>
#include <string_view>

namespace malkus::language {

// How to get from a value in one unit to the same in the other, as in "multiply by 0.001", or why
// there is no way. Empty if the two are the same, or if either is not a known unit.
std::string UnitConversion(std::string_view from, std::string_view to);

bool IsKnownUnit(std::string_view unit);

}  // namespace malkus::language
