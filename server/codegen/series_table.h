#pragma once

#include <cstdint>
#include <vector>

#include "server/codegen/layout.h"

namespace malkus::codegen {

// The polynomials of one step, in the work buffer. Row k holds the coefficients of order k:
//
//   states | sources | sums | guards | left factors | right factors
//
// The *sources* are the non-linear functions of which the guards are linear combinations. The step
// size keeps their series accurate, as it does those of the states. The *sums* are the scalar,
// linear functions of arrays that the columns need, so that a row costs no loop over those arrays.
// Factors are there only if the expansion is looped.
struct SeriesTable {
  // A series that is kept in the table.
  struct Entry {
    NodeId node = kNoNode;
    Block place;  // Within a row.
  };
  struct Section {
    std::int64_t begin = 0;  // Within a row.
    std::vector<Entry> entries;
    std::vector<Block> blocks;  // They cover the entries.
  };

  int order = 0;
  Address begin;
  std::int64_t stride = 0;
  Section states;
  Section sources;
  Section sums;
  Section guards;

  // A looped expansion makes one call for each order k >= 1. Before it, the caller sets element m
  // of `interior` to the sum over 0 < j < k of left[j][m] * right[k-j][m].
  bool looped = false;
  std::int64_t left = 0;
  std::int64_t right = 0;
  std::int64_t factor_count = 0;  // Padded.
  Address interior;

  Address At(int k, std::int64_t offset) const { return begin + (k * stride + offset); }
};

// The scalars that the solver and the kernels pass each other, at the start of the work buffer.
enum class Slot : std::uint8_t {
  kOrder,           // In: k, for a looped expansion.
  kNextToLastNorm,  // Out: the largest coefficient of order P - 1, in tolerances,
  kLastNorm,        // and of order P.
  kStep,            // In: h.
  kLeastMargin,     // Out: over all guards.
  kError,           // Out: see Kernels::check.
  kStepStart,       // In: the time since the start at which the polynomials begin.
  kFirstRow,        // In: the number of the first row to compute.
  kRowFault,        // Out: NaN if a value of those rows is not finite, else 0.
  kCount,
};

inline Address AddressOf(Slot slot) { return {Buffer::kWork, static_cast<int>(slot)}; }

// The value at x of the block's polynomials, or of their derivatives.
Expr Polynomial(const SeriesTable& table, Block block, Expr x, bool derivative = false);

// c[0] + c[1] x + ..., as two interleaved Horner chains, which halves the latency.
Expr Horner(const std::vector<Expr>& c, Expr x);

}  // namespace malkus::codegen
