#pragma once

#include <string>
#include <vector>

#include "client/cli/report/range.h"

namespace malkus::cli {

// Maps values to pixels, and chooses round values to label.
class Axis {
 public:
  struct Tick {
    double pixel;
    std::string label;
  };

  // `range`, widened at each end by the share `margin`, runs from pixel `from` to pixel `to`.
  Axis(Range range, double margin, double from, double to, bool logarithmic);

  // Not finite for a value that the axis cannot show.
  double Pixel(double value) const;
  // The same, given its logarithm if the axis is logarithmic.
  double Place(double scaled) const;
  std::vector<Tick> Ticks(double pixels_apart) const;

 private:
  bool logarithmic_;
  Range range_;  // Of the logarithms, if logarithmic_.
  double from_;
  double to_;
};

}  // namespace malkus::cli
