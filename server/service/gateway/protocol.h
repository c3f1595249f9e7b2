#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/service/gateway/http/message.h"

namespace malkus::gateway {

// How one call's messages and status travel over HTTP. The specifications are
// connectrpc.com/docs/protocol and gRPC's doc/PROTOCOL-WEB.md.
class Protocol {
 public:
  enum class Kind : std::uint8_t {
    kConnectUnary,
    kConnectStream,
    kGrpcWeb,
    kGrpcWebText,  // The same in base64.
    // For curl, which cannot write an envelope: a stream asked for as if it were a unary call, and
    // answered with one message a line. Connect's own answer, 415, is there so that no plain client
    // takes a failed stream for a success. Here an error status or a cut response sees to that.
    kJsonLines,
  };

  // By the content type. None is one that a page may send to another origin without asking first.
  static std::optional<Protocol> Choose(const Request& request, bool server_streams);
  // The content types that Choose() takes, for a message.
  static std::string Choices(bool server_streams);

  bool json() const { return json_; }
  // The response is its one message, so that must wait for the status.
  bool sends_whole() const { return kind_ == Kind::kConnectUnary; }
  // A body that holds a message of that size.
  std::size_t BodyBytes(std::size_t message_bytes) const;

  // The client's timeout, if it has one. An error if a header asks for what cannot be done.
  absl::StatusOr<std::optional<std::chrono::microseconds>> ReadHeaders(
      const Request& request) const;
  // The request's one message.
  absl::StatusOr<std::string> Unwrap(std::string body) const;

  // The part that carries a message.
  Response Wrap(std::string message) const { return Part(0, std::move(message)); }
  // The last part. `details` is a google.rpc.Status or empty, and `first` says that no part has
  // gone before. If sends_whole(), it is for errors only.
  Response End(const absl::Status& status, const std::string& details, bool first) const;

 private:
  Protocol(Kind kind, bool json, std::string_view response_type)
      : kind_(kind), json_(json), response_type_(response_type) {}

  bool grpc_web() const { return kind_ == Kind::kGrpcWeb || kind_ == Kind::kGrpcWebText; }
  Response Part(std::uint8_t flags, std::string payload) const;

  Kind kind_;
  bool json_;
  std::string_view response_type_;
};

// An error as Connect gives it to a unary call, which also suits a request of no known protocol.
Response ErrorResponse(const absl::Status& status, const std::string& details = "");

}  // namespace malkus::gateway
