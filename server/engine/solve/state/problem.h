#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "server/engine/codegen/structure.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/solve/state/grid.h"
#include "server/engine/solve/state/options.h"
#include "server/engine/solve/state/point.h"
#include "server/engine/system/system.h"

namespace malkus::solve {

// The order at which a step's cost, which grows as its square, buys the most at this tolerance.
int TaylorOrderFor(double rtol);

// Counts t, and each element of an array.
std::size_t ColumnCount(const engine::System& system);

// Whether events decide where the rows lie.
inline bool HasRecordingEvents(const engine::System& system) {
  return std::ranges::any_of(system.events, &engine::Event::records);
}

// What stays the same throughout a run, or in a live run throughout a step.
class Problem {
 public:
  struct End {
    double elapsed = 0;
    double t = 0;
  };

  // The system's structure is worked out unless it is given.
  Problem(std::shared_ptr<const engine::System> system, Grid grid, const RunOptions& options,
          std::shared_ptr<const codegen::Structure> structure = nullptr);

  const engine::System& system() const { return *system_; }
  const codegen::Structure& structure() const { return *structure_; }
  const std::shared_ptr<const codegen::Structure>& shared_structure() const { return structure_; }
  const engine::Values& values() const { return values_; }
  engine::Values& values() { return values_; }
  const Grid& grid() const { return grid_; }
  // The grid's, but in a live run that of the step. Its grid reaches further.
  const End& end() const { return end_; }
  bool is_live() const { return is_live_; }
  double rtol() const { return rtol_; }
  // Whether no atol is stated: see codegen/tolerances.h.
  bool relative() const { return relative_; }
  // Of the polynomials that delays read, or 0 if there are none.
  int history_order() const { return history_order_; }
  // The floor of a tolerance, before anything is known of its variable.
  double first_floor() const { return atol_; }
  double Tolerance(double magnitude) const { return atol_ + rtol_ * magnitude; }
  // Of the element of the state at that offset.
  double Tolerance(const Point& point, std::int64_t i) const {
    return point.floors()[i] + rtol_ * std::abs(point.state()[i]);
  }

  // For a live run, between its steps.
  void MakeLive() { is_live_ = true; }
  void set_end(End end) { end_ = end; }
  void Tune(Grid grid);
  void Tune(int parameter, std::span<const double> values);
  // The parameters and settings that those two have ever changed.
  const absl::flat_hash_set<std::int64_t>& tuned() const { return tuned_; }

  // For evaluating nodes that are constant during the run,
  expr::Evaluator::Leaves Constants() const { return values_.Leaves(*system_); }
  // of a compiled program's graph,
  expr::Evaluator::Leaves ProgramLeaves(const Point& point) const;
  // and of the system's.
  expr::Evaluator::Leaves SystemLeaves(const double& t, const Point& point) const;

  // By the plain evaluator, in the state's layout.
  std::vector<double> RatesAsWritten(const Point& point) const;

 private:
  std::span<const double> Parameter(int number) const;

  std::shared_ptr<const engine::System> system_;
  engine::Values values_;
  std::shared_ptr<const codegen::Structure> structure_;
  Grid grid_;
  End end_{grid_.span, grid_.t_end};
  bool is_live_ = false;
  absl::flat_hash_set<std::int64_t> tuned_;
  double rtol_;
  bool relative_;
  double atol_;
  int history_order_ = 0;
};

}  // namespace malkus::solve
