#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "server/service/gateway/http/listener.h"
#include "server/service/gateway/options.h"
#include "server/service/gateway/origins.h"
#include "server/service/gateway/relay.h"

namespace malkus::gateway {

// The server's two HTTP addresses, either of which may be off. One has the RPCs, the dashboard,
// /healthz and /metrics. The admin address has only the last two, with no TLS and no credentials.
class Gateway {
 public:
  explicit Gateway(Backend backend) : backend_(std::move(backend)) {}
  // Cancels the calls that still run.
  ~Gateway();

  absl::Status Start(const Options& options, const Tls& tls);

  // Such as "http://127.0.0.1:8080/", with the port that it got. Empty if the address is off.
  const std::string& url() const { return main_.url; }
  const std::string& admin_url() const { return admin_.url; }

  // From now on a connection closes after its response, so that its client opens a new one, which a
  // load balancer can give to another server.
  void EndKeepAlive();

  // A call's last bytes leave after its handler has ended. This waits for them until the deadline,
  // and then closes every connection.
  void Drain(std::chrono::steady_clock::time_point deadline);

 private:
  struct Endpoint {
    bool admin = false;
    OriginPolicy origins;
    std::unique_ptr<Listener> listener;  // Null if the address is off.
    std::string url;
  };

  absl::Status Open(Endpoint& endpoint, const Options& options, const Tls& tls);
  Reply Handle(const Endpoint& endpoint, const Request& request);
  Reply Route(const Endpoint& endpoint, const Request& request);

  const Backend backend_;
  // Before the relay, so that they outlast it: a call hands its last part to its listener.
  Endpoint admin_{.admin = true};
  Endpoint main_;
  Relay relay_{backend_};
};

}  // namespace malkus::gateway
