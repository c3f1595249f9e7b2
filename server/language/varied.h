#pragma once

#include <string>

namespace malkus::language {

// A number that differs between the runs of one flattened model. It is given as by one more entry
// of Overrides.set or Overrides.init.
struct VariedPath {
  std::string path;
  bool init = false;
  double value = 0;             // To flatten with.
  std::string origin = "vary";  // What an error says that the path came from.
  bool in_sweep = true;         // Else errors spell a start value as PATH.init.
};

// Where a system holds a varied number. All that is computed from it reads it there.
struct VariedParameter {
  int parameter = 0;  // A scalar in System::parameters.
  // Flattening used the value, as a count of copies or an index. Another needs another system.
  bool shapes_system = false;
  bool replaces_formula = false;  // The model may have computed the number from others.
};

}  // namespace malkus::language
