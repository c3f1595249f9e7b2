#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>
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
  bool records = false;   // It writes a row. If any event does, no other rows are written.
  bool at_start = false;  // `when` counts as false before the start.

  // The rest is for an event that waits in a queue, from which they fire one at a time.
  bool is_queued = false;
  bool persists = true;        // Else it leaves the queue when its condition ends.
  bool computes_late = false;  // Its values are computed as it fires, and not at the trigger.
  expr::NodeId delay = expr::kNoNode;  // These three are scalars, or of the trigger's size.
  expr::NodeId priority = expr::kNoNode;
  expr::NodeId lot = expr::kNoNode;  // A constant draw, from which ties of priority are decided.
  std::vector<Assignment> scale;     // Factors for `set`, computed as it fires.
};

// Unknown i is the leaf kUnknown of that number. The unknowns make every residual zero at every
// instant, and the two have as many elements in all. The solution followed is the one that
// continues from the start.
struct Unknown {
  std::string path;
  int size = expr::kScalar;
  expr::NodeId guess = expr::kNoNode;  // Of its size, and constant during the run.
  std::string equations;               // Those that determine it, as messages name them.
};

// Ticks at t_start + offset + k period. Both are constant during the run, and have one size. If
// that is an array, each element is a clock of its own.
struct Clock {
  std::string path;
  expr::NodeId period = expr::kNoNode;
  expr::NodeId offset = expr::kNoNode;
};

// The leaf kHeld of that number: an output or a variable of a sampled component. Whenever any clock
// ticks, all take their `next` values at once. Those are computed from the values before, and from
// the leaves kTick, which say which clocks these are.
struct Held {
  std::string path;
  int size = expr::kScalar;
  expr::NodeId initial = expr::kNoNode;  // Of its size, like the next.
  expr::NodeId next = expr::kNoNode;
  int clock = 0;  // At whose ticks it changes.
};

// The leaf kDelayed of that number: `signal` at the time t - lag. Where that is before the start,
// it is `before`, or without one the signal at the start. With no lag it always is. All are of one
// size. A lag and a `before` read only the delays that come earlier in the list.
struct Delay {
  std::string path;  // Of the output, input or variable in whose formula it stands.
  expr::NodeId signal = expr::kNoNode;
  expr::NodeId lag = expr::kNoNode;
  expr::NodeId before = expr::kNoNode;
};

// A predictive controller. Before the held values change at a tick of its clock, the optimiser
// takes the `given` values and rewrites the held value `plan`, from which the moves are read. So
// the `next` values alone do not tell what a tick does. The `given` values of a predictor read only
// the plans of those before it. mpc/optimiser.c says what the sizes and the arrays are.
struct Predictor {
  struct Sizes {
    int states = 0;
    int moves = 0;
    int keeps = 0;
    int horizon = 0;
    int most_iterations = 0;
    int most_steps = 0;
    int is_discrete = 0;
  };
  static constexpr int kFunctionCount = 5;
  // The payload of the leaf kInput that stands for an argument, and the reverse.
  static constexpr std::int64_t Argument(std::int64_t number) { return -1 - number; }

  std::string path;
  int plan = 0;
  Sizes sizes;
  int first_given = 0;              // Among the arguments.
  std::vector<expr::NodeId> given;  // Scalars, computed as `next` values are.
  // The scalar results of each function. They read nothing but arguments and tables.
  std::array<std::vector<expr::NodeId>, kFunctionCount> functions;
};

// A node and what the modeller calls it.
struct Named {
  std::string name;
  expr::NodeId node = expr::kNoNode;
};

// The directions along which a run is differentiated: see tangents.h.
struct Tangents {
  struct Direction {
    std::string name;
    int parameter = -1;  // A scalar. With none, only the tangents' start values move the run.
    std::vector<std::pair<int, double>> followers;  // Other directions that it pulls, and how far.
  };

  std::vector<Direction> directions;
  // If there are any: how many of each are the model's own. Their tangents follow.
  std::size_t variables = 0;
  std::size_t held = 0;
  std::size_t delays = 0;
  std::size_t columns = 0;
  std::vector<std::size_t> owners;  // Of each further column: the one whose tangent it is.

  int count() const { return static_cast<int>(directions.size()); }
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
  std::vector<Unknown> unknowns;
  std::vector<expr::NodeId> residuals;
  std::vector<Clock> clocks;
  std::vector<Held> held;
  std::vector<Delay> delays;
  std::vector<Predictor> predictors;
  // If anything is drawn at random, this parameter stands for the seed, and the next for the number
  // of the run in its sweep.
  int seed_parameter = -1;
  // What a row holds after t. An array gives a column for each element: name[0], name[1], ....
  std::vector<Named> columns;
  // The path of each output, parameter and input that has an expression of its own. A failed run
  // is explained in these names.
  std::vector<Named> definitions;
  Tangents tangents;
};

// These two also serve the compiler's copies of a system, whose members have the same names.
// Whether it has nothing but variables with rates, and events.
bool IsOrdinary(const auto& system) {
  return system.residuals.empty() && system.held.empty() && system.delays.empty();
}

// Where it keeps its formulas, but for rates, columns and start values. Some places hold kNoNode.
std::vector<expr::NodeId*> OtherFormulasOf(auto& system) {
  std::vector<expr::NodeId*> places;
  for (Event& event : system.events) {
    places.insert(places.end(),
                  {&event.when, &event.every, &event.delay, &event.priority, &event.lot});
    for (Assignment& each : event.set) places.push_back(&each.value);
    for (Assignment& each : event.scale) places.push_back(&each.value);
  }
  for (expr::NodeId& residual : system.residuals) places.push_back(&residual);
  for (Held& each : system.held) places.push_back(&each.next);
  for (Delay& each : system.delays)
    places.insert(places.end(), {&each.signal, &each.lag, &each.before});
  for (Predictor& each : system.predictors) {
    for (expr::NodeId& given : each.given) places.push_back(&given);
  }
  return places;
}

// The first event that may wait, or null. What waits is state that no variable holds.
const Event* FirstDelayedEvent(const System& system);

// What a leaf that varies, or a parameter, is called. Empty for any other node.
std::string NameOfLeaf(const System& system, const expr::Node& leaf);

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
