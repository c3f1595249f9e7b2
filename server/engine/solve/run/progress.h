#pragma once

#include <cstdint>
#include <vector>

#include "server/engine/solve/state/point.h"
#include "server/engine/solve/state/problem.h"

namespace malkus::solve {

// Tells a run that is getting nowhere from one that is merely long. The cause may be chatter,
// events that pile up, or steps that dwindle.
//
// A *round* is a step, an instant or the firing of events. It is *idle* if what it does is lost in
// the solver's own error: it moves the time by no more than rounding, or the state or a guard by no
// more than a few tolerances. A sound run has idle rounds too, but they pass. So a run is stuck if,
// for several windows of rounds in a row, its pace promises more idle rounds than anyone would wait
// for.
class Watchdog {
 public:
  Watchdog(const Problem& problem, const Point& point);

  // To be called once for each round, with Switches::small_returns().
  bool IsStuck(std::int64_t small_returns) { return --rounds_left_ == 0 && Review(small_returns); }
  // Whether those were what made the rounds idle.
  bool blames_chatter() const { return blames_chatter_; }
  // A live run has finished a step, and so was not stuck.
  void Forgive() { hopeless_windows_ = 0; }

 private:
  bool Review(std::int64_t small_returns);
  bool HasStateMoved();

  const Problem& problem_;
  const Point& point_;
  std::int64_t window_;
  std::int64_t rounds_left_;
  double time_ = 0;                 // At the last review,
  std::int64_t small_returns_ = 0;  // as is this.
  std::vector<double> state_;       // At the last review that found it changed.
  double windows_ = 0;
  int hopeless_windows_ = 0;  // In a row.
  bool blames_chatter_ = false;
};

}  // namespace malkus::solve
