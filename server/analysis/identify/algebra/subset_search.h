#pragma once

#include <cstddef>
#include <vector>

#include "server/analysis/identify/algebra/factor.h"

namespace malkus::identify {

// Some columns of a factor, ascending, and the squared residual of least squares on them.
struct Subset {
  std::vector<int> columns;
  double chi2 = 0;
};

// For each size from 0 to `largest`, or to the rank, the best subset that forward selection,
// backward elimination and single swaps find. Of equally good columns the first wins, so a simple
// term beats its collinear relatives.
std::vector<Subset> SearchSubsets(const Factor& factor, std::size_t largest);

// The size that minimises chi2 + price * size.
std::size_t CheapestSize(const std::vector<Subset>& path, double price);

}  // namespace malkus::identify
