#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/service/gateway/http/options.h"

namespace malkus::gateway {

// Serves HTTP/1.1 on one address, with one thread. When it is full, a new connection takes the
// place of the one that has been idle longest, so idle ones lock nobody out. Thread-safe.
class Listener {
 public:
  // UNAVAILABLE if the address is in use.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(ListenerOptions options);
  // No exchange may be left that could deliver a response.
  ~Listener();

  int port() const;
  // Only this machine can connect.
  bool on_loopback() const;
  std::size_t connections() const;

  // Begins to take the connections, which wait until then.
  void Serve();
  // Closes the connections that wait between requests, and the others after their response.
  void EndKeepAlive();
  // Waits until no connection is busy, or the deadline has passed.
  void AwaitResponses(std::chrono::steady_clock::time_point deadline);
  // Closes every connection, which cancels its exchange, and takes no more.
  void Close();

 private:
  class Impl;
  explicit Listener(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace malkus::gateway
