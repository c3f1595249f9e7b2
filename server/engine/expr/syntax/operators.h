#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "server/engine/expr/syntax/syntax.h"

namespace malkus::expr {

// From the loosest to the tightest.
enum class Binding : std::uint8_t {
  kOr,
  kAnd,
  kNot,
  kComparison,
  kSum,
  kProduct,
  kSign,
  kPower,
  kAtom,
};

struct Infix {
  Term::Kind kind;
  Binding binding;
  std::string_view text;
  std::string_view latex;
};

inline constexpr auto kInfixes = std::to_array<Infix>({
    {Term::Kind::kPower, Binding::kPower, "**", "^"},
    {Term::Kind::kMultiply, Binding::kProduct, "*", " \\, "},
    {Term::Kind::kDivide, Binding::kProduct, "/", "/"},
    {Term::Kind::kAdd, Binding::kSum, "+", " + "},
    {Term::Kind::kSubtract, Binding::kSum, "-", " - "},
    {Term::Kind::kLess, Binding::kComparison, "<", " < "},
    {Term::Kind::kLessEqual, Binding::kComparison, "<=", " \\le "},
    {Term::Kind::kGreater, Binding::kComparison, ">", " > "},
    {Term::Kind::kGreaterEqual, Binding::kComparison, ">=", " \\ge "},
    {Term::Kind::kEqual, Binding::kComparison, "==", " = "},
    {Term::Kind::kNotEqual, Binding::kComparison, "!=", " \\ne "},
    {Term::Kind::kAnd, Binding::kAnd, "and", " \\land "},
    {Term::Kind::kOr, Binding::kOr, "or", " \\lor "},
});

// For the kinds from kPower on, which the table lists in order.
constexpr const Infix& InfixOf(Term::Kind kind) {
  return kInfixes[static_cast<int>(kind) - static_cast<int>(Term::Kind::kPower)];
}

constexpr Binding Tighter(Binding binding) {
  return static_cast<Binding>(static_cast<int>(binding) + 1);
}

}  // namespace malkus::expr
