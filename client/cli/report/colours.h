#pragma once

#include <string>

namespace malkus::cli {

// For things that are told apart.
inline constexpr int kPaletteSize = 6;
const char* PaletteColour(int number);

// For a quantity: from dark at 0 to light at 1.
std::string ScaleColour(double share);
inline constexpr char kNoValueColour[] = "#c4c9d2";

}  // namespace malkus::cli
