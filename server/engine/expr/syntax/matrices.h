#pragma once

#include <optional>
#include <string>

#include "server/engine/expr/syntax/build.h"

namespace malkus::expr {

// The language's operations on matrices. The caller has checked the shapes. Nothing is returned if
// the scope refuses the work.
class Matrices {
 public:
  Matrices(Graph& graph, Scope& scope) : graph_(graph), scope_(scope) {}

  // An array counts as a row on the left, and as a column on the right.
  std::optional<Value> Product(const Value& a, const Value& b);
  std::optional<Value> Transpose(const Value& a);
  // Nothing, with `is_singular` set, if `a` is constant and singular.
  std::optional<Value> Solve(const Value& a, const Value& b, bool& is_singular);

 private:
  bool IsTakenApart(const Value& a, std::int64_t work) const;

  Graph& graph_;
  Scope& scope_;
};

}  // namespace malkus::expr
