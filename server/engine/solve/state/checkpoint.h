#pragma once

#include <vector>

namespace malkus::solve {

// Where a finished run stood. Periodic events keep their beat, since it follows from the times.
struct Checkpoint {
  double t_start = 0;
  double elapsed = 0;
  std::vector<double> state;     // Variable by variable.
  std::vector<double> peaks;     // One for each element of the state: see Point::peaks().
  std::vector<double> switches;  // Three numbers for each guard: its mode, slack and value.
  // Whether what fires at once, as `t > 0` does, has fired. A run of no length does not get so far.
  bool begun = false;
  std::vector<double> held;  // One after the other, like the next.
  std::vector<double>
      unknowns;  // If they are not as many as the system has, the first guesses serve.
  std::vector<std::vector<double>>
      histories;              // For each element of each delay: see History::Save().
  std::vector<double> queue;  // See EventQueue::Save().
};

}  // namespace malkus::solve
