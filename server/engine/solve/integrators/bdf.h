#pragma once

#include <memory>

#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

// SUNDIALS' CVODE, with its BDF method and Newton's iteration, on a workspace's compiled rates and
// Jacobian. It counts time from its last start, so a late start costs no resolution.
class Bdf {
 public:
  Bdf(Workspace& workspace, const Problem& problem);
  ~Bdf();

  // From the workspace's point, where the solution has a time scale of at most `scale`.
  void Start(double scale);
  // The same, but with the order and step that it had reached, if the point has a history at that
  // step: see history.h.
  void Resume();
  // Takes one step, of at most `longest`, that does not pass `stop`. The point is left as it was.
  // False if no step could be made.
  bool Step(double stop, double longest);

  // The end of the last step.
  double time() const;
  // Of the last step.
  int order() const;
  // Writes the state at time() in the state's layout.
  void State(double* out) const;
  // The last step's polynomial, expanded at a time within it. The coefficients of order k, from 1
  // to order(), go to rows + k * stride.
  void Coefficients(double at, double* rows, std::int64_t stride);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace malkus::solve
