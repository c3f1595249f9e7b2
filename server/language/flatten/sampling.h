#pragma once

#include <string>
#include <vector>

#include "server/language/flatten/equations.h"

namespace malkus::language {

// Of the held value that a sampled variable takes at its next tick.
inline std::string PathOfUpdate(const std::string& variable) { return "the update of " + variable; }

// Collects what sampled components hold, and works out what a tick makes of it. A clock goes by the
// number of the instance that has it.
class Sampling {
 public:
  explicit Sampling(engine::System& system) : system_(system), graph_(system.graph) {}

  void SetClock(int clock, engine::Clock times);
  // Returns the leaf. It is 0 until the first tick.
  expr::NodeId AddHeld(std::string path, int size);
  // At each tick the leaf takes that value, in which held values are those after the tick.
  void Sample(expr::NodeId leaf, int clock, expr::NodeId value, const Place& place);
  // The leaf is a variable, which takes that value a tick later.
  void Update(expr::NodeId leaf, int clock, expr::NodeId value, const Place& place);
  // Held: the number of the clock's last tick, from 0.
  expr::NodeId TickCount(int clock, const std::string& path, int size);

  // The predictor's given values are read at the ticks of that clock. Returns the leaf of its plan.
  expr::NodeId AddPredictor(engine::Predictor predictor, int clock, int size, const Place& place);

  // Once all other equations are solved. Values pass from one component to the next within a tick,
  // so the values after it are themselves the unknowns of equations. False after a fault.
  bool Finish(Equations& equations, Equations::Host& host);

 private:
  struct Rule {
    int clock = 0;
    expr::NodeId value = expr::kNoNode;
    Place place;
    int variable = -1;  // The held value that takes this one's place a tick later.
    bool reads_old = false;
  };

  void CopyUnknowns(Equations& equations, expr::NodeMap& after);
  bool OrderPredictors(const Equations& equations, Equations::Host& host);

  engine::System& system_;
  expr::Graph& graph_;
  std::vector<Rule> rules_;  // For each held value.
  absl::flat_hash_map<int, int> clock_numbers_;
  absl::flat_hash_map<std::pair<expr::NodeId, expr::NodeId>, int> numbers_of_times_;
  absl::flat_hash_map<int, expr::NodeId> tick_counts_;
};

}  // namespace malkus::language
