#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/base/limits.h"
#include "server/service/gateway/http/tls.h"
#include "server/service/gateway/options.h"

namespace malkus::service {

struct ServerOptions {
  // HOST:PORT or unix:PATH. Port 0 takes a free one. Empty for none.
  std::string listen = "127.0.0.1:50051";
  // A connected socket to serve, or -1. The server takes it over.
  int connection_fd = -1;
  // A listening Unix socket to take over, or -1. Only this user's processes may connect to it.
  int listener_fd = -1;
  int workers = 1;
  std::size_t cache_bytes = std::size_t{256} << 20;
  base::Limits limits;
  gateway::Options http;
  // A silent peer is pinged after this time, and given up after two thirds of it more.
  double keepalive_seconds = 30;

  gateway::Tls tls;
  // If not empty, every call but health checks must bear it.
  std::string token;
};

// Serves the API, health and reflection over gRPC, and through the gateway over HTTP.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  // Cancels what still runs.
  virtual ~Server() = default;

  // Where it listens, with the port that it got.
  virtual const std::string& address() const = 0;
  // Empty if that address is off.
  virtual const std::string& http_url() const = 0;
  virtual const std::string& admin_url() const = 0;

  // Turns health to NOT_SERVING, sends clients away to other servers, and gives the requests that
  // run, or are on their way, the grace period to finish. The rest end with UNAVAILABLE.
  virtual void Drain(std::chrono::duration<double> grace) = 0;
};

}  // namespace malkus::service
