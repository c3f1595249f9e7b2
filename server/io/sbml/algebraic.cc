#include "server/io/sbml/algebraic.h"

#include <algorithm>
#include <vector>

#include "server/io/sbml/symbols.h"

namespace malkus::sbml {
namespace {

// A maximum matching, by augmenting paths (Kuhn 1955).
class RuleMatcher {
 public:
  explicit RuleMatcher(Symbols& symbols) : symbols_(symbols) {}

  void Add(const Rule& rule) {
    std::vector<Symbol*> free;
    Collect(*rule.getMath(), free);
    // One that has no value of its own is the likeliest to be meant.
    std::ranges::stable_partition(free,
                                  [](const Symbol* each) { return !each->has_start_value(); });
    candidates_[&rule] = std::move(free);
    absl::flat_hash_set<const Symbol*> tried;
    if (!Match(rule, tried)) {
      throw Refusal{
          "this algebraic rule has nothing left to determine: all that it reads is constant, or "
          "follows from other rules, reactions or events"};
    }
  }

 private:
  void Collect(const ASTNode& node, std::vector<Symbol*>& free) {
    if (node.getType() == AST_FUNCTION_RATE_OF || node.getType() == AST_FUNCTION_DELAY) return;
    for (unsigned i = 0; i < node.getNumChildren(); ++i) Collect(*node.getChild(i), free);
    if (node.getType() != AST_NAME) return;
    Symbol& symbol = symbols_.Get(NameIn(node));
    const bool is_free =
        symbol.role == Symbol::Role::kInput && !symbol.is_constant && !symbol.moves();
    if (is_free || symbol.role == Symbol::Role::kUnknown) free.push_back(&symbol);
  }

  bool Match(const Rule& rule, absl::flat_hash_set<const Symbol*>& tried) {
    for (const bool displaces : {false, true}) {
      for (Symbol* const symbol : candidates_.at(&rule)) {
        if (symbol->rule != nullptr &&
            !(displaces && tried.insert(symbol).second && Match(*symbol->rule, tried)))
          continue;
        symbol->rule = &rule;
        symbol->role = Symbol::Role::kUnknown;
        return true;
      }
    }
    return false;
  }

  Symbols& symbols_;
  absl::flat_hash_map<const Rule*, std::vector<Symbol*>> candidates_;
};

}  // namespace

void MatchAlgebraicRules(const Model& model, Symbols& symbols, Remarks& remarks) {
  RuleMatcher matcher(symbols);
  for (unsigned i = 0; i < model.getNumRules(); ++i) {
    const Rule& rule = *model.getRule(i);
    if (rule.isAlgebraic() && rule.isSetMath()) remarks.Try(rule, "", [&] { matcher.Add(rule); });
  }
}

bool HasHistory(const Symbol& unknown, Symbols& symbols) {
  std::vector<const Symbol*> open = {&unknown};
  absl::flat_hash_set<const Symbol*> seen = {&unknown};
  while (!open.empty()) {
    const Symbol& owner = *open.back();
    open.pop_back();
    const auto has_own_history = [&](const ASTNode& node) {
      if (node.getType() == AST_FUNCTION)
        return !symbols.IsClosed(symbols.GetFunction(NameIn(node)));
      if (node.getType() != AST_NAME)
        return node.getType() == AST_NAME_TIME || node.getType() == AST_FUNCTION_RATE_OF;
      Symbol& read = symbols.Get(NameIn(node), &owner);
      if (!symbols.ReadsOf(read).history) return false;
      if (read.role != Symbol::Role::kUnknown && read.role != Symbol::Role::kOutput) return true;
      if (seen.insert(&read).second) open.push_back(&read);
      return false;
    };
    if (HasNode(*owner.formula(), has_own_history)) return true;
  }
  return false;
}

}  // namespace malkus::sbml
