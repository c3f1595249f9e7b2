// The program exits without destroying its server, so only a test in the process reaches this.
// tests/cli has the gateway's behaviour.

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "server/service/operations/server.h"

namespace malkus::gateway {
namespace {

// Returns a socket on which the body has been sent, but for its last `withheld` bytes.
int Simulate(const std::string& url, const std::string& body, std::size_t withheld = 0) {
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(std::stoi(url.substr(url.rfind(':') + 1))),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  EXPECT_EQ(connect(client, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  const std::string request =
      "POST /malkus.v1.SimulationService/Simulate HTTP/1.1\r\nHost: localhost\r\n"
      "Content-Type: application/json\r\nContent-Length: " +
      std::to_string(body.size()) + "\r\n\r\n" + body;
  EXPECT_GT(send(client, request.data(), request.size() - withheld, MSG_NOSIGNAL), 0);
  return client;
}

std::string ReadToEnd(int client) {
  std::string text;
  char block[4096];
  for (ssize_t size = 0; (size = read(client, block, sizeof block)) > 0;) text.append(block, size);
  close(client);
  return text;
}

TEST(GatewayLifetimeTest, AServerThatIsDestroyedCutsItsCallsInAnyState) {
  service::ServerOptions options{.listen = "127.0.0.1:0"};
  options.http.address = options.http.admin_address = "127.0.0.1:0";
  auto server = service::Server::Start(options);
  ASSERT_TRUE(server.ok()) << server.status();
  const std::string url = (*server)->http_url();

  const std::string endless = R"({"model": {"builtin": "lorenz"}, "options": {"t_end": 1e9}})";
  const int uploading = Simulate(url, endless, /*withheld=*/1);
  const std::vector<int> streams = {
      Simulate(url, endless),
      Simulate(url, R"({"model": {"builtin": "lorenz"}, "options": {"dt": 1e-7}})"),
      Simulate(url, R"({"model": {"builtin": "lorenz"}, "pace": 1e-6})")};
  for (const int stream : streams) {
    char first = 0;
    ASSERT_EQ(recv(stream, &first, 1, MSG_PEEK), 1);
  }
  server->reset();

  EXPECT_EQ(ReadToEnd(uploading), "");
  for (const int stream : streams) {
    const std::string response = ReadToEnd(stream);
    EXPECT_TRUE(response.starts_with("HTTP/1.1 200"));
    EXPECT_FALSE(response.ends_with("\r\n0\r\n\r\n"));
  }
}

}  // namespace
}  // namespace malkus::gateway
