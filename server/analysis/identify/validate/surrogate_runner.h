#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/analysis/identify/regress/library.h"
#include "server/base/executor.h"
#include "server/engine/codegen/kernels/cache.h"
#include "server/engine/solve/state/options.h"
#include "server/engine/system/system.h"

namespace malkus::identify {

// Simulates fitted equations along one trajectory, driven by its recorded inputs. Coefficients and
// start values are parameters, so all runs share one compilation.
class SurrogateRunner {
 public:
  using Coefficients = std::vector<std::vector<double>>;
  // Takes the number of a row and the states there. Returns false to end the run.
  using Visitor = std::function<bool(std::size_t row, std::span<const double> states)>;

  // The terms are those that `fitted` uses. `pieces` are the trajectory's usable rows.
  SurrogateRunner(const Samples& samples, const Library& library, const Coefficients& fitted,
                  std::span<const Piece> pieces, codegen::Cache& cache, base::Executor& executor);

  // Whether the rates depend on nothing that changes but the states.
  bool autonomous() const { return autonomous_; }

  // Runs from `states` at the first of those rows, and visits each. Then it goes on for `more`
  // rows, at their mean spacing. Gives the failure, if there is one.
  std::optional<solve::Failure> Run(const Coefficients& coefficients, std::vector<double> states,
                                    Piece rows, std::size_t more, const Visitor& visit);

  // Of the last run, without compilation.
  double solve_seconds() const { return solve_seconds_; }

 private:
  const Samples& samples_;
  codegen::Cache& cache_;
  base::Executor& executor_;
  std::shared_ptr<const engine::System> system_;  // Its parameters: the start values, then these.
  std::vector<std::pair<int, int>> terms_;        // A state and a term.
  std::vector<double> low_, high_;                // Beyond these a state has run away.
  double atol_ = 1;
  bool autonomous_ = true;
  double solve_seconds_ = 0;
};

}  // namespace malkus::identify
