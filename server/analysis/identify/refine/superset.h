#pragma once

#include <cstddef>
#include <vector>

#include "server/analysis/calibrate/search/problem.h"
#include "server/analysis/identify/grow/theory.h"

namespace malkus::identify {

// A calibration of a theory's equations and some further terms, whose coefficients start at 0. One
// compilation thus serves for every choice among them.
struct Superset {
  struct Slot {
    int state = 0;
    Formula term;
    // Among the quantities: its coefficient, which its inner constants follow.
    int quantity = 0;
  };
  struct Start {
    int state = 0;
    std::size_t row = 0;
    int quantity = 0;
  };

  calibrate::Problem problem;  // A channel for each measured state that moves.
  std::vector<int> channels;   // Those states.
  std::vector<Slot> slots;
  std::vector<int> times;  // For each unmeasured variable but a rate: the quantity of its time.
  std::vector<Start> starts;
  std::vector<Piece> stretches;  // The rows of each experiment.
};

// It has no experiments if the theory is too large to calibrate.
Superset MakeSuperset(const Theory& theory, std::size_t most_rows);

}  // namespace malkus::identify
