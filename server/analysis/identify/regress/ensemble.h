#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "server/analysis/identify/regress/library.h"
#include "server/analysis/identify/regress/regression.h"
#include "server/base/executor.h"

namespace malkus::identify {

struct TermStatistics {
  int term = 0;
  double inclusion = 0;  // Among the members that were offered the term.
  double low = 0;        // A 95 % interval.
  double high = 0;
};

// Bagging (Fasel, Kutz, Brunton and Brunton, Ensemble-SINDy). Each member draws blocks of
// consecutive rows with replacement and chooses its terms anew; every other member also loses one
// random candidate. A member's draws depend only on the seed and its number.
//
// The interval of a term in the equation is its coefficient +- Student's t times the scatter of
// the equation's own terms refitted to each draw. That of any other term spans the middle 95 % of
// the members' coefficients, zeros included.
//
// Gives, for each state, the equation's terms and those that any member chose.
absl::StatusOr<std::vector<std::vector<TermStatistics>>> RunEnsemble(Regression& fit,
                                                                     const Library& library,
                                                                     int members,
                                                                     std::uint64_t seed,
                                                                     base::Executor& executor);

}  // namespace malkus::identify
