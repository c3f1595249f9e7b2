#pragma once

#include <google/protobuf/message.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace malkus::client {

// The contents of PEM files.
struct TlsOptions {
  std::string root_certificates;  // Empty for the system's.
  std::string certificate;        // This and the key, for a server that demands mutual TLS.
  std::string key;
};

struct ConnectionOptions {
  std::optional<TlsOptions> tls;
  // Sent with each call as a bearer token, unless empty.
  std::string token;
  // The deadline of each call, counted from its start and over all its attempts.
  std::optional<std::chrono::duration<double>> timeout;
  // How often a call that finds the server busy is tried again. The pauses are random, and double
  // from about 50 ms to about 2 s. A call that has had any response, other than a report of
  // progress, is never repeated.
  int busy_retries = 8;
};

// A channel to a server. Copies share it, and any number of threads may call at once.
//
// Most programs hand it to a SimulationClient or an IdentificationClient. The calls below reach
// any RPC, by a name such as "SimulationService/Simulate".
class Connection {
 public:
  // `address` is HOST:PORT, unix:PATH or another of gRPC's names, such as dns:///HOST:PORT.
  // Nothing is sent until the first call. Given several, separated by commas, a call that finds one
  // server unavailable or busy goes on to the next.
  static absl::StatusOr<Connection> Open(const std::string& address,
                                         const ConnectionOptions& options = {});
  // Takes over a socket that is already connected to a server. TLS does not apply.
  static absl::StatusOr<Connection> Adopt(int socket, const ConnectionOptions& options = {});

  // One request and one response.
  template <typename Response>
  absl::StatusOr<Response> Unary(const std::string& method,
                                 const google::protobuf::Message& request) const {
    Response response;
    const absl::Status status = Stream(method, request, response, [] { return absl::OkStatus(); });
    if (!status.ok()) return status;
    return response;
  }

  // One request and many responses. Each is read into `response`, and then `on_response` is
  // called, on this thread. The server waits for a slow reader. An error from `on_response`
  // cancels the call and is its result.
  absl::Status Stream(const std::string& method, const google::protobuf::Message& request,
                      google::protobuf::Message& response,
                      const std::function<absl::Status()>& on_response) const;

  // Many requests, and then responses as for Stream(). `next_request` fills `request` with the
  // message of the given index, or gives false after the last. A retry starts again at index 0.
  absl::Status Upload(const std::string& method, const google::protobuf::Message& request,
                      const std::function<absl::StatusOr<bool>(std::size_t)>& next_request,
                      google::protobuf::Message& response,
                      const std::function<absl::Status()>& on_response) const;

  // Ends every call on this connection, now and later, with CANCELLED. The server stops the work.
  void Close() const;

  // As it was given to Open().
  const std::string& address() const;

  // A connection to each single server, for one piece of work that they share. A dns:/// name is
  // looked up, and gives one for each of its addresses. The timeout counts from now, over all their
  // calls. Closing this connection closes them, while closing one of them closes no other.
  std::vector<Connection> Replicas() const;

 private:
  class Channel;
  explicit Connection(std::shared_ptr<Channel> channel);
  std::shared_ptr<Channel> channel_;
};

// The structured detail of that type in an error from the server, such as a v1::RunFailure.
template <typename Detail>
std::optional<Detail> ErrorDetail(const absl::Status& status) {
  Detail detail;
  const auto bytes = status.GetPayload("type.googleapis.com/" + detail.GetTypeName());
  if (!bytes.has_value() || !detail.ParseFromString(std::string(*bytes))) return std::nullopt;
  return detail;
}

}  // namespace malkus::client
