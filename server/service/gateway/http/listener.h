#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/service/gateway/http/message.h"
#include "server/service/gateway/http/tls.h"

namespace malkus::gateway {

struct ListenerOptions {
  std::string address;  // HOST:PORT. Port 0 takes a free one.
  Tls tls;
  std::size_t max_connections = 0;
  // For the head of a request, and for a pause in its body.
  std::chrono::steady_clock::duration timeout{};
  std::function<Reply(const Request&)> handler;
  std::function<void(int status)> on_response;
};

// Serves HTTP/1.1 on one address, with one thread. When it is full, a new connection takes the
// place of the one that has been idle longest, so idle ones lock nobody out. Thread-safe.
class Listener {
 public:
  // UNAVAILABLE if the address is in use.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(ListenerOptions options);
  // No exchange may be left that could deliver a response.
  virtual ~Listener() = default;

  virtual int port() const = 0;
  // Only this machine can connect.
  virtual bool on_loopback() const = 0;
  virtual std::size_t connections() const = 0;

  // Begins to take the connections, which wait until then.
  virtual void Serve() = 0;
  // Closes the connections that wait between requests, and the others after their response.
  virtual void EndKeepAlive() = 0;
  // Whether some response is not yet written.
  virtual bool Busy() = 0;
  // Closes every connection, which cancels its exchange, and takes no more.
  virtual void Close() = 0;
};

}  // namespace malkus::gateway
