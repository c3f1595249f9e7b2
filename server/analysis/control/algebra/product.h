#pragma once

#include <algorithm>

#include "server/analysis/control/algebra/matrix.h"
#include "server/base/poll.h"

namespace malkus::control {

// f(b), for an f that acts on each column alone and gives `rows` rows. It polls every few columns.
template <class Dense>
Dense ByColumns(Index rows, const Dense& b, const auto& f) {
  constexpr Index kColumnsAtOnce = 48;
  Dense result(rows, b.cols());
  for (Index j = 0; j < b.cols(); j += kColumnsAtOnce) {
    base::Poll();
    const Index count = std::min(kColumnsAtOnce, b.cols() - j);
    result.middleCols(j, count) = f(Dense(b.middleCols(j, count)));
  }
  return result;
}

// a b, for matrices that may take long.
template <class Dense>
Dense Product(const Dense& a, const Dense& b) {
  return ByColumns(a.rows(), b, [&](const Dense& some) { return Dense(a * some); });
}

}  // namespace malkus::control
