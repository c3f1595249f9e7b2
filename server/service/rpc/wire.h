#pragma once

#include <grpcpp/support/byte_buffer.h>

#include "absl/status/status.h"

namespace google::protobuf {
class Message;
}

namespace malkus::service {

// INVALID_ARGUMENT for bytes that are no such message. It polls as it goes, since two bytes on the
// wire can be hundreds in memory.
absl::Status Parse(const grpc::ByteBuffer& bytes, google::protobuf::Message& message);

}  // namespace malkus::service
