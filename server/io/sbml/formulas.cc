#include "server/io/sbml/formulas.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "server/engine/expr/syntax/functions.h"
#include "server/engine/expr/syntax/syntax.h"
#include "server/engine/expr/text.h"
#include "server/io/sbml/algebraic.h"

namespace malkus::sbml {
namespace {

using Era = Scope::Era;

// The degree of a formula in one id: 0, 1, or 2 for any other.
int DegreeIn(const ASTNode& node, const std::string& id) {
  if (node.getType() == AST_NAME) return NameIn(node) == id ? 1 : 0;
  int degree = 0;
  for (unsigned i = 0; i < node.getNumChildren(); ++i) {
    const int own = DegreeIn(*node.getChild(i), id);
    const bool adds = node.getType() == AST_PLUS || node.getType() == AST_MINUS;
    const bool multiplies = node.getType() == AST_TIMES || (node.getType() == AST_DIVIDE && i == 0);
    degree = adds ? std::max(degree, own) : std::min(2, degree + (multiplies ? own : 2 * own));
  }
  return degree;
}

// An argument may have a name that the language keeps for itself.
std::string ArgumentName(const FunctionDefinition& function, std::string name) {
  if (expr::IsName(name)) return name;
  for (name += '_'; function.getArgument(name) != nullptr;) name += '_';
  return name;
}

// A delay within a function moves the time of its arguments too.
Scope ScopeOfArgument(const Scope::Argument& argument, const Scope& within) {
  Scope outer = *argument.scope;
  outer.era = within.era;
  outer.time = within.time;
  return outer;
}

}  // namespace

// Counts the definitions that are being written out within each other.
class Formulas::Nesting {
 public:
  Nesting(Formulas& formulas, const Symbol& symbol) : depth_(formulas.nesting_) {
    constexpr int kDeepest = 200;
    if (depth_ >= kDeepest) {
      throw Refusal{expr::Cat("the rate or the start value of ", expr::Quoted(symbol.name),
                              " depends on itself, or on a chain of more than ", kDeepest,
                              " others")};
    }
    ++depth_;
  }
  Nesting(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

Text Formulas::Write(const ASTNode& node, const Scope& scope) {
  remarks_.Spend(1 + scope.time.code.size());
  switch (node.getType()) {
    case AST_NAME:
      return Name(NameIn(node), scope);
    case AST_NAME_TIME:
      ++early_values_;
      return scope.era == Era::kRun ? Text{symbols_.time()} : scope.time;
    case AST_FUNCTION_DELAY:
      return Delay(node, scope);
    case AST_FUNCTION_RATE_OF:
      CheckOperands(node, 1);
      return RateOf(*node.getChild(0), scope);
    case AST_FUNCTION:
      return CallOf(node, scope);
    default:
      return operators_.Write(node, [&](unsigned i) { return Write(*node.getChild(i), scope); });
  }
}

Text Formulas::Name(const std::string& id, const Scope& scope) {
  remarks_.Spend(id.size());
  if (scope.function != nullptr) return {ArgumentName(*scope.function, id)};
  const auto argument = std::ranges::find(scope.arguments, id, &Scope::Argument::name);
  if (argument == scope.arguments.end()) return ValueOf(symbols_.Get(id, scope.reaction), scope);
  return Write(*argument->value, ScopeOfArgument(*argument, scope));
}

Text Formulas::ValueOf(Symbol& symbol, const Scope& scope) {
  if (&symbol == scope.probed) return Literal(scope.probe);
  remarks_.Spend(symbol.name.size());
  symbol.is_read = true;
  const Reads reads = symbols_.ReadsOf(symbol);
  early_values_ += reads.history ? 1 : 0;
  if (scope.era == Era::kRun || (!reads.state && !reads.history)) return {symbol.name};
  const bool is_held = scope.era == Era::kStart && symbol.role == Symbol::Role::kVariable;
  if (is_held || (scope.era != Era::kGuess && !reads.history))
    return Call("start", {{symbol.name}});
  return EarlyValueOf(symbol, scope.Global());
}

// Assignment rules and initial assignments hold before the start too.
Text Formulas::EarlyValueOf(Symbol& symbol, const Scope& scope) {
  const Nesting nesting(*this, symbol);
  switch (symbol.role) {
    case Symbol::Role::kOutput:
      return symbol.formula() == nullptr ? Text{"0"}
                                         : Write(*symbol.formula(), scope.Global(&symbol));
    case Symbol::Role::kUnknown:
      return EarlyUnknown(symbol, scope);
    case Symbol::Role::kSpecies:
      if (scope.era == Era::kBefore && symbol.is_in_fast_reaction())
        return Call("start", {{symbol.name}});
      if (scope.era == Era::kGuess || (scope.era == Era::kBefore && symbol.initial != nullptr))
        break;
      return Over(Call("start", {{symbol.amount}}), SizeFor(symbol, scope));
    default:
      break;
  }
  return StartOf(symbol, /*as_amount=*/false, scope);
}

// The solver finds the unknowns only after the start values. But a + b x = 0 can be solved here.
Text Formulas::EarlyUnknown(Symbol& symbol, const Scope& scope) {
  if (scope.era == Era::kGuess) return StartOf(symbol, /*as_amount=*/false, scope);
  if (scope.era == Era::kBefore && !HasHistory(symbol, symbols_))
    return Call("start", {{symbol.name}});
  const ASTNode& rule = *symbol.formula();
  if (DegreeIn(rule, symbol.element->getId()) != 1) {
    throw Refusal{expr::Cat(scope.era == Era::kBefore ? "a delay" : "a start value", " that reads ",
                            expr::Quoted(symbol.name),
                            " is not supported, since its algebraic rule is not linear in it")};
  }
  const auto at = [&](double x) {
    Scope probing = scope;
    probing.probed = &symbol;
    probing.probe = x;
    return Write(rule, probing);
  };
  return Over(at(0), Minus(at(0), at(1)));
}

Text Formulas::SizeFor(Symbol& symbol, const Scope& scope) {
  return symbol.is_concentration ? ValueOf(*symbol.compartment, scope) : Text{"1"};
}

Text Formulas::StartOf(Symbol& symbol, bool as_amount, const Scope& scope) {
  Text value = Literal(symbol.value.value_or(0));
  bool is_concentration = symbol.is_concentration;
  if (symbol.initial != nullptr) {
    value = Write(*symbol.initial->getMath(), scope.Global());
  } else if (const Species* species = symbol.species; species != nullptr) {
    is_concentration = species->isSetInitialConcentration();
    if (is_concentration) value = Literal(species->getInitialConcentration());
    if (species->isSetInitialAmount()) value = Literal(species->getInitialAmount());
  }
  if (is_concentration == (symbol.is_concentration && !as_amount) || value == "0") return value;
  Text size = ValueOf(*symbol.compartment, scope);
  return is_concentration ? Times(std::move(value), std::move(size))
                          : Over(std::move(value), std::move(size));
}

Text Formulas::Stoichiometry(const SpeciesReference& reference, const Scope& scope) {
  if (reference.isSetStoichiometryMath()) {
    const ASTNode* formula = reference.getStoichiometryMath()->getMath();
    return formula == nullptr ? Text{"1"} : Write(*formula, scope.Global());
  }
  if (reference.isSetId()) return ValueOf(symbols_.Get(reference.getId()), scope);
  if (reference.getLevel() == 2 || reference.isSetStoichiometry())
    return Over(Literal(reference.getStoichiometry()), Literal(reference.getDenominator()));
  throw Refusal{
      expr::Cat("the reaction ",
                expr::Quoted(reference.getParentSBMLObject()->getParentSBMLObject()->getId()),
                " gives this species no stoichiometry")};
}

Text Formulas::ConversionOf(const Symbol& species, const Scope& scope) {
  const std::string& id = species.species->isSetConversionFactor()
                              ? species.species->getConversionFactor()
                              : from_.getConversionFactor();
  return id.empty() ? Text{"1"} : ValueOf(symbols_.Get(id), scope);
}

Text Formulas::Yield(Symbol& species, const Symbol::Share& share, const Scope& scope) {
  return Times(ConversionOf(species, scope), Stoichiometry(*share.reference, scope));
}

Text Formulas::WithFastReactions(Text amount, Symbol& species, double sign) {
  for (const Symbol::Share& share : species.shares) {
    if (share.reaction->extent.empty()) continue;
    Text made = Times(Yield(species, share), {share.reaction->extent});
    amount = (sign * share.sign > 0 ? Plus : Minus)(std::move(amount), std::move(made));
  }
  return amount;
}

// The rate of its amount, or of the slow part of that.
Text Formulas::Flux(Symbol& species, const Scope& scope) {
  // What is left of an extent is then within the default tolerance, if the model's times are
  // near 1.
  constexpr char kHandingOver[] = "1e8";
  Text sum{"0"};
  for (const Symbol::Share& share : species.shares) {
    Symbol& reaction = *share.reaction;
    if (!reaction.extent.empty() && !reaction.hands_over) continue;
    Text rate =
        reaction.hands_over ? Times({kHandingOver}, {reaction.extent}) : ValueOf(reaction, scope);
    Text term = Times(Stoichiometry(*share.reference, scope), std::move(rate));
    sum = (share.sign > 0 ? Plus : Minus)(std::move(sum), std::move(term));
  }
  return sum == "0" ? sum : Times(ConversionOf(species, scope), std::move(sum));
}

Text Formulas::RateOfState(Symbol& symbol, const Scope& scope) {
  if (symbol.has_rate_rule()) return Write(*symbol.rule->getMath(), scope.Global());
  Text flux = Flux(symbol, scope);
  if (symbol.role == Symbol::Role::kSpecies || flux == "0") return flux;
  return Over(std::move(flux), SizeFor(symbol, scope));
}

// The conversion factors of submodels turn an id, or time, into a quotient.
Text Formulas::RateOf(const ASTNode& node, const Scope& scope) {
  if (node.getType() == AST_NAME_TIME) return {"1"};
  if ((node.getType() == AST_DIVIDE || node.getType() == AST_TIMES) && node.getNumChildren() == 2 &&
      RateOf(*node.getChild(1), scope) == "0") {
    return (node.getType() == AST_DIVIDE ? Over : Times)(RateOf(*node.getChild(0), scope),
                                                         Write(*node.getChild(1), scope));
  }
  if (node.getType() != AST_NAME) throw Refusal{"rateOf takes an id, not a formula"};
  const auto argument = std::ranges::find(scope.arguments, NameIn(node), &Scope::Argument::name);
  if (argument == scope.arguments.end())
    return RateOf(symbols_.Get(NameIn(node), scope.reaction), scope.Global());
  return RateOf(*argument->value, ScopeOfArgument(*argument, scope));
}

Text Formulas::RateOf(Symbol& symbol, const Scope& scope) {
  const Nesting nesting(*this, symbol);
  const Reads reads = symbols_.ReadsOf(symbol);
  ++early_values_;
  // Before the start, a value stands still unless a formula gives its history.
  const bool is_before = scope.era != Era::kRun && scope.time != "0";
  if (!reads.changes || (is_before && !reads.history)) return {"0"};
  if (is_before && symbol.role == Symbol::Role::kVariable) {
    throw Refusal{expr::Cat(
        "rateOf(", symbol.name,
        ") in a delay is not supported, since the initial assignment of that value reads time")};
  }
  if (symbol.role == Symbol::Role::kVariable) return RateOfState(symbol, scope);
  if (symbol.role != Symbol::Role::kSpecies || symbol.is_in_fast_reaction()) {
    throw Refusal{expr::Cat("rateOf(", symbol.name,
                            ") is not supported, since an assignment rule, an "
                            "algebraic rule or a fast reaction determines that value")};
  }
  // Of c = n/V.
  Text dilution = Times(ValueOf(symbol, scope), RateOf(*symbol.compartment, scope));
  return Over(Minus(Flux(symbol, scope), std::move(dilution)), SizeFor(symbol, scope));
}

Text Formulas::Delay(const ASTNode& node, const Scope& scope) {
  CheckOperands(node, 2);
  const bool runs = scope.era == Era::kRun;
  const Text lag = Write(*node.getChild(1), scope);
  Scope earlier = scope;
  earlier.era = runs ? Era::kBefore : scope.era;
  earlier.time = Minus(runs ? Text{symbols_.time()} : scope.time, lag);
  if (!runs) return Write(*node.getChild(0), earlier);
  const int early_values = early_values_;
  const Text signal = Write(*node.getChild(0), scope);
  const bool has_history = std::exchange(early_values_, early_values_ + 1) != early_values;
  if (!has_history) return Call("delay", {signal, lag});
  return Call("delay", {signal, lag, Write(*node.getChild(0), earlier)});
}

Text Formulas::CallOf(const ASTNode& node, const Scope& scope) {
  const FunctionDefinition& function = symbols_.GetFunction(NameIn(node));
  const unsigned count = function.getNumArguments();
  CheckOperands(node, count);
  if (symbols_.IsClosed(function) && count > 0) {
    std::vector<Text> arguments;
    for (unsigned i = 0; i < count; ++i) arguments.push_back(Write(*node.getChild(i), scope));
    remarks_.Spend(function.getId().size());
    return Call(Define(function), arguments);
  }
  Scope inner = scope.Global();
  for (unsigned i = 0; i < count; ++i)
    inner.arguments.push_back({NameIn(*function.getArgument(i)), node.getChild(i), &scope});
  return Write(*function.getBody(), inner);
}

// A function that no formula calls is left out.
const std::string& Formulas::Define(const FunctionDefinition& function) {
  std::string& name = functions_[&function];
  if (!name.empty()) return name;
  const std::string& id = function.getId();
  name = expr::FindFunction(id) == nullptr ? symbols_.NameOf(id) : symbols_.NewName(id);
  v1::Function written;
  written.set_name(name);
  for (unsigned i = 0; i < function.getNumArguments(); ++i)
    written.add_arguments(ArgumentName(function, NameIn(*function.getArgument(i))));
  written.set_expression(Write(*function.getBody(), {.function = &function}).code);
  remarks_.Mark(name, function);
  *model_.add_functions() = std::move(written);
  return name;
}

}  // namespace malkus::sbml
