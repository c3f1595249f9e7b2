#pragma once

#include <optional>
#include <vector>

#include "server/analysis/identify/grow/theory.h"
#include "server/base/executor.h"
#include "server/engine/codegen/kernels/cache.h"

namespace malkus::identify {

// Runs that miss by this share of a state's variance are of no use, and may lie in a false minimum.
inline constexpr double kPoorFit = 0.2;

// How a theory's runs follow the data.
struct Record {
  // Of each measured state that moves.
  struct Channel {
    double error = 0;        // The mean square, over the state's variance.
    double misfit = 0;       // The part of that which is no noise.
    double independent = 0;  // How many independent errors the residuals are worth.
  };
  std::vector<Channel> channels;
  double numbers = 0;     // That were fitted.
  double complexity = 0;  // Of the terms.
  double richness = 0;    // The part of that beyond linear terms'.
  bool whole = true;      // False if chaos has limited the runs to the opening rows.
  bool broken = false;    // Whether it has broken them into segments.

  // The largest of the channels'.
  double Misfit() const;
  // How much more it costs than another, as a chi2.
  double Excess(const Record& other) const;
};

struct Refinement {
  bool by_level = false;  // Whether rows count less where the noise is larger.
  bool may_shoot = true;  // Whether to try a growing horizon, with multiple shooting.
  bool if_unruly = true;  // Whether to go on if its runs fail or are chaotic, which is dear.
};

// Fits the theory's numbers by simulating it. It adds, drops and exchanges terms while that lowers
// the cost. The runs' derivatives tell which changes to try. Returns nothing, and changes nothing,
// if the theory is not run along the data.
std::optional<Record> Refine(Theory& theory, const Refinement& how, codegen::Cache& cache,
                             base::Executor& executor);

}  // namespace malkus::identify
