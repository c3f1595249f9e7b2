#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/expr/syntax/operators.h"
#include "server/io/export/c/symbols.h"

namespace malkus::exporter {

// Writes one C function. What has a name in the model, or is used twice, becomes a local variable,
// and an operation on arrays becomes a loop over i. The arguments `par`, `t` and `state` hold the
// leaves, and `rate` holds a direction.
class CFunction {
 public:
  enum class Kind : std::uint8_t {
    kPlain,
    kSwitched,  // Whatever jumps or kinks gets a switch in the argument `sw`.
    // Whatever varies is a `range` of values, and the switches keep their modes. Its variables have
    // none of the model's names, which could hide the operations on ranges.
    kRanges,
    kDevice,  // Plain C in the symbols' `real`, with no switch and none of the solver's helpers.
  };

  // Writes the statements that the roots need.
  CFunction(CSymbols& symbols, std::span<const expr::NodeId> roots, Kind kind);

  // The expression of a root, or of its element i. Ask once for each time that it is among the
  // roots.
  std::string ValueOf(expr::NodeId root) const { return terms_.at(root).text; }
  // The same as 1 or 0.
  std::string TruthOf(expr::NodeId root);
  // The same as a range, even if it is constant.
  std::string RangeOf(expr::NodeId id);

  // Adds a statement, in a loop over i unless `size` is that of a scalar.
  void Add(std::string_view statement, int size = expr::kScalar);
  // Adds `array[offset] = value;`, or a loop that fills the elements from there.
  void Store(std::string_view array, std::string_view offset, int size, std::string_view value);

  // `head` is all before the bracket. The argument `par` comes first, and then those declared here.
  std::string Finish(std::string_view head, std::vector<std::string> arguments) const;

 private:
  struct Term {
    std::string text;
    expr::Binding binding = expr::Binding::kAtom;
    std::string array;  // If its elements lie in memory: where.
    std::string parts;  // If it is a sum: "a, b" such that it is a - b.
    std::string truth;  // If it is a device's condition: the same as a C int.
  };

  Term Translate(expr::NodeId id);
  Term Leaf(expr::NodeId id);
  Term Arithmetic(expr::NodeId id);
  Term Power(expr::NodeId id);
  Term Branching(expr::NodeId id);
  Term Reduction(expr::NodeId id);
  Term Store(expr::NodeId id, const Term& term);

  bool IsRange(expr::NodeId id) const { return kind_ == Kind::kRanges && graph_[id].varies; }
  const char* TypeOf(expr::NodeId id) const {
    return IsRange(id) ? "range" : symbols_.real.c_str();
  }
  Term TranslateRange(expr::NodeId id);
  std::string RangeCall(expr::NodeId id, std::string_view name, int switches_each = 0);
  std::string RangeOfJump(expr::NodeId id);

  Term PlainBranching(expr::NodeId id);
  std::string PlainTruthOf(expr::NodeId id) const;

  static const char* ComparisonName(expr::Op op);
  const Term& Operand(expr::NodeId id, int which) const {
    return terms_.at(graph_.operand(id, which));
  }
  std::string PartsOf(expr::NodeId id) const;
  std::string SizeOfTerms(expr::NodeId id, int depth) const;
  std::string RootBase(expr::NodeId base);
  std::string Operation(const std::string& name, std::initializer_list<std::string_view> arguments);
  std::string Switch(expr::NodeId id, int size, int each = 1, bool of_truth = false);
  std::string NewName(expr::NodeId id);

  CSymbols& symbols_;
  const expr::Graph& graph_;
  Kind kind_;
  CNames names_;
  absl::flat_hash_map<expr::NodeId, Term> terms_;
  std::string body_;
  int unnamed_ = 0;
  std::int64_t stack_elements_ = 0;
};

// "offset", "offset + i" or "i".
std::string CIndex(std::string_view offset, int size);

}  // namespace malkus::exporter
