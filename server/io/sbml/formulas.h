#pragma once

#include <cstdint>
#include <string>

#include "malkus/v1/model.pb.h"
#include "server/io/sbml/operators.h"
#include "server/io/sbml/symbols.h"
#include "server/io/sbml/text.h"

namespace malkus::sbml {

// Where and when a formula is read.
struct Scope {
  enum class Era : std::uint8_t {
    kRun,
    kStart,   // In a start value, at the time 0.
    kGuess,   // The same, from the file's own start values alone.
    kBefore,  // In the history that a delay reads, up to the start.
  };
  struct Argument {
    std::string name;
    const ASTNode* value;
    const Scope* scope;
  };

  static Scope At(Era era) { return {.era = era, .time = {"0"}}; }
  // The same time, outside any reaction or function.
  Scope Global(const Symbol* own_reaction = nullptr) const { return {era, time, own_reaction}; }

  Era era = Era::kRun;
  Text time;  // Except during the run.
  const Symbol* reaction = nullptr;
  const FunctionDefinition* function = nullptr;  // That stays one.
  std::vector<Argument> arguments;               // Of one that is written out.
  // This symbol stands for that number.
  const Symbol* probed = nullptr;
  double probe = 0;
};

// Writes a model's formulas, and the rates and start values that SBML only implies.
class Formulas {
 public:
  Formulas(const Model& from, Symbols& symbols, Remarks& remarks, v1::Model& model)
      : from_(from),
        symbols_(symbols),
        remarks_(remarks),
        model_(model),
        operators_(symbols, model) {}

  Text Write(const ASTNode& node, const Scope& scope = {});
  Text ValueOf(Symbol& symbol, const Scope& scope = {});
  // From its initial assignment or its attributes, as an amount or in its own units. 0 if it has
  // none.
  Text StartOf(Symbol& symbol, bool as_amount, const Scope& scope);
  // The rate of the variable that holds it.
  Text RateOfState(Symbol& symbol, const Scope& scope = {});
  // What a species' amount gains by one turn of that reaction, but for the sign.
  Text Yield(Symbol& species, const Symbol::Share& share, const Scope& scope = {});
  // The amount plus, or with a sign of -1 less, what the fast reactions have made of the species.
  Text WithFastReactions(Text amount, Symbol& species, double sign);
  // What turns a species into its amount.
  Text SizeFor(Symbol& symbol, const Scope& scope = {});

 private:
  class Nesting;

  Text Name(const std::string& id, const Scope& scope);
  Text EarlyValueOf(Symbol& symbol, const Scope& scope);
  Text EarlyUnknown(Symbol& symbol, const Scope& scope);
  Text Stoichiometry(const SpeciesReference& reference, const Scope& scope);
  Text ConversionOf(const Symbol& species, const Scope& scope);
  Text Flux(Symbol& species, const Scope& scope);
  Text RateOf(const ASTNode& node, const Scope& scope);
  Text RateOf(Symbol& symbol, const Scope& scope);
  Text Delay(const ASTNode& node, const Scope& scope);
  Text CallOf(const ASTNode& node, const Scope& scope);
  const std::string& Define(const FunctionDefinition& function);

  const Model& from_;
  Symbols& symbols_;
  Remarks& remarks_;
  v1::Model& model_;
  Operators operators_;
  std::map<const FunctionDefinition*, std::string> functions_;  // Their names.
  int nesting_ = 0;
  int early_values_ = 0;  // Counts the values that start() could not give.
};

}  // namespace malkus::sbml
