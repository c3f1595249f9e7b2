#include "tests/engine/solve/simulate.h"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "server/engine/solve/run/driver.h"

namespace malkus::solve {

double Trajectory::ErrorAgainst(int column, const std::function<double(double)>& exact) const {
  double error = t().empty() ? INFINITY : 0;
  for (std::size_t i = 0; i < t().size(); ++i) {
    const double difference = std::abs(columns[column][i] - exact(t()[i]));
    if (!(difference <= error)) error = std::isnan(difference) ? INFINITY : difference;
  }
  return error;
}

static codegen::Cache& TheCache() {
  static codegen::Cache& cache = *new codegen::Cache;
  return cache;
}

static Trajectory RunToEnd(const absl::StatusOr<std::unique_ptr<Run>>& created, bool saves) {
  if (!created.ok()) throw std::invalid_argument(std::string(created.status().message()));
  Run& run = **created;
  Trajectory result;
  result.columns.resize(run.column_count());
  const auto take = [&](const Rows& rows) {
    for (std::size_t c = 0; c < rows.columns(); ++c) {
      std::ranges::copy(rows.column(c), std::back_inserter(result.columns[c]));
    }
    return true;
  };
  if (!Drive(run, {}, take)) result.failure = run.failure();
  result.statistics = run.statistics();
  if (!result.failure && saves) result.checkpoint = run.Save();
  return result;
}

Trajectory Simulate(std::shared_ptr<const engine::System> system, const RunOptions& options) {
  return RunToEnd(Run::Create(std::move(system), options, TheCache()), /*saves=*/true);
}

Trajectory SimulateLumped(std::shared_ptr<const engine::System> system, const RunOptions& options) {
  std::shared_ptr<const engine::System> lumped = LumpedFor(*system, options);
  if (lumped == nullptr) throw std::invalid_argument("the system has no lumped form");
  return RunToEnd(Run::CreateLumped(std::move(system), std::move(lumped), options, TheCache()),
                  /*saves=*/false);
}

std::vector<std::vector<double>> InChunksOf(std::size_t count,
                                            std::shared_ptr<const engine::System> system,
                                            const RunOptions& options) {
  const auto run = *Run::Create(std::move(system), options, TheCache());
  std::vector<std::vector<double>> columns(run->column_count());
  for (auto progress = Run::Progress::kPaused; progress != Run::Progress::kFinished;) {
    if (progress == Run::Progress::kFailed) throw std::runtime_error(run->failure().cause);
    if (progress == Run::Progress::kNeedsCompilation) run->Compile();
    Rows rows(columns.size(), count);
    progress = run->Advance(rows);
    for (std::size_t c = 0; c < columns.size(); ++c) {
      std::ranges::copy(rows.column(c), std::back_inserter(columns[c]));
    }
  }
  return columns;
}

RunOptions EverySolver::Options(double t_end, double dt) {
  return {.t_end = t_end,
          .dt = dt,
          .rtol = 1e-10,
          .atol = GetParam().atol,
          .solver = GetParam().solver};
}

Trajectory EverySolver::Solve(std::string_view yaml, double t_end, double dt,
                              const testing::Changes& changes) {
  Trajectory result = Simulate(testing::SystemFromYaml(yaml, changes), Options(t_end, dt));
  if (result.failure) {
    throw std::runtime_error("at t = " + std::to_string(result.failure->t) + ": " +
                             result.failure->cause + "\n" + std::string(yaml));
  }
  return result;
}

Trajectory EverySolver::Fail(std::string_view yaml, double t_end, double dt) {
  Trajectory result = Simulate(testing::SystemFromYaml(yaml), Options(t_end, dt));
  if (!result.failure) throw std::runtime_error("the run did not fail: " + std::string(yaml));
  for (const std::vector<double>& column : result.columns) {
    for (const double value : column) EXPECT_TRUE(std::isfinite(value));
  }
  return result;
}

std::string SolverName(const ::testing::TestParamInfo<Method>& info) {
  return std::string(info.param.solver == Solver::kCvode ? "Cvode" : "Auto") +
         (info.param.atol ? "" : "Relative");
}

}  // namespace malkus::solve
