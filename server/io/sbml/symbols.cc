#include "server/io/sbml/symbols.h"

#include <algorithm>
#include <utility>

#include "server/engine/expr/syntax/syntax.h"
#include "server/engine/expr/text.h"
#include "server/io/sbml/algebraic.h"
#include "server/io/sbml/flattening.h"

namespace malkus::sbml {

using expr::Cat;
using expr::Quoted;
using Role = Symbol::Role;

bool Symbol::has_start_value() const {
  return value || initial != nullptr ||
         (species != nullptr &&
          (species->isSetInitialAmount() || species->isSetInitialConcentration()));
}

bool Symbol::is_point() const {
  const auto& place = static_cast<const Compartment&>(*element);
  return place.getSpatialDimensionsAsDouble() == 0 && !place.isSetSize();
}

bool Symbol::is_in_fast_reaction() const {
  return std::ranges::any_of(shares,
                             [](const Share& each) { return !each.reaction->extent.empty(); });
}

const ASTNode* Symbol::formula() const {
  if (reaction == nullptr) return rule->getMath();
  return reaction->isSetKineticLaw() ? reaction->getKineticLaw()->getMath() : nullptr;
}

Symbols::Symbols(const Model& model, Remarks& remarks) : remarks_(remarks) {
  for (unsigned i = 0; i < model.getNumFunctionDefinitions(); ++i) {
    const FunctionDefinition& each = *model.getFunctionDefinition(i);
    names_.insert(each.getId());
    if (!functions_.emplace(each.getId(), &each).second)
      remarks.Error(each, each.getId(), "there is already a function with this id");
  }
  for (unsigned i = 0; i < model.getNumCompartments(); ++i) {
    const Compartment& each = *model.getCompartment(i);
    Add(each, each.getId(), each.getConstant(), each.isSetSize(), each.getSize());
  }
  for (unsigned i = 0; i < model.getNumParameters(); ++i) {
    const Parameter& each = *model.getParameter(i);
    Add(each, each.getId(), each.getConstant(), each.isSetValue(), each.getValue());
  }
  for (unsigned i = 0; i < model.getNumSpecies(); ++i) {
    const Species& each = *model.getSpecies(i);
    remarks.Try(each, each.getId(), [&] { AddSpecies(each); });
  }
  for (unsigned i = 0; i < model.getNumReactions(); ++i) {
    const Reaction& each = *model.getReaction(i);
    remarks.Try(each, each.getId(), [&] { AddReaction(each); });
  }
  // Only now are all ids known, which made-up names must avoid.
  for (Symbol& each : all_) {
    const auto found = by_id_.find(each.name);
    const bool is_id = found != by_id_.end() && found->second == &each;
    each.name = is_id ? NameOf(each.name) : NewName(each.name);
    if (!each.extent.empty()) each.extent = NewName(each.extent);
  }
  time_ = NewName(names_.contains("t") ? "time" : "t");
  if (remarks.failed()) return;
  AddRules(model);
  if (!remarks.failed()) MatchAlgebraicRules(model, *this, remarks);
  for (Symbol& each : all_) remarks.Try(*each.element, each.name, [&] { ReadsOf(each); });
}

Symbol& Symbols::Add(const SBase& element, const std::string& id, bool is_constant, bool has_value,
                     double value) {
  Symbol& symbol =
      all_.emplace_back(Symbol{.element = &element, .name = id, .is_constant = is_constant});
  if (has_value) symbol.value = value;
  by_id_[id] = &symbol;
  if (!names_.insert(id).second) remarks_.Error(element, id, "another element has this id already");
  return symbol;
}

void Symbols::AddSpecies(const Species& species) {
  Symbol& compartment = Get(species.getCompartment());
  if (compartment.element->getTypeCode() != SBML_COMPARTMENT)
    throw Refusal{Cat(Quoted(species.getCompartment()), " is not a compartment")};
  Symbol& symbol = Add(species, species.getId(), species.getConstant(), false, 0);
  symbol.species = &species;
  symbol.compartment = &compartment;
  symbol.is_concentration = !species.getHasOnlySubstanceUnits() && !compartment.is_point();
}

void Symbols::AddReaction(const Reaction& reaction) {
  // Level 3 version 2 asks for an id only if a formula reads it.
  const std::string id = reaction.isSetId() ? reaction.getId() : NewName("reaction");
  if (!reaction.isSetId()) names_.erase(id);
  Symbol& symbol = Add(reaction, id, false, false, 0);
  symbol.reaction = &reaction;
  symbol.role = Role::kOutput;
  const unsigned reactants = reaction.getNumReactants();
  for (unsigned i = 0; i < reactants + reaction.getNumProducts(); ++i) {
    const SpeciesReference& each =
        i < reactants ? *reaction.getReactant(i) : *reaction.getProduct(i - reactants);
    if (each.isSetId() && !each.isSetStoichiometryMath()) {
      const bool is_level_2 = each.getLevel() == 2;
      Add(each, each.getId(), is_level_2 || each.getConstant(),
          is_level_2 || each.isSetStoichiometry(), each.getStoichiometry());
    }
    Symbol& species = Get(each.getSpecies());
    if (species.species == nullptr)
      throw Refusal{Cat(Quoted(each.getSpecies()), " is not a species")};
    if (species.species->getBoundaryCondition() || symbol.formula() == nullptr) continue;
    if (species.is_constant) {
      throw Refusal{Cat("this reaction changes ", Quoted(each.getSpecies()),
                        ", which is constant; make that a boundary species")};
    }
    species.shares.push_back({&symbol, &each, i < reactants ? -1.0 : 1.0});
    if (reaction.getFast()) symbol.extent = id + "_extent";
  }
  const KineticLaw* law = reaction.getKineticLaw();
  for (unsigned i = 0; law != nullptr && i < law->getNumParameters(); ++i) {
    const Parameter& each = *law->getParameter(i);
    Symbol& local = all_.emplace_back(
        Symbol{.element = &each, .name = Cat(id, "_", LocalIdOf(each)), .is_constant = true});
    if (each.isSetValue()) local.value = each.getValue();
    if (!symbol.locals.emplace(each.getId(), &local).second)
      throw Refusal{Cat("there are two local parameters with the id ", Quoted(each.getId()))};
  }
}

void Symbols::AddRules(const Model& model) {
  const auto target = [this](const std::string& id, bool changes) -> Symbol& {
    Symbol& symbol = Get(id);
    if (symbol.reaction != nullptr) throw Refusal{"only its kinetic law gives a reaction's rate"};
    if (symbol.role == Role::kOutput) throw Refusal{"this has an assignment rule already"};
    if (changes && symbol.is_constant)
      throw Refusal{"this is declared constant, so nothing may change it"};
    return symbol;
  };
  for (unsigned i = 0; i < model.getNumRules(); ++i) {
    const Rule& rule = *model.getRule(i);
    if (rule.isAlgebraic() || !rule.isSetMath()) continue;
    remarks_.Try(rule, rule.getVariable(), [&] {
      Symbol& symbol = target(rule.getVariable(), /*changes=*/true);
      if (symbol.rule != nullptr) throw Refusal{"this has a rate rule already"};
      if (!symbol.shares.empty())
        throw Refusal{"both a rule and reactions change this species; make it a boundary species"};
      symbol.rule = &rule;
      if (rule.isAssignment()) symbol.role = Role::kOutput;
    });
  }
  for (unsigned i = 0; i < model.getNumInitialAssignments(); ++i) {
    const InitialAssignment& each = *model.getInitialAssignment(i);
    if (!each.isSetMath()) continue;
    remarks_.Try(each, each.getSymbol(), [&] {
      if (std::exchange(target(each.getSymbol(), /*changes=*/false).initial, &each) != nullptr)
        throw Refusal{"this has an initial assignment already"};
    });
  }
  for (unsigned i = 0; i < model.getNumEvents(); ++i) {
    for (unsigned j = 0; j < model.getEvent(i)->getNumEventAssignments(); ++j) {
      const EventAssignment& each = *model.getEvent(i)->getEventAssignment(j);
      if (!each.isSetMath()) continue;
      remarks_.Try(each, each.getVariable(),
                   [&] { target(each.getVariable(), /*changes=*/true).is_set_by_event = true; });
    }
  }
}

Symbol& Symbols::Get(const std::string& id, const Symbol* reaction) {
  if (reaction != nullptr && reaction->locals.contains(id)) return *reaction->locals.at(id);
  if (const auto found = by_id_.find(id); found != by_id_.end()) return *found->second;
  expr::Nearest nearest(id);
  for (const Symbol& each : all_) nearest.Consider(each.element->getId());
  throw Refusal{
      Cat("nothing has the id ", Quoted(id), nearest.likely().empty() ? "" : nearest.Hint())};
}

const FunctionDefinition& Symbols::GetFunction(const std::string& id) const {
  const auto found = functions_.find(id);
  if (found == functions_.end()) throw Refusal{Cat("the model defines no function ", Quoted(id))};
  if (found->second->getBody() == nullptr)
    throw Refusal{Cat("the function ", Quoted(id), " has no formula")};
  return *found->second;
}

std::string Symbols::NewName(std::string wanted) {
  const std::string stem = wanted;
  for (std::size_t i = 0; !expr::IsName(wanted) || !names_.insert(wanted).second; ++i)
    wanted =
        i == 0 ? stem + "_" : Cat(expr::IsName(stem + "_") ? stem : "id", "_", names_.size() + i);
  return wanted;
}

// A word of the language gets underscores, which paths may leave out.
std::string Symbols::NameOf(const std::string& id) {
  if (expr::IsName(id)) return id;
  std::string name = id + "_";
  while (names_.contains(name)) name += '_';
  return NewName(name);
}

Reads Symbols::ReadsOf(Symbol& symbol) {
  if (const auto [known, is_new] = reads_.try_emplace(&symbol); !is_new) {
    if (known->second) return *known->second;
    throw Refusal{Cat("rules or initial assignments define ", Quoted(symbol.name), " by itself")};
  }
  try {
    const Reads reads = ComputeReads(symbol);
    return *(reads_[&symbol] = reads);
  } catch (const Refusal&) {
    reads_[&symbol] = Reads{};  // So that the fault is reported once.
    throw;
  }
}

Reads Symbols::ReadsOf(const ASTNode& formula) {
  Body body;
  Visit(formula, nullptr, nullptr, body);
  return body.reads;
}

Reads Symbols::ComputeReads(Symbol& symbol) {
  if (symbol.role == Role::kUnknown) return {true, true, true};
  Body body;
  if (symbol.role == Role::kOutput) {
    if (symbol.formula() != nullptr) Visit(*symbol.formula(), &symbol, nullptr, body);
    return body.reads;
  }
  if (symbol.initial != nullptr) Visit(*symbol.initial->getMath(), nullptr, nullptr, body);
  const bool history = body.reads.history && !symbol.is_constant;
  if (!symbol.moves() && !body.reads.state && !history && symbol.species == nullptr) return {};
  symbol.role = Role::kVariable;
  const Reads reads{true, symbol.moves(), history};
  if (symbol.species == nullptr || symbol.has_rate_rule()) return reads;
  // It is the amount that stays as it is while the compartment changes. The initial assignment of a
  // size that stays may read this concentration.
  Symbol& size = *symbol.compartment;
  const bool may_dilute = symbol.is_concentration && (size.rule != nullptr || size.moves());
  const Reads of_size = may_dilute ? ReadsOf(size) : Reads{};
  if (!of_size.changes && !symbol.is_in_fast_reaction()) return reads;
  symbol.role = Role::kSpecies;
  symbol.amount = NewName(symbol.name + (symbol.is_in_fast_reaction() ? "_slow" : "_amount"));
  return {true, true, reads.history || of_size.history || symbol.is_in_fast_reaction()};
}

bool Symbols::IsClosed(const FunctionDefinition& function) { return BodyOf(function).is_closed; }

Symbols::Body Symbols::BodyOf(const FunctionDefinition& function) {
  if (const auto [known, is_new] = bodies_.try_emplace(&function); !is_new) {
    if (known->second) return *known->second;
    throw Refusal{Cat("the function ", Quoted(function.getId()), " calls itself")};
  }
  Body body;
  try {
    Visit(*function.getBody(), nullptr, &function, body);
  } catch (const Refusal&) {
    bodies_.erase(&function);
    throw;
  }
  return *(bodies_[&function] = body);
}

void Symbols::Visit(const ASTNode& node, const Symbol* reaction, const FunctionDefinition* function,
                    Body& body) {
  switch (node.getType()) {
    case AST_NAME:
      if (function != nullptr && function->getArgument(NameIn(node)) != nullptr) return;
      body.is_closed = false;
      body.reads |= ReadsOf(Get(NameIn(node), reaction));
      return;
    case AST_NAME_TIME:
      body.is_closed = false;
      body.reads |= {false, true, true};
      return;
    case AST_FUNCTION_DELAY:
    case AST_FUNCTION_RATE_OF:
      // What these read may be what they define.
      body = {{true, true, true}, false};
      return;
    case AST_FUNCTION: {
      const Body called = BodyOf(GetFunction(NameIn(node)));
      body.is_closed = body.is_closed && called.is_closed;
      body.reads |= called.reads;
      break;
    }
    default:
      break;
  }
  for (unsigned i = 0; i < node.getNumChildren(); ++i)
    Visit(*node.getChild(i), reaction, function, body);
}

}  // namespace malkus::sbml
