#include "tests/service/test_server.h"

#include <chrono>
#include <ctime>
#include <thread>
#include <utility>

#include "server/service/rpc/log.h"

namespace malkus::testing {

TestServer::TestServer(service::ServerOptions options) {
  service::ConfigureLog("off", /*json=*/false);
  options.listen = "127.0.0.1:0";
  server_ = service::Server::Start(options).value();
}

client::Connection TestServer::Connect(const client::ConnectionOptions& options) const {
  return client::Connection::Open(address(), options).value();
}

v1::SimulateRequest RequestFor(const std::string& yaml, double t_end, double dt) {
  v1::SimulateRequest request;
  v1::File& file = *request.mutable_model()->mutable_text()->mutable_file();
  file.set_name("model.yaml");
  file.set_content(yaml);
  request.mutable_options()->set_t_end(t_end);
  request.mutable_options()->set_dt(dt);
  return request;
}

v1::SimulateRequest ShortRequest() {
  return RequestFor("{odes: {x: -x}, initial: {x: 1}}", 1, 0.1);
}

v1::SimulateRequest EndlessRequest(double dt) {
  return RequestFor("{odes: {x: v, v: -x}, initial: {x: 1}}", 1e11, dt);
}

bool BecomesIdle() {
  // A thread that computes takes 200 ms of these 200, and still 20 on a crowded machine.
  for (int attempt = 0; attempt < 50; ++attempt) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    if (std::clock() - before < CLOCKS_PER_SEC / 200) return true;
  }
  return false;
}

}  // namespace malkus::testing
