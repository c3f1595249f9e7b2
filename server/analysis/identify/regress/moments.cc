#include "server/analysis/identify/regress/moments.h"

#include <algorithm>
#include <array>
#include <utility>

#include "server/analysis/identify/algebra/indices.h"
#include "server/analysis/identify/algebra/simd.h"
#include "server/analysis/identify/regress/term_values.h"
#include "server/base/zeros.h"

namespace malkus::identify {
namespace {

// Twelve sums and their operands just fill AVX2's sixteen registers.
constexpr std::size_t kTileRows = 3;
constexpr std::size_t kTileColumns = 4;

// Adds the products of up to kTileRows of the block's columns with many others.
MALKUS_VECTORISED void AddStrip(const double* block, std::span<const int> rows,
                                std::span<const int> columns, double* sums, std::size_t width) {
  const auto column = [block](std::span<const int> list, std::size_t i) {
    return block + kBlockRows * list[std::min(i, list.size() - 1)];
  };
  const std::array<const double*, kTileRows> a = {column(rows, 0), column(rows, 1),
                                                  column(rows, 2)};
  for (std::size_t first = 0; first < columns.size(); first += kTileColumns) {
    const std::array<const double*, kTileColumns> b = {
        column(columns, first), column(columns, first + 1), column(columns, first + 2),
        column(columns, first + 3)};
    Lanes tile[kTileRows][kTileColumns] = {};  // NOLINT(*-c-arrays): std::array drops attributes.
    for (std::size_t i = 0; i < kBlockRows; i += kLanes) {
#pragma GCC unroll 4
      for (std::size_t c = 0; c < kTileColumns; ++c) {
#pragma GCC unroll 3
        for (std::size_t r = 0; r < kTileRows; ++r) tile[r][c] += At(a[r] + i) * At(b[c] + i);
      }
    }
#pragma GCC unroll 3
    for (std::size_t r = 0; r < kTileRows; ++r) {
#pragma GCC unroll 4
      for (std::size_t c = 0; c < kTileColumns; ++c) {
        if (r < rows.size() && first + c < columns.size()) {
          sums[rows[r] * width + columns[first + c]] += Total(tile[r][c]);
        }
      }
    }
  }
}

}  // namespace

Moments::Moments(const Library& library, int variables, int states)
    : library_(library),
      width_(library.size() + states),
      rectangles_(variables),
      sums_(base::Zeros(library.size() * width_)) {
  for (int term = 0; term < library.polynomial_count(); ++term) {
    const std::vector<int>& factors = library[term].factors;
    for (int v = 0; !factors.empty() && v <= factors.front(); ++v) {
      rectangles_[v].columns.push_back(term);
    }
    if (std::ssize(factors) == library.degree()) {
      if (!factors.empty()) rectangles_[factors.back()].rows.push_back(term);
      continue;
    }
    std::vector<int>& times = times_.emplace_back(variables);
    for (int v = factors.empty() ? 0 : factors.back(); v < variables; ++v) {
      std::vector<int> longer = factors;
      longer.push_back(v);
      times[v] = library.Monomial(longer);
    }
  }
  Rectangle rest = {Indices(library.size()), Indices(width_)};
  rest.columns.erase(rest.columns.begin() + 1, rest.columns.begin() + library.polynomial_count());
  rectangles_.push_back(std::move(rest));
}

void Moments::Add(const double* block) {
  for (const Rectangle& rectangle : rectangles_) {
    for (std::span<const int> rows = rectangle.rows; !rows.empty();) {
      const std::size_t count = std::min(kTileRows, rows.size());
      AddStrip(block, rows.first(count), rectangle.columns, sums_.data(), width_);
      rows = rows.subspan(count);
      base::Poll();
    }
  }
}

double Moments::operator()(int term, int column) const {
  if (column >= library_.polynomial_count()) return sums_[term * width_ + column];
  if (term >= library_.polynomial_count()) return sums_[column * width_ + term];
  const std::vector<int>& a = library_[term].factors;
  const std::vector<int>& b = library_[column].factors;
  int head = 0;
  int tail = 0;
  for (std::size_t i = 0, j = 0; i + j < a.size() + b.size();) {
    int& part = std::cmp_less(i + j, library_.degree()) ? head : tail;
    part = times_[part][j == b.size() || (i < a.size() && a[i] <= b[j]) ? a[i++] : b[j++]];
  }
  return sums_[head * width_ + tail];
}

}  // namespace malkus::identify
