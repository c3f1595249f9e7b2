#pragma once

#include <string_view>

#include "malkus/v1/model.pb.h"
#include "server/base/limits.h"

namespace malkus::fuzz {

// Small, so that each input is quick and the refusals are reached.
inline constexpr base::Limits kLimits = {
    .model_bytes = 64 << 10, .model_size = 500, .expression_nodes = 5'000};

// What follows a line "#import" is a second file, part.yaml.
v1::ModelSource SourceOfText(std::string_view text);

// A model is refused with a reason that can be sent, or else is whole: written as YAML or JSON, it
// reads back with the same equations.
void CheckRefusedOrWhole(const v1::ModelSource& source);

}  // namespace malkus::fuzz
