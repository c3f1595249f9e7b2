#pragma once

#include <vector>

#include "server/analysis/calibrate/search/fit.h"

namespace malkus::calibrate {

// What a search moves in place of the quantities. Each coordinate is 0 at the fit's values, and 1
// is a large change, whatever the units.
class Coordinates {
 public:
  // With `keeps_signs`, a parameter that is not zero moves by factors. That suits a guess which is
  // some times too large or too small.
  Coordinates(const Simulator& simulator, const Fit& fit, bool keeps_signs);

  // It lies within the bounds, and is one of them exactly where the coordinate reaches that.
  double Value(Index j, double coordinate) const;
  // Infinite for a value of the wrong sign.
  double Of(Index j, double value) const;
  // Of the value by the coordinate.
  double Slope(Index j, double value) const { return axes_[j].is_factor ? value : axes_[j].unit; }

 private:
  struct Axis {
    const Quantity* quantity;
    double origin;
    double unit;
    bool is_factor;
  };

  std::vector<Axis> axes_;
};

}  // namespace malkus::calibrate
