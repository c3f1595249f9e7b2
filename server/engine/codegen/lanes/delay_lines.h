#pragma once

#include <cstdint>
#include <vector>

#include "server/engine/codegen/lanes/context.h"

namespace malkus::codegen::lanes {

// The delays of signals that change only at ticks, by constant lags, and the values of `start()`.
// Each element has a short queue of the changes that are on their way.
class DelayLines {
 public:
  explicit DelayLines(Context& context);

  // The places in the point that this writes.
  const std::vector<std::int64_t>& places() const { return places_; }
  // Takes the signals' present values for those before the start.
  void Open();
  // Sends the signals that have changed on their way, or all at the start.
  void Send(bool at_start);
  // The time of the next arrival, or kNever.
  Expr NextArrival() const;
  // Delivers what is due by that time.
  void Arrive(Expr by);

 private:
  struct Change {
    Variable time;
    Variable value;
  };
  struct Line {
    std::size_t delay;
    int element;
    Variable value;
    Variable is_early;
    Variable sent;              // The last.
    std::vector<Change> queue;  // None for `start()`. The time of an empty place is kNever.
  };

  Expr ElementOf(NodeId node, const Line& line) const;

  Context& c_;
  std::vector<Line> lines_;
  std::vector<std::int64_t> places_;
};

}  // namespace malkus::codegen::lanes
