#pragma once

#include <memory>
#include <string>

#include "malkus/connection.h"
#include "malkus/v1/simulation.pb.h"
#include "server/service/operations/server.h"

namespace malkus::testing {

// A server in this process, on a free TCP port of the loopback interface.
class TestServer {
 public:
  explicit TestServer(service::ServerOptions options = {});

  const std::string& address() const { return server_->address(); }
  client::Connection Connect(const client::ConnectionOptions& options = {}) const;
  service::Server& server() { return *server_; }

 private:
  std::unique_ptr<service::Server> server_;
};

// A run of the model with that YAML text, which messages call model.yaml.
v1::SimulateRequest RequestFor(const std::string& yaml, double t_end, double dt);
// Eleven rows of x' = -x.
v1::SimulateRequest ShortRequest();
// An oscillator that would run for hours: with dt = 0.01 all of that streaming, with 1e9 none.
v1::SimulateRequest EndlessRequest(double dt);

// Whether this process soon stops using the CPU.
bool BecomesIdle();

}  // namespace malkus::testing
