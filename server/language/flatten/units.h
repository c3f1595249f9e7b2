#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace malkus::language {

// How to get from a value in one unit to the same in the other, as in "multiply by 0.001", or why
// there is no way. Empty if the two are the same, or if either is not a known unit.
std::string UnitConversion(std::string_view from, std::string_view to);

bool IsKnownUnit(std::string_view unit);

// A value x in a unit is factor*x + offset in a product of powers of SI's base units and `rad`.
struct BaseUnits {
  std::map<std::string, int> powers;  // By symbol.
  double factor = 1;
  double offset = 0;
};

// Nothing for a unit that is not known, or that is logarithmic or a date.
std::optional<BaseUnits> BaseUnitsOf(std::string_view unit);

}  // namespace malkus::language
