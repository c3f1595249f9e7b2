#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/solve/state/options.h"
#include "tests/support/models.h"

namespace malkus::solve {

struct Trajectory {
  std::vector<std::vector<double>> columns;  // t first.
  std::optional<Failure> failure;
  Statistics statistics;
  Checkpoint checkpoint;

  const std::vector<double>& t() const { return columns[0]; }
  double Last(int column) const { return columns[column].back(); }
  // The largest difference between a column and a function of time.
  double ErrorAgainst(int column, const std::function<double(double)>& exact) const;
};

// Throws if the model or the options are refused.
Trajectory Simulate(std::shared_ptr<const engine::System> system, const RunOptions& options);

// With the lumped form, which the system must have. There is then no checkpoint.
Trajectory SimulateLumped(std::shared_ptr<const engine::System> system, const RunOptions& options);

// The columns of a run whose rows are taken that many at a time.
std::vector<std::vector<double>> InChunksOf(std::size_t count,
                                            std::shared_ptr<const engine::System> system,
                                            const RunOptions& options);

struct Method {
  Solver solver;
  std::optional<double> atol;
};

// A suite that runs over every integrator at rtol 1e-10, with atol 1e-12 and with none. Errors add
// up over the steps, so results are held to kAccuracy, a thousand tolerances.
class EverySolver : public ::testing::TestWithParam<Method> {
 protected:
  static constexpr double kAccuracy = 1e-7;

  static RunOptions Options(double t_end, double dt);
  // Fails the test if the run fails.
  static Trajectory Solve(std::string_view yaml, double t_end, double dt,
                          const testing::Changes& changes = {});
  // Fails the test unless the run fails.
  static Trajectory Fail(std::string_view yaml, double t_end, double dt = 0.25);
};

std::string SolverName(const ::testing::TestParamInfo<Method>& info);

#define FOR_EVERY_SOLVER(Suite)                                                      \
  INSTANTIATE_TEST_SUITE_P(                                                          \
      , Suite,                                                                       \
      ::testing::Values(Method{Solver::kAuto, 1e-12}, Method{Solver::kCvode, 1e-12}, \
                        Method{Solver::kAuto}, Method{Solver::kCvode}),              \
      SolverName)

}  // namespace malkus::solve
