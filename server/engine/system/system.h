#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/engine/expr/graph.h"

namespace malkus::engine {

// Variable i is graph.State(i, size). A replicated child's variable is one array.
struct Variable {
  std::string path;
  int size = expr::kScalar;
  expr::NodeId rate = expr::kNoNode;     // Of the variable's size.
  expr::NodeId initial = expr::kNoNode;  // Of the variable's size, and constant during the run.
};

// Parameter i is graph.Parameter(i, size): numbers that a run may change with no new compilation.
struct Parameter {
  std::string path;
  std::vector<double> values;  // One, for a scalar.
};

struct Assignment {
  int variable = 0;
  expr::NodeId value = expr::kNoNode;
};

// Has either `when` or `every`. If that is an array, each element is an event of its own, which
// sets its element of an array variable, or all of a scalar one, from its element of the value.
struct Event {
  std::string path;  // Such as `balls.events[0]`.
  expr::NodeId when = expr::kNoNode;
  expr::NodeId every = expr::kNoNode;  // The period, constant during the run.
  std::vector<Assignment> set;
  bool stop = false;
  bool records = false;  // It writes a row. If any event does, no other rows are written.
};

// A node and what the modeller calls it.
struct Named {
  std::string name;
  expr::NodeId node = expr::kNoNode;
};

// A model with its hierarchy and wires resolved for one run: d(variable)/dt = rate.
//
// Compiled code is cached by the rates, events and columns. Names, start values and the values
// of parameters are no part of that key, so every number that a run may set is a Parameter or
// appears only in `initial`.
struct System {
  expr::Graph graph;
  std::vector<Variable> variables;
  std::vector<Parameter> parameters;
  std::vector<Event> events;
  // What a row holds after t. An array gives a column for each element: name[0], name[1], ....
  std::vector<Named> columns;
  // The path of each output, parameter and input that has an expression of its own. A failed run
  // is explained in these names.
  std::vector<Named> definitions;
};

// One node of each variable, such as &Variable::rate.
inline std::vector<expr::NodeId> OfEachVariable(const System& system,
                                                expr::NodeId Variable::* node) {
  std::vector<expr::NodeId> nodes;
  for (const Variable& each : system.variables) nodes.push_back(each.*node);
  return nodes;
}

// "x", or "buckets.m[3]".
inline std::string ElementPath(const std::string& path, int size, std::int64_t element) {
  return size == expr::kScalar ? path : path + "[" + std::to_string(element) + "]";
}

}  // namespace malkus::engine
