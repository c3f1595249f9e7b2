#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/analysis/calibrate/petab/sheet.h"
#include "server/analysis/calibrate/search/formula.h"
#include "server/engine/expr/syntax/syntax.h"

namespace malkus::calibrate::petab {

// A formula of the observable table. It is in the model language, with what else PEtab's tools
// take: ln, log2, pow, piecewise, arcsin and its kin, the comparisons by name, and C's logic. Here
// pi is a name, since a model may have that id.
struct Written {
  Cell cell;
  expr::Syntax syntax;
};

// Reports a fault, and then has no terms.
Written ParseFormula(const Cell& cell, const base::Limits& limits);

struct Compiled {
  Formula formula;
  std::vector<Cell> arguments;  // Each is its name, where that first stands.
};

// Where the formula has the name `inner_name`, it means `inner`. Nothing after a fault.
std::optional<Compiled> Compile(const Written& written, std::string_view inner_name = {},
                                const Written* inner = nullptr);

}  // namespace malkus::calibrate::petab
