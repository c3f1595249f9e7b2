#pragma once

#include <chrono>
#include <limits>
#include <optional>

namespace malkus::service {

// The clock of a paced run: t = from + pace * (seconds since the run passed `from`). It is never
// set back, so a run that was held up catches up, and errors of the timer do not add up.
class Pacer {
 public:
  using Clock = std::chrono::steady_clock;

  // A pace of 0 holds nothing back.
  Pacer(double pace, double from) : pace_(pace), from_(from) {}

  bool paced() const { return pace_ > 0; }

  // Rows up to this time are due. `t_solver` is the time that the solver has reached.
  double Due(double t_solver, Clock::time_point now) {
    if (!paced()) return std::numeric_limits<double>::infinity();
    if (!start_ && t_solver > from_) start_ = now;
    return from_ + pace_ * Seconds(now - start_.value_or(now)).count();
  }

  // From the moment at which Due() gave `due`, until the row at t is.
  std::chrono::duration<double> Delay(double due, double t) const {
    return Seconds((t - due) / pace_);
  }

 private:
  using Seconds = std::chrono::duration<double>;

  const double pace_;
  const double from_;
  std::optional<Clock::time_point> start_;
};

}  // namespace malkus::service
