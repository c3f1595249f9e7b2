#pragma once

#include <cstddef>
#include <string>

#include "absl/status/status.h"

namespace google::protobuf {
class Descriptor;
class Message;
}  // namespace google::protobuf

namespace malkus::convert {

// gRPC drops a status whose metadata pass 8 KB, and the client sees another error in its place.
// Details are given this much of it, and larger ones are left out.
inline constexpr std::size_t kDetailBytes = 2'800;

// Valid UTF-8 that takes at most `budget` bytes of metadata. A longer text loses its middle.
std::string FitText(std::string text, std::size_t budget);

// Adds a structured detail, which reaches the client with the status.
absl::Status WithDetail(absl::Status status, const google::protobuf::Message& detail);

// A status as gRPC carries it, with its mentions resolved for that type of request.
struct WireStatus {
  std::string message;  // Valid UTF-8, shortened to fit.
  std::string details;  // A serialised google.rpc.Status, or empty.
};
WireStatus ToWire(const absl::Status& status, const google::protobuf::Descriptor& request);

}  // namespace malkus::convert
