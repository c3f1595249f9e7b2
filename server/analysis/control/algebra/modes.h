#pragma once

#include <functional>
#include <optional>

#include "server/analysis/control/algebra/spectrum.h"

namespace malkus::control {

struct Mode {
  Complex eigenvalue;
  Vector shares;  // The size of each state in the mode's left eigenvector.
};

// Of the modes of x' = a x + b u that no input moves, the rightmost whose eigenvalue `matters`.
// That predicate also takes a margin, by which it should widen its region. Couplings below
// `tolerance`, relative to a or to a column of b, count as none. With a' and q in place of a and b,
// it finds a mode that the cost q does not see.
//
// Only the modes near the region are examined. They are usually few, and the chain of products
// that reaches them is then too short for rounding to fake a coupling.
std::optional<Mode> UnreachableMode(const Matrix& a, const Matrix& b, double tolerance,
                                    const std::function<bool(Complex, double margin)>& matters);

}  // namespace malkus::control
