#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/analysis/control/equilibria/subject.h"

namespace malkus::control {

// A model near an equilibrium, part by part, with its unknowns eliminated. The columns of each
// matrix are the variables x, the delayed values w, the held values h and the inputs u.
struct LinearParts {
  Index x = 0, w = 0, h = 0;
  std::vector<std::string> paths;  // For each column,
  Vector values;                   // like these at the equilibrium.

  Matrix rates;
  Matrix signals;  // w is this, `lags` earlier.
  Vector lags;
  Matrix outputs;
  Vector output_values;

  // What happens within the common period of the clocks and periodic events, which is 0 if there
  // are none. If there is a period, the first instant is 0.
  struct Instant {
    double time = 0;
    int jump = -1;  // The matrix that gives x after the events, if any,
    int tick = -1;  // and the one that then gives h.
  };
  double period = 0;
  std::vector<Instant> instants;
  std::vector<Matrix> updates;
  // For each held value. The period is 0 if its clock has been stopped.
  std::vector<double> periods, offsets;
  // The longest period of a clock or an event, and which that is.
  double slowest = 0;
  std::string slowest_path;
};

struct PartsWanted {
  std::vector<PlantInput> inputs;
  // Clocks and events with this period or more stand still.
  double stopped = HUGE_VAL;
  // The parts' period is then this, which must be a multiple of the common one.
  std::optional<double> sample_time = {};
  bool only_outputs = false;  // For a cycle, whose rates do not rest. The period is then 0.
};

// FAILED_PRECONDITION if there are no derivatives at the state.
absl::StatusOr<LinearParts> PartsAt(const Question& question, const Vector& state,
                                    const PartsWanted& wanted);

// How many periods make up the time. INVALID_ARGUMENT unless that is a whole number.
absl::StatusOr<double> PeriodsIn(double sample_time, double period);

}  // namespace malkus::control
