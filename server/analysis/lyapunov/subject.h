#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/codegen/structure.h"
#include "server/engine/solve/state/options.h"
#include "server/engine/system/system.h"

namespace malkus::lyapunov {

// A model with the tangents that give its exponents. Any number of runs can share it.
struct Subject {
  // One of the numbers that the model's future depends on.
  struct Coordinate {
    bool is_held =
        false;  // Whether these places are among a checkpoint's held values or its state.
    std::int64_t place = 0;
    std::int64_t tangent = 0;  // Along the first direction. The next is `stride` further on.
    std::int64_t stride = 0;
    int group = 0;  // The elements of an array have one, since they have one unit.
  };

  // An element of a delay that has a lag. Its past belongs to the state too.
  struct Tap {
    std::int64_t tangent = 0;  // Among a checkpoint's histories.
    expr::NodeId lag = expr::kNoNode;
    int element = 0;
    int group = 0;
  };

  // Its columns are what only rows can tell the size of: the held values among the coordinates, and
  // then the taps' signals.
  std::shared_ptr<const engine::System> system;
  std::shared_ptr<const codegen::Structure> structure;
  std::vector<Coordinate> coordinates;
  std::vector<Tap> taps;  // If there are any, there is one direction.
  int groups = 0;
  int directions = 0;
};

// With no count, it has as many directions as coordinates, but 10 at most. INVALID_ARGUMENT for a
// model whose exponents cannot be found.
absl::StatusOr<std::shared_ptr<const Subject>> SubjectOf(engine::System system,
                                                         const solve::RunOptions& options,
                                                         std::optional<std::int64_t> count);

}  // namespace malkus::lyapunov
