#pragma once

#include <sbml/SBMLTypes.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "server/io/sbml/remarks.h"

namespace malkus::sbml {

// What a formula depends on.
struct Reads {
  bool state = false;    // It is not computed from inputs and time alone.
  bool changes = false;  // Its value may change during a run.
  // The language's start() does not give its value at the start and before: it reads time, say.
  bool history = false;

  Reads& operator|=(const Reads& other) {
    return *this = {state || other.state, changes || other.changes, history || other.history};
  }
};

// A compartment, species, parameter, reaction or stoichiometry, and the port that it becomes.
struct Symbol {
  enum class Role : std::uint8_t {
    kInput,
    kVariable,
    kOutput,   // It has an assignment rule, or is a reaction.
    kUnknown,  // An algebraic rule determines it.
    kSpecies,  // An output, which is computed from the variable `amount`.
  };
  // A reaction that makes or uses up a species.
  struct Share {
    Symbol* reaction;
    const SpeciesReference* reference;
    double sign;
  };

  const SBase* element = nullptr;
  std::string name;
  Role role = Role::kInput;
  std::optional<double> value;  // Its attribute. For a species, see `species`.
  bool is_constant = false;
  bool is_set_by_event = false;
  bool is_read = false;  // By a formula that has been written.
  // Those without a formula count as absent.
  const InitialAssignment* initial = nullptr;
  const Rule* rule = nullptr;

  const Species* species = nullptr;
  Symbol* compartment = nullptr;
  bool is_concentration = false;
  std::vector<Share> shares;  // None for a boundary species.
  std::string amount;

  const Reaction* reaction = nullptr;
  absl::flat_hash_map<std::string, Symbol*> locals;
  // If it is fast and changes any species: the unknown for how far it has gone.
  std::string extent;
  bool hands_over = false;  // Its extent passes into the species' slow parts all the time.

  bool has_rate_rule() const { return rule != nullptr && rule->isRate(); }
  // A rate rule, an event or a reaction changes it.
  bool moves() const { return has_rate_rule() || is_set_by_event || !shares.empty(); }
  bool has_start_value() const;
  // A compartment of no dimensions has no size, unless level 3 gives it one.
  bool is_point() const;
  bool is_in_fast_reaction() const;
  // Of an output or an unknown. Null for a reaction with no kinetic law.
  const ASTNode* formula() const;
};

// Finds the symbols of a flat model, and decides their roles.
class Symbols {
 public:
  Symbols(const Model& model, Remarks& remarks);

  std::deque<Symbol>& all() { return all_; }
  const std::string& time() const { return time_; }
  // Within a reaction, its local parameters come first. These two refuse an unknown id.
  Symbol& Get(const std::string& id, const Symbol* reaction = nullptr);
  const FunctionDefinition& GetFunction(const std::string& id) const;
  // A name for a port or a function, which no id has and the language allows.
  std::string NewName(std::string wanted);
  // The same, but it is the id itself where that can be.
  std::string NameOf(const std::string& id);

  Reads ReadsOf(Symbol& symbol);
  Reads ReadsOf(const ASTNode& formula);
  // Whether a function reads nothing but its arguments, and so can stay a function.
  bool IsClosed(const FunctionDefinition& function);

 private:
  struct Body {
    Reads reads;
    bool is_closed = true;
  };

  Symbol& Add(const SBase& element, const std::string& id, bool is_constant, bool has_value,
              double value);
  void AddSpecies(const Species& species);
  void AddReaction(const Reaction& reaction);
  void AddRules(const Model& model);
  Reads ComputeReads(Symbol& symbol);
  Body BodyOf(const FunctionDefinition& function);
  void Visit(const ASTNode& node, const Symbol* reaction, const FunctionDefinition* function,
             Body& body);

  Remarks& remarks_;
  std::deque<Symbol> all_;
  std::string time_ = "t";
  absl::flat_hash_set<std::string> names_;
  absl::flat_hash_map<std::string, Symbol*> by_id_;
  absl::flat_hash_map<std::string, const FunctionDefinition*> functions_;
  // Nothing while it is being found.
  absl::flat_hash_map<const Symbol*, std::optional<Reads>> reads_;
  absl::flat_hash_map<const FunctionDefinition*, std::optional<Body>> bodies_;
};

// libSBML gives null for a name that is missing.
inline std::string NameIn(const ASTNode& node) {
  return node.getName() == nullptr ? "" : node.getName();
}

// Whether any node of the formula passes the test.
bool HasNode(const ASTNode& node, const auto& test) {
  if (test(node)) return true;
  for (unsigned i = 0; i < node.getNumChildren(); ++i) {
    if (HasNode(*node.getChild(i), test)) return true;
  }
  return false;
}

}  // namespace malkus::sbml
