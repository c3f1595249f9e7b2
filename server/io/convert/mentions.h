#pragma once

#include <string>

#include "malkus/v1/mention.pb.h"

// Turns the marks of base::Mention() into what a client gets: the field's path in the text, as in
// "give `options.t_end`", and a v1::Mention that says where it stands.
namespace malkus::convert {

// In every text of the message and of those within it. `request` is the type of the call's request.
void ResolveMentions(const google::protobuf::Descriptor& request,
                     google::protobuf::Message& message);

// In one text. The mentions do not say which text that is.
v1::Mentions ResolveMentions(const google::protobuf::Descriptor& request, std::string& text);

}  // namespace malkus::convert
