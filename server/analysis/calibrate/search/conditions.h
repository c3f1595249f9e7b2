#pragma once

#include <Eigen/Core>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "server/analysis/calibrate/search/problem.h"
#include "server/base/executor.h"
#include "server/engine/codegen/kernels/cache.h"
#include "server/engine/codegen/structure.h"

namespace malkus::calibrate {

// The rows of one run of a condition.
struct Trace {
  std::vector<double> times;     // That were asked for.
  std::vector<double> values;    // Of the directions.
  std::vector<double> openings;  // Of the columns' gates.
  // Of each direction. The slope by a quantity is the sum along all of its own.
  std::span<const int> quantities;
  int columns = 0;
  // Each has the columns, and then their tangents. If the run has failed, the last are missing.
  std::vector<std::vector<double>> rows;
  std::optional<solve::Failure> failure;
  std::optional<double> ended;  // As for a Segment.
  std::vector<double> end;      // The state with its tangents, if it is a steady one.
};

// Runs a problem's conditions with exact derivatives. Thread-safe.
class Conditions {
 public:
  // All three must outlive this.
  Conditions(const Problem& problem, codegen::Cache& cache, const base::Executor& executor);

  // Up to that row of the record, whose last time may be infinite, for the steady state. A thread
  // that asks twice for the same run gets the same trace. So experiments share their
  // pre-equilibration, and a change of a quantity that only readings have needs no run.
  std::shared_ptr<const Trace> Run(int condition, const Eigen::VectorXd& values,
                                   const Record& record, int end_row, std::int64_t most_steps);

  // For each quantity: whether any run depends on it.
  const std::vector<bool>& are_dynamic() const { return are_dynamic_; }
  solve::Statistics statistics() const;

 private:
  struct Code {
    std::shared_ptr<const engine::System> system;
    std::shared_ptr<const codegen::Structure> structure;
    // For each variable, the parameter that holds its start value from the steady state, or -1.
    std::vector<int> starts;
    std::vector<int> gates;  // See AddGates().
  };
  struct Variant {
    Code code;
    std::vector<int> quantities;  // These two are for each direction.
    std::vector<int> parameters;
    std::map<std::thread::id, std::shared_ptr<const Trace>> last;
  };

  static Code WithDirections(const Condition& of, std::span<const int> parameters);
  void StartFrom(const Trace& steady, int condition, const Trace& own,
                 engine::Values& values) const;
  void Integrate(int condition, solve::RunOptions options, std::int64_t most_steps, Trace& trace);

  const Problem& problem_;
  codegen::Cache& cache_;
  const base::Executor& executor_;
  std::vector<Variant> variants_;
  std::vector<bool> are_dynamic_;
  double duration_ = 0;  // Of the longest experiment.
  mutable std::mutex mutex_;
  solve::Statistics statistics_;
};

}  // namespace malkus::calibrate
