#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/expr/syntax/build.h"

// A live run may set any input or parameter at any time. So flattening for one gives each of them a
// *knob*: a parameter of the system that all its readers read.
namespace malkus::language {

// The values of knobs, by their paths. NaN leaves an element as the model has it.
using Settings = std::map<std::string, std::vector<double>>;

struct KnobOptions {
  // A number that all copies share gets an element for each.
  bool per_copy = false;
  Settings settings;
  // What the model gives a formula gets no knob.
  bool keeps_formulas = false;
};

struct Knob {
  std::string path;
  expr::Shape shape;
  int parameter = 0;
  // If the model gives a formula: a parameter that is 1 where the knob replaces that, and else 0.
  int flags = -1;
  // start(x) of a constant x is a knob too, which only follows x until the time moves.
  expr::NodeId start_of = expr::kNoNode;
};

// What flattening has found a constant to be, and has built the system on.
struct Assumption {
  expr::NodeId node = expr::kNoNode;
  std::vector<double> values;
  // If set, it matters only whether any element passes.
  bool (*test)(double) = nullptr;
};

struct Knobs {
  std::vector<Knob> list;  // Each after those that it reads.
  absl::flat_hash_map<int, int> of_slot;
  std::vector<Assumption> assumptions;
  bool any_shared = false;  // Whether `per_copy` would make a difference.
};

}  // namespace malkus::language
