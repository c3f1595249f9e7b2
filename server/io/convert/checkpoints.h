#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/engine/solve/state/checkpoint.h"
#include "server/engine/solve/state/instant.h"
#include "server/engine/system/system.h"
#include "server/language/flatten/knobs.h"

namespace malkus::convert {

// What a live run's checkpoint holds beside the point.
struct LiveState {
  solve::LiveCheckpoint run;
  language::Settings settings;
};

// Eight bytes that name the format, the message in checkpoint.proto, and a checksum of both.
std::string EncodeCheckpoint(const solve::Checkpoint& checkpoint, const engine::System& system,
                             const LiveState* live = nullptr);

// Also reads the first format. INVALID_ARGUMENT unless the bytes are whole, and are those of a
// model with the same variables.
absl::StatusOr<solve::Checkpoint> DecodeCheckpoint(std::string_view bytes,
                                                   const engine::System& system,
                                                   LiveState* live = nullptr);

}  // namespace malkus::convert
