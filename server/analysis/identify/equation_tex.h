#pragma once

#include <string>
#include <string_view>

#include "malkus/v1/identification.pb.h"

namespace malkus::identify {

// Both sides, for people to read: each coefficient has four digits.
std::string EquationTex(const v1::FittedEquation& equation, std::string_view time);

}  // namespace malkus::identify
