#pragma once

#include <google/protobuf/message.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/connection.h"

namespace malkus::client {

// What a Connection shares among its copies: gRPC's channels, the calls under way, and the retries.
// It reaches any RPC by a name such as "SimulationService/Simulate". Thread-safe.
class Channel {
 public:
  // A call that finds one of the addresses unavailable or busy goes on to the next.
  static std::shared_ptr<Channel> To(const std::vector<std::string>& addresses,
                                     const ConnectionOptions& options);
  static std::shared_ptr<Channel> Over(int socket, const ConnectionOptions& options);
  static Channel& Of(const Connection& connection) { return *connection.channel_; }

  virtual ~Channel() = default;

  // One request and one response.
  template <typename Response>
  absl::StatusOr<Response> Unary(const std::string& method,
                                 const google::protobuf::Message& request) {
    Response response;
    const absl::Status status = Stream(method, request, response, [] { return absl::OkStatus(); });
    if (!status.ok()) return status;
    return response;
  }

  // One request and many responses. Each is read into `response`, and then `on_response` is
  // called, on this thread. The server waits for a slow reader. An error from `on_response`
  // cancels the call and is its result.
  virtual absl::Status Stream(const std::string& method, const google::protobuf::Message& request,
                              google::protobuf::Message& response,
                              const std::function<absl::Status()>& on_response) = 0;

  // Many requests, and then responses as for Stream(). `next_request` fills `request` with the
  // message of the given index, or gives false after the last. A retry starts again at index 0.
  virtual absl::Status Upload(const std::string& method, const google::protobuf::Message& request,
                              const std::function<absl::StatusOr<bool>(std::size_t)>& next_request,
                              google::protobuf::Message& response,
                              const std::function<absl::Status()>& on_response) = 0;

  // Ends every call, now and later, with CANCELLED.
  virtual void Close() = 0;

  // A channel to each single server, for one piece of work that they share. A dns:/// name is
  // looked up, and gives one for each of its addresses. The timeout counts from now, over all their
  // calls. Closing this channel closes them, while closing one of them closes no other.
  virtual std::vector<std::shared_ptr<Channel>> Replicas() = 0;

  // The first, which for a replica is the only one.
  virtual const std::string& address() const = 0;
};

}  // namespace malkus::client
