#pragma once

#include <optional>
#include <vector>

#include "server/engine/solve/state/fault.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

// The ticks of a run's clocks. As with rows, decimal times are worked out in whole numbers of their
// last place, so clocks of 0.1 and 0.3 never drift apart.
class Clocks {
 public:
  // The ticks before the point's time are done, and if the run `continues`, so are those at it.
  Clocks(const Problem& problem, const Point& point, bool continues);

  // Since the start.
  double next() const { return next_; }
  bool IsDue() const { return next_ <= point_.elapsed() + SameInstant(point_.elapsed()); }

  // A tick takes these three in turn. The first tells the point which clocks are due.
  void Mark();
  std::optional<Fault> Update(Workspace& workspace);
  void Pass();

 private:
  // Tick k comes (offset + k spacing)/scale after the start.
  struct Beat {
    double* flag = nullptr;
    double spacing = 0;
    double offset = 0;
    double scale = 1;
    std::optional<double> start;  // t_start times the scale, if that is whole.
    double count = 0;
    double time = 0;

    void MoveTo(double k) { time = (offset + (count = k) * spacing) / scale; }
  };

  const Point& point_;
  double t_start_;
  std::vector<Beat> beats_;
  double next_ = kInfinity;
};

}  // namespace malkus::solve
