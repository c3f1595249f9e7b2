#pragma once

#include <vector>

namespace malkus::engine {

// New values for a stretch of a variable's elements, given from outside the model.
struct Jump {
  bool is_held = false;  // It is one of System::held, and not of System::variables.
  int number = 0;
  int first = 0;
  std::vector<double> values;
};

}  // namespace malkus::engine
