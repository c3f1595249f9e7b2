#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/expr/graph.h"
#include "server/language/plan/plan.h"
#include "server/language/varied.h"

// The network is a model's tree of instances, with one slot for each value that has to be computed.
// A replicated child is one instance, whatever its count.
namespace malkus::language {

inline constexpr int kNone = -1;

struct Instance {
  const Plan* plan = nullptr;           // Null after an error.
  const ChildPlan* as_child = nullptr;  // Null for the root.
  std::string path;
  int depth = 0;
  int first_child = 0;      // Children follow in the order of the plan's,
  int first_port = 0;       // as do the slots of ports,
  int first_parameter = 0;  // and of the module's parameters, which its functions follow.
  bool owns_parameters = false;
  bool feeds_in_doubt = false;  // It, or its parent, could not be read in full.
  int copies = kNone;           // The replicated instance that it is, or is inside.
  int count_slot = kNone;       // If it is that instance.
  int clock = kNone;            // The instance whose clock samples it.
};

// A value for a whole slot or variable, or for one element of it.
struct Given {
  int slot = kNone;  // That computes the value.
  int element = kNone;
  // The lowest counts: the run, the model's `simulation`, the root, its children, ....
  int rank = 0;
  Place place;         // Of the path that it was given under.
  int column = kNone;  // See Target.
};
inline constexpr int kRankOfRun = -2;
inline constexpr int kRankOfSimulation = -1;

struct Slot {
  enum class Kind : std::uint8_t {
    kPort,      // Or a parameter.
    kFunction,  // It has no value, but its callers need what it needs.
    kCount,
    kGiven,
  };

  Kind kind = Kind::kPort;
  Origin origin = Origin::kNone;
  int instance = 0;
  const Port* port = nullptr;        // For kGiven, the one that it is given to.
  const Formula* formula = nullptr;  // For a variable, its share of the rate.
  int scope = 0;                     // The instance in which the formula's names are looked up.
  int variable = kNone;

  bool is(Port::Kind port_kind) const { return kind == Kind::kPort && port->kind == port_kind; }
  // Whether a run may set it.
  bool settable() const {
    return is(Port::Kind::kParameter) || (is(Port::Kind::kInput) && origin != Origin::kWire &&
                                          (origin != Origin::kWith || formula->plain));
  }
};

// Variables that wires have made one.
struct JoinedVariable {
  std::vector<int> members;  // Slots, the outermost first.
  std::vector<Given> starts;
};

// A slot, or one element of it.
struct Target {
  int slot = kNone;
  int element = kNone;
  int column = kNone;  // Of a matrix, whose row `element` then is.
};

struct Column {
  std::string name;
  Target target;
  Place place;
  const Formula* formula = nullptr;  // In place of the target.
};

// What messages call the condition of Overrides::rows_when.
inline constexpr char kRowsWhen[] = "the condition for rows";

struct Network {
  std::vector<Instance> instances;  // The root is the first.
  std::vector<int> tree_order;      // Each instance, then its children's trees.
  std::vector<Slot> slots;
  std::vector<JoinedVariable> variables;
  absl::flat_hash_map<int, std::vector<Given>> set_elements;  // By slot.
  bool has_unknown_set = false;
  std::vector<VariedParameter> varied;  // But for what flattening finds.
  std::vector<expr::Table> signals;
  std::vector<std::string> signal_units;  // As their files give them.
  std::vector<Column> columns;
  const Formula* rows_when = nullptr;
  Target opened;  // See Analysis.
  // For one component alone: the slots through which the rest of the model reaches it. Those marked
  // true are its inputs even if their values are constant.
  absl::flat_hash_map<int, bool> cut;
  std::vector<int> order;  // Each slot after those that it needs, but for one link of each loop.
  absl::flat_hash_map<int, std::string> loops;  // Of some slots that are needed before their turn.
  std::vector<std::shared_ptr<const Formula>> conversions;  // See AddStartOfSpecies().

  std::string PathOf(int slot) const;
  // kNone for a reference that is not to a slot.
  int SlotOf(Reference reference, int scope) const;
  int SlotOfFunction(int function, int scope) const;
  // Appends the slots that a slot's formula reads.
  void AppendReads(int slot, std::vector<int>& reads) const;
  void AppendReads(const Formula& formula, int scope, std::vector<int>& reads) const;

  // Follows a path such as "wheel.m[3]" from an instance. `noun` and `wanted` describe the ports
  // to suggest if there is none; the caller checks the kind of what is found.
  struct Search {
    std::string_view noun;
    bool (*wanted)(const Slot&);
    std::string owner;  // For the message.
  };
  static Search AnyPort(std::string owner) {
    return {"port or parameter", [](const Slot&) { return true; }, std::move(owner)};
  }
  std::optional<Target> Find(int from, std::string_view path, const Place& place,
                             const Search& search, Diagnostics& diagnostics) const;

  // Gives the variable at `path`, seen from `scope`, a start value. Reports a wrong path.
  void AddStart(const std::string& path, const Formula& formula, int scope, int rank,
                Diagnostics& diagnostics);
  // The variable of which that slot, an output, is the amount or the concentration, or kNone.
  int VariableOfSpecies(int slot) const;
  // Starts that variable so that the slot has the formula's value.
  void AddStartOfSpecies(int slot, const Formula& formula, int scope, int rank, const Place& place);
  // Adds the slot that computes a value given to `target`.
  Given AddGiven(Target target, const Formula& formula, int scope, int rank, const Place& place);
};

// Makes the instances, and connects their wires and start values.
Network Instantiate(const Plan& root, Diagnostics& diagnostics);

// Which inputs may be left without a value, since a later run can give them one.
enum class MayLackValue : std::uint8_t { kNothing, kDeclaredByRoot, kAnything };

// Fills Network::order. Reports inputs without a value, and loops that no equation stands for.
void OrderSlots(Network& network, MayLackValue may_lack, Diagnostics& diagnostics);

}  // namespace malkus::language
