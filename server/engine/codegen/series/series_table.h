#pragma once

#include <cstdint>
#include <vector>

#include "server/engine/codegen/layout.h"

namespace malkus::codegen {

inline constexpr int kHighestOrder = 20;
// The series of an array this long, with a few others, overflow the CPU's first cache.
inline constexpr int kLongArray = 256;

// The polynomials of one step, in the work buffer. Row k holds the coefficients of order k:
//
//   states | sources | sums | kept | operands | guards | weights, or factors
//
// The *sources* are the non-linear functions of which the guards are linear combinations. The step
// size keeps their series accurate, as it does those of the states. The *sums* are the scalar,
// linear functions of arrays that the columns need, so that a row costs no loop over those arrays.
// The unknowns are among the sources. *Kept* are the residuals, and the delays' signals and lags.
// The *operands* are those of steep operations: see resolution.h.
// Weights are there only if the expansion is unrolled, and factors only if it is looped.
struct SeriesTable {
  // A series that is kept in the table.
  struct Entry {
    NodeId node = kNoNode;
    Block place;         // Within a row.
    NodeId form = node;  // What is computed for it: the same value, perhaps at less cost.
  };
  struct Section {
    std::int64_t begin = 0;  // Within a row.
    std::vector<Entry> entries;
    std::vector<Block> blocks;  // They cover the entries.
  };
  // An array whose coefficient of order k >= 1 is the sum over r < rank of a weight times a basis:
  // see separation.h. The weight is at `weights + r` in row k, and the basis at `place` in row 1 +
  // r.
  struct Separated {
    Block place;
    std::int64_t weights = 0;
    int rank = 0;
  };
  // Element m of `interior` is the sum over 0 < j < k of left[j][m] * right[k-j][m].
  struct Convolution {
    std::int64_t left = 0;  // Within a row.
    std::int64_t right = 0;
    std::int64_t count = 0;  // Padded.
    Address interior;
  };

  int order = 0;
  Address begin;
  std::int64_t stride = 0;
  Section states;
  Section sources;
  Section sums;
  Section kept;
  Section operands;
  Section guards;
  std::vector<Separated> separated;

  // A looped expansion makes one call for each order k >= 1. The caller does the convolutions
  // first.
  bool looped = false;
  std::vector<Convolution> convolutions;

  Address At(int k, std::int64_t offset) const { return begin + (k * stride + offset); }

  // All but the states.
  std::vector<Entry> DerivedEntries() const {
    std::vector<Entry> entries;
    for (const Section* section : {&sources, &sums, &kept, &operands, &guards}) {
      entries.insert(entries.end(), section->entries.begin(), section->entries.end());
    }
    return entries;
  }

  const Separated* SeparatedAt(std::int64_t offset) const {
    for (const Separated& each : separated) {
      if (offset >= each.place.offset && offset < each.place.offset + each.place.size) return &each;
    }
    return nullptr;
  }
};

// The scalars that the solver and the kernels pass each other, at the start of the work buffer.
enum class Slot : std::uint8_t {
  kOrder,          // In: k, for a looped expansion.
  kRadius,         // Out: see Kernels::measure.
  kStep,           // In: h.
  kLeastMargin,    // Out: over all guards.
  kError,          // Out: see Kernels::check.
  kUnresolved,     // Out: see Kernels::survey.
  kDoubtOfRates,   // Out: see Kernels::bound,
  kDoubtOfGuards,  // as for this.
  kStepStart,      // In: the time since the start at which the polynomials begin.
  kFirstRow,       // In: the number of the first row to compute.
  kCount,
};

inline Address AddressOf(Slot slot) { return {Buffer::kWork, static_cast<int>(slot)}; }

}  // namespace malkus::codegen
