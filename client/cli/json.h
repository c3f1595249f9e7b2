#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace malkus::cli {

// Its keys stay in the order in which they were added.
using Json = nlohmann::ordered_json;

// On one line. A number that is not finite becomes null, and a byte that is not UTF-8 becomes
// U+FFFD.
inline std::string JsonText(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace malkus::cli
