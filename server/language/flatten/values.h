#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "server/engine/expr/syntax/build.h"
#include "server/engine/system/system.h"
#include "server/language/flatten/network.h"
#include "server/language/varied.h"

namespace malkus::language {

// Builds formulas into a system's graph, from the values that the slots have so far. Where a
// method returns nothing, a fault has been noted, or an input lacks a value.
class Values {
 public:
  // Noted and not yet reported, since flattening may start again with other sizes.
  struct Fault {
    Place place;
    std::string path;
    std::string message;
  };

  // Whose formula it is: a slot's, or else the named part of the instance `scope`.
  struct Site {
    int scope = 0;
    int slot = kNone;
    std::string_view part;
  };

  Values(const Network& network, engine::System& system, Diagnostics& diagnostics);

  std::optional<expr::Value> Build(const Formula& formula, const Site& site);

  // A slot's value as the instance `scope` sees it: from outside the copies, an array of them.
  std::optional<expr::Value> Read(int slot, int scope, const Place& place, const Site& site);

  // The elements of a node that does not vary. The parameters that it reads then shape the system.
  std::optional<std::vector<double>> Evaluate(expr::NodeId node, const Place& place,
                                              const Site& site);

  // Whether the node depends on a number that differs from run to run.
  bool ReadsVaried(expr::NodeId node, const Place& place, const Site& site);

  // Counts work that the plans could not foresee, and the elements of all new array nodes.
  bool Spend(std::int64_t nodes, const Place& place, const Site& site);

  std::nullopt_t Fail(const Place& place, const Site& site, std::string message);

  // For each slot. Inside a copy, it is the value that one copy sees.
  std::vector<std::optional<expr::Value>> of_slot;
  // For each replicated instance, else 0.
  std::vector<int> counts;
  std::vector<Fault> faults;
  // By the number of the system's parameter.
  absl::flat_hash_map<int, VariedParameter*> varied;

 private:
  class FormulaScope;

  // Null unless the node is a varied parameter.
  VariedParameter* VariedAt(expr::NodeId node) const;
  // The graph's number for a table, which is added when first used.
  std::optional<int> TableNumber(Callee callee, int scope);

  const Network& network_;
  engine::System& system_;
  Diagnostics& diagnostics_;
  absl::flat_hash_map<const void*, int> table_numbers_;
  absl::flat_hash_set<std::pair<const void*, int>> faulty_places_;
  std::int64_t spent_nodes_ = 0;
  std::int64_t array_elements_ = 0;
  expr::NodeId counted_nodes_ = 0;
};

// An evaluator's leaves, for nodes that do not vary.
std::span<const double> ParameterValues(const engine::System& system, const expr::Node& leaf);

}  // namespace malkus::language
