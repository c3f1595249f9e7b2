#pragma once

#include <grpcpp/support/byte_buffer.h>

#include "absl/status/status.h"

namespace google::protobuf {
class Descriptor;
class Message;
}  // namespace google::protobuf

namespace malkus::service {

// INVALID_ARGUMENT for bytes that are no such message. It polls as it goes, since two bytes on the
// wire can be hundreds in memory.
absl::Status Parse(const grpc::ByteBuffer& bytes, google::protobuf::Message& message);

// The bytes of a response to that type of request, with its mentions resolved.
grpc::Slice Serialize(const google::protobuf::Message& response,
                      const google::protobuf::Descriptor& request);

}  // namespace malkus::service
