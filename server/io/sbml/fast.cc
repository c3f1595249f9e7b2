#include "server/io/sbml/fast.h"

#include <algorithm>
#include <array>
#include <utility>

namespace malkus::sbml {
namespace {

bool IsChangedBy(const Symbol& species, const Symbol& reaction) {
  return std::ranges::count(species.shares, &reaction, &Symbol::Share::reaction) > 0;
}

// By the file's numbers alone. A species may stand on both sides.
double NominalGain(const Symbol& species, const Symbol& reaction) {
  double gain = 0;
  for (const auto& [by, reference, sign] : species.shares) {
    if (by == &reaction)
      gain += sign * (reference->isSetStoichiometry() ? reference->getStoichiometry() : 1);
  }
  return gain;
}

}  // namespace

// An extent that grew over the whole run would be undone if its reaction were switched off, and
// would count anew with a new stoichiometry.
FastReactions::FastReactions(Symbols& symbols, Formulas& formulas, Remarks& remarks)
    : symbols_(symbols), formulas_(formulas) {
  if (remarks.failed()) return;
  for (Symbol& species : symbols.all()) {
    for (const Symbol::Share& share : species.shares) {
      Symbol& reaction = *share.reaction;
      if (reaction.extent.empty()) continue;
      std::vector<Symbol*>& changed = species_[&reaction];
      if (changed.empty() || changed.back() != &species) changed.push_back(&species);
      remarks.Try(*reaction.element, reaction.name, [&] {
        reaction.hands_over =
            reaction.hands_over || Changes(*share.reference) || MayBeSwitchedOff(reaction);
      });
    }
  }
}

bool FastReactions::Changes(const SpeciesReference& stoichiometry) {
  if (!stoichiometry.isSetStoichiometryMath())
    return stoichiometry.isSetId() && symbols_.ReadsOf(symbols_.Get(stoichiometry.getId())).changes;
  const ASTNode* formula = stoichiometry.getStoichiometryMath()->getMath();
  return formula != nullptr && symbols_.ReadsOf(*formula).changes;
}

bool FastReactions::MayBeSwitchedOff(Symbol& reaction) {
  return HasNode(*reaction.formula(), [&](const ASTNode& node) {
    if (node.getType() != AST_NAME) return node.getType() == AST_NAME_TIME;
    Symbol& read = symbols_.Get(NameIn(node), &reaction);
    return !IsChangedBy(read, reaction) && read.element->getTypeCode() != SBML_COMPARTMENT &&
           symbols_.ReadsOf(read).changes;
  });
}

Text FastReactions::Residual(Symbol& reaction) {
  const auto may_follow_extent = [&](const ASTNode& node) {
    if (node.getType() != AST_NAME) return false;
    Symbol& read = symbols_.Get(NameIn(node), &reaction);
    const bool is_computed =
        read.role == Symbol::Role::kOutput || read.role == Symbol::Role::kUnknown;
    return read.is_in_fast_reaction() || (is_computed && symbols_.ReadsOf(read).state);
  };
  if (!HasNode(*reaction.formula(), may_follow_extent))
    throw Refusal{"this fast reaction has no equilibrium: its rate reads none of its species"};
  // A rate constant that is lost in rounding beside any real one. It keeps the extent at 0 where
  // the rate is 0 for any amounts.
  constexpr char kFaintPull[] = "1e-30";
  return Minus({reaction.name}, Times({kFaintPull}, {reaction.extent}));
}

// A kinetic law may also be zero at negative amounts, or behind the start. So a fast reaction that
// stands alone is first guessed to run in its own direction until a species is used up.
Text FastReactions::GuessOfExtent(Symbol& reaction) {
  const Scope scope = Scope::At(Scope::Era::kGuess);
  std::array<std::vector<Text>, 2> rooms;  // Forwards, and backwards.
  for (Symbol* const species : species_[&reaction]) {
    const double gain = NominalGain(*species, reaction);
    Text per_turn{"0"};
    for (const Symbol::Share& share : species->shares) {
      if (share.reaction->extent.empty()) continue;
      if (share.reaction != &reaction) return {"0"};
      per_turn = (share.sign * gain > 0 ? Plus : Minus)(std::move(per_turn),
                                                        formulas_.Yield(*species, share, scope));
    }
    if (gain == 0) continue;
    rooms[gain > 0 ? 1 : 0].push_back(
        Over(formulas_.StartOf(*species, /*as_amount=*/true, scope), std::move(per_turn)));
  }
  const auto least = [](const std::vector<Text>& all) {
    return all.empty() ? Text{"0"} : all.size() == 1 ? all[0] : Call("min", all);
  };
  return Call("if", {Infix(formulas_.ValueOf(reaction, scope), ">", {"0"}), least(rooms[0]),
                     Minus({"0"}, least(rooms[1]))});
}

}  // namespace malkus::sbml
