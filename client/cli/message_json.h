#pragma once

#include <google/protobuf/util/json_util.h>

#include <string>

namespace malkus::cli {

// One line of protobuf's JSON, with the fields named as in the .proto files.
inline std::string MessageJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  options.always_print_primitive_fields = true;
  std::string json;
  // It fails only past 64 levels of nesting.
  const bool written = google::protobuf::util::MessageToJsonString(message, &json, options).ok();
  return written ? json + "\n" : "{\"error\": \"nested too deeply for JSON\"}\n";
}

}  // namespace malkus::cli
