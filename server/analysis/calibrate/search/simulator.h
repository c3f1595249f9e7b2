#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "server/analysis/calibrate/search/conditions.h"
#include "server/analysis/calibrate/search/problem.h"
#include "server/analysis/calibrate/search/segment.h"
#include "server/base/executor.h"
#include "server/engine/codegen/kernels/cache.h"
#include "server/engine/codegen/structure.h"

namespace malkus::calibrate {

// Runs the experiments with exact derivatives. Thread-safe.
class Simulator {
 public:
  // What the measurements of a channel are like.
  struct Channel {
    Index count = 0;
    double size = 0;    // Their root mean square,
    double spread = 0;  // and their deviation from their mean. Neither is 0.
  };

  // All three must outlive this.
  Simulator(const Problem& problem, codegen::Cache& cache, const base::Executor& executor);

  const Problem& problem() const { return problem_; }
  const base::Executor& executor() const { return executor_; }
  std::span<const Channel> channels() const { return channels_; }
  codegen::Cache& cache() const { return cache_; }
  const Conditions& conditions() const { return conditions_; }
  // The length of a node, or 0 if the experiment can have none.
  int NodeSize(int experiment) const { return models_[experiment].node_size; }

  // Fills in the segment for those values of the quantities. If the run fails, the segment ends
  // where it did. `record` replaces the experiment's own.
  std::optional<solve::Failure> Run(int experiment, const VectorXd& values, Segment& segment,
                                    const Record* record = nullptr);
  // From now on the slopes by that quantity are differences over this step to each side. That is
  // for one which moves the model only in small jumps, as through a quantizer or a clock.
  void UseDifferences(int quantity, double step) { steps_[quantity] = step; }
  // From now on a run fails if it takes far more steps than any has so far.
  void LimitSteps();
  // Every run fails once all together have taken so many steps.
  void Ration(std::int64_t steps) { ration_ = steps; }

  solve::Statistics statistics() const;
  // Of the rows of all experiments, to the nearest whole.
  std::int64_t evaluations() const;

 private:
  struct Code {
    std::shared_ptr<const engine::System> system;
    std::shared_ptr<const codegen::Structure> structure;
  };
  struct Model {
    int node_size = 0;
    Code whole;  // For a segment with no node at either end, whose state nobody reads.
    Code from_start;
    Code from_node;  // Made when first needed.
  };

  Code CodeOf(int experiment, bool from_node, bool to_node);
  std::optional<solve::Failure> RunOnce(int experiment, const VectorXd& values, Segment& segment,
                                        const Record* record);

  const Problem& problem_;
  codegen::Cache& cache_;
  const base::Executor& executor_;
  Conditions conditions_;
  std::vector<Channel> channels_;
  std::vector<Model> models_;
  std::vector<double> steps_;  // For each quantity, or 0.
  mutable std::mutex mutex_;
  solve::Statistics statistics_;
  std::int64_t rows_read_ = 0;  // Of the conditions' runs.
  std::int64_t most_steps_ = std::numeric_limits<std::int64_t>::max();
  std::int64_t ration_ = std::numeric_limits<std::int64_t>::max();
};

}  // namespace malkus::calibrate
