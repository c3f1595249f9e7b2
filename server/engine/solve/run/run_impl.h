#pragma once

#include "server/engine/solve/run/run.h"
#include "server/engine/solve/state/checkpoint.h"

namespace malkus::solve {

// Does the work of a Run, whose functions of the same names say what these do. It is a Stepper, or
// blocks of copies that have one each.
class RunImpl {
 public:
  virtual ~RunImpl() = default;

  virtual Run::Progress Advance(Rows& rows, Clock::time_point deadline) = 0;
  virtual void Compile() = 0;

  // The time reached, since the start.
  virtual double elapsed() const = 0;
  virtual const Failure& failure() const = 0;
  // Without the seconds.
  virtual Statistics statistics() const = 0;
  virtual Checkpoint Save() = 0;
};

}  // namespace malkus::solve
