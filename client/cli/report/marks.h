#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "client/cli/report/axis.h"
#include "client/cli/report/point_grid.h"

// Marks for a Plot that are no lines. Their points are in scaled coordinates: logarithms, on an
// axis that is logarithmic. The SVG is bounded by the plot's pixels, not by the number of points.
namespace malkus::cli {

struct Dot {
  bool present = false;

  bool empty() const { return !present; }
  void Merge(Dot other) { present |= other.present; }
};
using Dots = PointGrid<Dot>;
Dots NewDots();

// Dots that are the smaller the more there are.
std::string DrawDots(const Dots& dots, int colour, const Axis& x, const Axis& y);

// A shade between two lines, which is broken where a point is not finite.
std::string DrawBand(std::span<const double> at, std::span<const double> low,
                     std::span<const double> high, int colour, const Axis& x, const Axis& y);

// The mean of the values at a place, which may also have been tried without giving any.
struct Height {
  double mean = 0;
  std::uint32_t count = 0;
  bool tried = false;

  bool empty() const { return !tried; }
  void Merge(const Height& other);
};
using Surface = PointGrid<Height>;
Surface NewSurface();

Range RangeOfHeights(const Surface& surface);
// The ends of the tiles that DrawHeatMap() lays along one axis.
Range RangeOfTiles(const Surface& surface, bool of_y);

// Colours each point by its height, or grey if it has none. A tile reaches halfway to the next
// points. Without `tiles` the points are discs.
std::string DrawHeatMap(const Surface& surface, bool tiles, const Axis& x, const Axis& y);

}  // namespace malkus::cli
