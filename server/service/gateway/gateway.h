#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/service/gateway/backend.h"
#include "server/service/gateway/http/options.h"
#include "server/service/gateway/options.h"

namespace malkus::gateway {

// The server's two HTTP addresses, either of which may be off. One has the RPCs, the dashboard,
// /healthz and /metrics. The admin address has only the last two, with no TLS and no credentials.
class Gateway {
 public:
  // Takes the addresses. Connections wait for Serve().
  static absl::StatusOr<std::unique_ptr<Gateway>> Create(const Options& options, const Tls& tls,
                                                         Backend backend);
  // Cancels the calls that still run.
  ~Gateway();

  void Serve();

  // Such as "http://127.0.0.1:8080/", with the port that it got. Empty if the address is off.
  const std::string& url() const;
  const std::string& admin_url() const;
  std::size_t connections() const;

  // From now on a connection closes after its response, so that its client opens a new one, which a
  // load balancer can give to another server.
  void EndKeepAlive();

  // A call's last bytes leave after its handler has ended. This waits for them until the deadline,
  // and then closes every connection.
  void Drain(std::chrono::steady_clock::time_point deadline);

 private:
  class Impl;
  explicit Gateway(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace malkus::gateway
