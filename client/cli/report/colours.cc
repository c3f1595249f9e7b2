#include "client/cli/report/colours.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_format.h"

namespace malkus::cli {

const char* PaletteColour(int number) {
  // After Okabe and Ito, whose colours stay apart for colour-blind readers.
  constexpr std::array<const char*, kPaletteSize> kPalette = {"#0072b2", "#d55e00", "#009e73",
                                                              "#cc79a7", "#e69f00", "#56b4e9"};
  return kPalette[static_cast<std::size_t>(number) % kPalette.size()];
}

std::string ScaleColour(double share) {
  // After van der Walt and Smith's viridis, whose lightness rises evenly.
  constexpr std::array<std::array<double, 3>, 6> kStops = {
      {{68, 1, 84}, {65, 68, 135}, {42, 120, 142}, {34, 168, 132}, {122, 209, 81}, {253, 231, 37}}};
  const double place = std::clamp(share, 0.0, 1.0) * (kStops.size() - 1);
  const std::size_t stop = std::min(static_cast<std::size_t>(place), kStops.size() - 2);
  std::string colour = "#";
  for (std::size_t c = 0; c < 3; ++c) {
    absl::StrAppendFormat(&colour, "%02x",
                          std::lround(std::lerp(kStops[stop][c], kStops[stop + 1][c],
                                                place - static_cast<double>(stop))));
  }
  return colour;
}

}  // namespace malkus::cli
