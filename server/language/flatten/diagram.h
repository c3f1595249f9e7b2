#pragma once

#include <cstdint>

#include "malkus/v1/model.pb.h"
#include "server/language/flatten/network.h"

namespace malkus::language {

// Gives each component that the response lists its diagram, as far as they fit in `most_bytes`.
void AddDiagrams(const Network& network, std::int64_t most_bytes, v1::CheckModelResponse& response);

}  // namespace malkus::language
