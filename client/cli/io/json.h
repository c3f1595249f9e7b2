#pragma once

#include <google/protobuf/util/json_util.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace malkus::cli {

// Its keys stay in the order in which they were added.
using Json = nlohmann::ordered_json;

// On one line. A number that is not finite becomes null, and a byte that is not UTF-8 becomes
// U+FFFD.
inline std::string JsonText(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// One line of protobuf's JSON, with the fields named as in the .proto files. Nothing if the
// message nests more than 64 deep, where protobuf gives up.
inline std::optional<std::string> MessageJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  options.always_print_primitive_fields = true;
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(message, &json, options).ok()) return {};
  return json + "\n";
}

}  // namespace malkus::cli
