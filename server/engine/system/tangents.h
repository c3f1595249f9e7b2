#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "server/engine/expr/tangent.h"
#include "server/engine/system/system.h"

// Forward sensitivities. A system with tangents carries, beside each variable, held value, delay
// and column, its derivatives along some directions. They are parts like any other, in the pieces
// of expr::Tangent, but their formulas here are stand-ins. The true ones depend on the modes of
// switches, so the compiler writes them: see codegen/rewrite/tangent_equations.h.
namespace malkus::engine {

System WithTangents(System system, std::vector<Tangents::Direction> directions);

// A direction moves its parameter by this much, so that a variable's tangent has the variable's
// unit and a stated atol suits both. The columns are divided by it again.
inline double StrideOf(double parameter) { return parameter != 0 ? std::abs(parameter) : 1; }

// Gives the parameters their tangents. Returns the strides, as the tangent of a scalar.
expr::NodeId SeedParameters(const Tangents& tangents, expr::Graph& graph, expr::Tangent& tangent);

// Where a derivative lies among the elements of all variables, or of all columns. The model's own
// have `total` elements, and the one in question has `count` of them from `first` on.
constexpr std::int64_t TangentIndex(std::int64_t total, int directions, std::int64_t first,
                                    std::int64_t count, std::int64_t element, int direction) {
  return total + first * directions + direction * count + element;
}

// Of an element of a column: "x", "m[3]" or "d(m[3])/d(k)".
std::string Heading(const System& system, std::size_t column, std::int64_t element);

}  // namespace malkus::engine
