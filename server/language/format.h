#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "malkus/v1/model.pb.h"
#include "server/engine/expr/text.h"

namespace malkus::language {

// The version of the model format that is written, and the highest that is read.
inline constexpr std::uint32_t kFormat = 1;

// The "@type" of a JSON file that holds the Model message itself.
inline constexpr std::string_view kModelTypeUrl = "type.googleapis.com/malkus.v1.Model";

inline std::string NewerFormat(std::uint32_t format) {
  return expr::Cat("the model has format ", format, ", but this server reads only format ", kFormat,
                   "; it needs a newer Malkus");
}

inline bool IsQueued(const v1::Event& event) {
  return !event.delay().empty() || !event.priority().empty() || event.has_persistent() ||
         event.values() != v1::EVENT_VALUES_UNSPECIFIED || !event.scale().empty();
}

}  // namespace malkus::language
