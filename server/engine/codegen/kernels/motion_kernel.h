#pragma once

#include <cstdint>
#include <vector>

#include "server/engine/codegen/kernel.h"
#include "server/engine/expr/tangent.h"
#include "server/engine/system/system.h"

namespace malkus::codegen {

struct Program;

// Where the pieces of a tangent lie in a buffer.
struct TangentPlaces {
  std::int64_t first = 0;
  std::int64_t stride = 1;

  std::int64_t At(std::int64_t element, int direction) const {
    return first + element + direction * stride;
  }
};

// How a formula changes at the point, with time and along the directions. The places are in the
// work buffer.
struct Motion {
  int size = kScalar;
  bool is_still = true;  // Along the directions. It then has no tangent.
  std::int64_t value = 0;
  std::int64_t speed = 0;
  TangentPlaces tangent;
};

// All that the jumps of the tangents depend on: see solve::Saltation.
struct Motions {
  struct Switch {
    Motion guard;
    Motion mix;
    bool is_plain_sign = false;  // A rate's, which only arithmetic reads.
  };
  struct Event {
    std::vector<int> switches;  // Those that its condition reads,
    std::vector<Motion> timed;  // and the differences of its timed comparisons.
    Motion phase;               // If it is periodic: the number of periods so far.
    Motion delay;
    std::vector<Motion> scales;
    std::vector<Motion> values;
  };

  std::vector<Switch> switches;
  std::vector<Event> events;
  std::vector<Motion> clocks;  // Their phases.
  // These are of the model's own, and only the lags have tangents.
  std::vector<Motion> next_held;
  std::vector<Motion> lags;
  std::vector<Motion> columns;  // Only if an event can write a row.
};

// Kernels::motion. It fills in Program::motions.
KernelSource WriteMotionKernel(const engine::Tangents& own, expr::Tangent& tangent,
                               Program& program, Allocator& work);

}  // namespace malkus::codegen
