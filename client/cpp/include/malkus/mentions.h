#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "malkus/v1/mention.pb.h"

namespace malkus::client {

// The server's messages name fields of the request, as in "give `options.t_end`". This gives what
// your users know a field as, such as a flag or a label, or "" to keep the server's words:
//
//   options.field_namer = [](const v1::Mention& mention) {
//     return mention.field().ends_with("t_end") ? "the end time" : "";
//   };
using FieldNamer = std::function<std::string(const v1::Mention&)>;

// Puts the names into every text of a response. Its `mentions` then say where those stand.
void NameFields(google::protobuf::Message& response, const FieldNamer& namer);

// The same for an error's message and details.
absl::Status NameFields(const absl::Status& error, const FieldNamer& namer);

}  // namespace malkus::client
