#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/base/poll.h"
#include "server/engine/expr/syntax/operators.h"
#include "server/engine/expr/syntax/syntax.h"

// What printing as text and as LaTeX have in common.
namespace malkus::expr {

// A printed subexpression, and how tightly it holds together.
struct Fragment {
  std::string text;
  Binding binding = Binding::kAtom;
};

// `print(term, operands)` may move from the operands, so that a long sum takes linear time.
template <typename Print>
std::string LayOut(const Syntax& syntax, const Print& print) {
  std::vector<Fragment> stack;
  for (const Term& term : syntax.terms) {
    base::Poll();
    Fragment fragment = print(term, std::span(stack).last(term.count));
    stack.resize(stack.size() - term.count);
    stack.push_back(std::move(fragment));
  }
  return std::move(stack.back().text);
}

inline std::string Join(std::span<const Fragment> fragments, std::string_view separator) {
  std::string text;
  for (const Fragment& each : fragments) {
    if (&each != fragments.data()) text += separator;
    text += each.text;
  }
  return text;
}

inline bool LeftNeedsBrackets(const Infix& infix, const Fragment& left) {
  const bool chains = infix.binding != Binding::kPower && infix.binding != Binding::kComparison;
  return chains ? left.binding < infix.binding : left.binding <= infix.binding;
}

// a + (b + c) keeps its brackets, since they change the rounding.
inline bool RightNeedsBrackets(const Infix& infix, const Fragment& right) {
  if (infix.binding >= Binding::kSum && right.text.starts_with('-')) return true;
  return infix.binding == Binding::kPower ? right.binding < infix.binding
                                          : right.binding <= infix.binding;
}

}  // namespace malkus::expr
