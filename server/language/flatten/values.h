#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "server/engine/expr/syntax/build.h"
#include "server/engine/system/system.h"
#include "server/language/flatten/knobs.h"
#include "server/language/flatten/network.h"
#include "server/language/flatten/sampling.h"
#include "server/language/varied.h"

namespace malkus::language {

// Builds formulas into a system's graph, from the values that the slots have so far. Where a
// method returns nothing, a fault has been noted, or an input lacks a value.
class Values final : private Equations::Host {
 public:
  // Noted and not yet reported, since flattening may start again with other sizes.
  struct Fault {
    Place place;
    std::string path;
    std::string message;
  };

  // What a formula does with a name. That decides whether it sees a sampled output as it is held.
  enum class Use : std::uint8_t { kPlain, kDelayed, kAsConstant };

  // Whose formula it is: a slot's, or else the named part of the instance `scope`.
  struct Site {
    int scope = 0;
    int slot = kNone;
    std::string_view part;
    // For an event's `set`: how often it has fired, which is made when a draw first needs it.
    std::function<expr::NodeId()> firings;
    int target = kNone;  // The slot that it sets.
    bool is_equation = false;
    Use use = Use::kPlain;
  };

  // `shapes` holds a guess for each slot whose value is read before it is built.
  Values(const Network& network, engine::System& system, std::vector<expr::Shape>& shapes,
         Diagnostics& diagnostics);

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

  // Whether an element of a constant passes the test, in every run.
  bool HasElement(expr::NodeId node, bool (*test)(double), const Place& place, const Site& site);

  // A value of that shape made of leaves: one, or in a copy one for each element of an array.
  expr::Value Leaves(int slot, expr::Shape shape,
                     absl::FunctionRef<expr::NodeId(std::string path, int size)> make);
  // The nodes that go with those leaves, or the leaves themselves.
  std::vector<expr::NodeId> PartsOf(const expr::Value& value, const expr::Value& leaves);
  // Gives a slot its value, or notes that it has none. That closes any loop through it.
  void Define(int slot, std::optional<expr::Value> value);
  // For a live run: the value of a slot that may be set.
  expr::Value WithKnob(int slot, expr::Value value);
  // Flattening must start again, with that shape for the slot.
  void Reshape(int slot, expr::Shape shape);
  // A random number, for the tick or the firing that the site is computed at.
  std::optional<expr::NodeId> Draw(bool normal, const Place& place, const Site& site);
  // Solves the equations, and takes their stand-ins out of the system and of the values.
  void SolveEquations();

  Equations equations;
  Sampling sampling;
  int reshaped = kNone;  // A slot whose guess was wrong.
  // For each slot. Inside a copy, it is the value that one copy sees.
  std::vector<std::optional<expr::Value>> of_slot;
  // For each replicated instance, else 0.
  std::vector<int> counts;
  std::vector<Fault> faults;
  // By the number of the system's parameter.
  absl::flat_hash_map<int, VariedParameter*> varied;
  // These two only for a live run.
  const KnobOptions* live = nullptr;
  Knobs knobs;

 private:
  class FormulaScope;

  void Refuse(const Equations::Equation& equation, std::string message) override;
  bool Spend(std::size_t nodes, const Equations::Equation& equation) override;
  bool HasZero(expr::NodeId node, const Equations::Equation& equation) override;

  std::string PathOf(const Site& site) const;
  bool IsSampledOutput(int slot) const;
  // Whether the site's formula is computed at ticks.
  bool Samples(const Site& site) const;
  bool NeedsConstant(const Site& site) const;
  std::vector<Use> UsesOfNames(const Formula& formula, int scope) const;
  std::optional<expr::Value> ValueOf(int slot, int scope, const Place& place, const Site& site);
  std::optional<expr::NodeId> Delay(std::span<const expr::NodeId> x, const Place& place,
                                    const Site& site);
  // Evaluate(), less the assumption that they stay so.
  std::optional<std::vector<double>> ElementsOf(expr::NodeId node, const Place& place,
                                                const Site& site);
  void Assume(expr::NodeId node, const std::optional<std::vector<double>>& values,
              bool (*test)(double));
  void Install(Knob knob, const std::vector<double>& values, bool has_formula);
  std::optional<expr::NodeId> KnobOfStart(expr::NodeId x, const Place& place, const Site& site);
  // Null unless the node is a varied parameter.
  VariedParameter* VariedAt(expr::NodeId node) const;
  // The graph's number for a table, which is added when first used.
  std::optional<int> TableNumber(Callee callee, int scope);

  const Network& network_;
  engine::System& system_;
  std::vector<expr::Shape>& shapes_;
  Diagnostics& diagnostics_;
  std::vector<bool> is_defined_;
  absl::flat_hash_map<int, expr::Value> stand_ins_;  // By slot, like the next.
  absl::flat_hash_map<int, expr::Value> held_;
  absl::flat_hash_map<std::array<expr::NodeId, 3>, expr::NodeId> delays_;
  std::vector<Place> places_of_delays_;
  absl::flat_hash_map<std::string, int> draws_;   // How many each path has made.
  absl::flat_hash_map<std::string, int> starts_;  // The same for KnobOfStart().
  absl::flat_hash_map<const void*, int> table_numbers_;
  absl::flat_hash_set<std::pair<const void*, int>> faulty_places_;
  std::int64_t spent_nodes_ = 0;
  std::int64_t array_elements_ = 0;
  expr::NodeId counted_nodes_ = 0;
};

// An evaluator's leaves, for nodes that do not vary.
std::span<const double> ParameterValues(const engine::System& system, const expr::Node& leaf);

}  // namespace malkus::language
