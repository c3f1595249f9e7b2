#pragma once

#include <google/protobuf/util/json_util.h>

#include <optional>
#include <string>

namespace malkus::cli {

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
