#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "server/engine/solve/integrators/newton_matrix.h"
#include "server/engine/solve/integrators/relative_weights.h"
#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

struct Sundials;

// SUNDIALS' CVODE, with its BDF method and Newton's iteration, on a workspace's compiled rates and
// Jacobian. It counts time from its last start, so a late start costs no resolution.
class Bdf {
 public:
  Bdf(Workspace& workspace, const Problem& problem);
  ~Bdf();

  // At order 1 from the workspace's point, where the solution has a time scale of at most `scale`.
  void Start(double scale);
  // Takes one step, of at most `longest`, that does not pass `stop`. The point is left as it was.
  // False if no step could be made.
  bool Step(double stop, double longest);

  // The end of the last step.
  double time() const { return time_; }
  // Of the last step.
  int order() const;
  // Writes the state at time() in the state's layout.
  void State(double* out) const;
  // The last step's polynomial, expanded at a time within it. The coefficients of order k, from 1
  // to order(), go to rows + k * stride.
  void Coefficients(double at, double* rows, std::int64_t stride);

 private:
  void* cvode() const;
  bool TryStep(double stop, double longest);
  // What CVODE asks for. Its vectors hold the state's elements without padding.
  bool Rates(double time, const double* y, double* rates);
  void Weights(const double* y, double* weights);
  void FormMatrix(double time, const double* y, bool keeps_jacobian, double gamma);

  void MoveTo(double time, const double* y);
  void Pack(const double* padded, double* packed) const;
  void Unpack(const double* packed, double scale, double* padded) const;

  Workspace& workspace_;
  const Problem& problem_;
  Point& point_;
  std::vector<codegen::Block> blocks_;
  std::vector<std::int64_t> offsets_;  // In the state's layout, of each of CVODE's elements.
  std::vector<double> saved_state_;
  NewtonMatrix newton_;
  std::optional<RelativeWeights> relative_;
  std::unique_ptr<Sundials> sundials_;
  double origin_ = 0;  // The point's time at the last start.
  double time_ = 0;
  double last_step_ = 0;
  std::int64_t equal_steps_ = 0;  // In a row.
};

}  // namespace malkus::solve
