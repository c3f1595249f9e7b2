#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "server/engine/expr/op.h"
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
  Op op;  // For > and >=, that of the operands exchanged. @ has none.
  Binding binding;
  std::string_view text;
  std::string_view latex;
};

inline constexpr auto kInfixes = std::to_array<Infix>({
    {Term::Kind::kPower, Op::kPower, Binding::kPower, "**", "^"},
    {Term::Kind::kMultiply, Op::kMultiply, Binding::kProduct, "*", " \\, "},
    {Term::Kind::kDivide, Op::kDivide, Binding::kProduct, "/", "/"},
    {Term::Kind::kMatrixProduct, Op::kConstant, Binding::kProduct, "@", " \\, "},
    {Term::Kind::kAdd, Op::kAdd, Binding::kSum, "+", " + "},
    {Term::Kind::kSubtract, Op::kSubtract, Binding::kSum, "-", " - "},
    {Term::Kind::kLess, Op::kLess, Binding::kComparison, "<", " < "},
    {Term::Kind::kLessEqual, Op::kLessEqual, Binding::kComparison, "<=", " \\le "},
    {Term::Kind::kGreater, Op::kLess, Binding::kComparison, ">", " > "},
    {Term::Kind::kGreaterEqual, Op::kLessEqual, Binding::kComparison, ">=", " \\ge "},
    {Term::Kind::kEqual, Op::kEqual, Binding::kComparison, "==", " = "},
    {Term::Kind::kNotEqual, Op::kNotEqual, Binding::kComparison, "!=", " \\ne "},
    {Term::Kind::kAnd, Op::kAnd, Binding::kAnd, "and", " \\land "},
    {Term::Kind::kOr, Op::kOr, Binding::kOr, "or", " \\lor "},
});

// For the kinds from kPower on, which the table lists in order.
constexpr const Infix& InfixOf(Term::Kind kind) {
  return kInfixes[static_cast<int>(kind) - static_cast<int>(Term::Kind::kPower)];
}

constexpr Binding Tighter(Binding binding) {
  return static_cast<Binding>(static_cast<int>(binding) + 1);
}

}  // namespace malkus::expr
