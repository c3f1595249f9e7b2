#pragma once

#include <array>
#include <cstdint>

#include "server/engine/codegen/series/series_table.h"

namespace malkus::solve {

// Reads a step's polynomials, whether or not they are separated.
struct TableView {
  const codegen::SeriesTable& layout;
  const double* rows;

  double At(int k, std::int64_t offset) const { return rows[k * layout.stride + offset]; }

  // Writes the coefficients of orders 0 to `order` of the series at that offset, times `scale`.
  // Returns their sum, which is finite only if they all are.
  double Read(std::int64_t offset, int order, double scale, double* __restrict c) const {
    double sum = c[0] = scale * At(0, offset);
    const auto fill = [&](std::int64_t first, const auto& coefficient) {
      const double* at = rows + first;
      for (int k = 1; k <= order; ++k) sum += c[k] = coefficient(at += layout.stride, k);
    };
    const codegen::SeriesTable::Separated* const separated = layout.SeparatedAt(offset);
    if (separated == nullptr) {
      fill(offset, [&](const double* at, int) { return scale * *at; });
      return sum;
    }
    // Two bases at a time. If there is only one, the second is the first again, times 0.
    for (int r = 0; r < separated->rank; r += 2) {
      const int other = r + 1 < separated->rank ? 1 : 0;
      const double a = scale * At(1 + r, offset);
      const double b = other * scale * At(1 + r + other, offset);
      fill(separated->weights + r, [&](const double* weights, int k) {
        const double terms = a * weights[0] + b * weights[other];
        return r == 0 ? terms : c[k] + terms;
      });
    }
    return sum;
  }

  double Coefficient(int k, std::int64_t offset) const {
    std::array<double, codegen::kHighestOrder + 1> c{};
    Read(offset, k, 1, c.data());
    return c[k];
  }
};

}  // namespace malkus::solve
