#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "malkus/mentions.h"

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
  // How often a call that finds the server busy is tried again, after growing, random pauses. A
  // call that has had any response, other than a report of progress, is never repeated.
  int busy_retries = 8;
  // If set, every response and error passes through NameFields(). Any thread may call it.
  FieldNamer field_namer;
};

class Channel;

// The way to a server, for a SimulationClient or another of the clients. Copies share it, and any
// number of threads may call at once.
class Connection {
 public:
  // `address` is HOST:PORT, unix:PATH or another of gRPC's names, such as dns:///HOST:PORT.
  // Nothing is sent until the first call. Given several, separated by commas, a call that finds one
  // server unavailable or busy goes on to the next. Calls to this machine never go through a proxy.
  static absl::StatusOr<Connection> Open(const std::string& address,
                                         const ConnectionOptions& options = {});
  // Takes over a socket that is already connected to a server. TLS does not apply.
  static absl::StatusOr<Connection> Adopt(int socket, const ConnectionOptions& options = {});

  // Ends every call on this connection, now and later, with CANCELLED. The server stops the work.
  void Close() const;

 private:
  friend class Channel;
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
