#pragma once

#include <vector>

#include "server/analysis/calibrate/search/problem.h"

// A run fails where a column is undefined. But a ratio may be 0/0 at the start, or under a
// condition in which nobody measures it. So a computed column is 0 until its gate opens.
namespace malkus::calibrate {

// Returns for each column the parameter that holds the time at which its gate opens, or -1.
std::vector<int> AddGates(engine::System& system);

// For each column: a time just before the first of those rows that reads it.
std::vector<double> OpeningTimes(const Problem& problem, const Record& record, int end_row,
                                 int columns);

}  // namespace malkus::calibrate
