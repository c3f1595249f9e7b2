#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"

struct sockaddr;

namespace malkus::service {

// Takes the connections to the gRPC address. The listener of gRPC 1.51 closes for good the first
// time that the process runs out of files, and takes over a Unix socket that is in use.
class Acceptor {
 public:
  ~Acceptor();

  // `address` is HOST:PORT or unix:PATH. Port 0 takes a free one. Connections wait for Serve().
  absl::Status Listen(const std::string& address);

  // Takes over a Unix socket that listens, and refuses other users' connections to it. An abstract
  // socket has no file whose permissions would do that.
  void Adopt(int listener);

  // With the port that it got.
  const std::string& address() const { return address_; }

  // Hands over each connected socket, on a thread of its own. The kernel drops a peer that leaves
  // bytes unacknowledged for `patience`.
  void Serve(std::chrono::milliseconds patience, std::function<void(int socket)> take);

 private:
  absl::Status Bind(const sockaddr& address, std::size_t size);
  absl::Status BindPath(const std::string& path);
  absl::Status BindHost(const std::string& host, const std::string& port);

  std::string address_;
  std::string path_;            // Of a Unix socket, which is removed at the end.
  std::vector<int> listeners_;  // One for each of the host's addresses.
  bool own_user_only_ = false;
  std::thread thread_;
};

}  // namespace malkus::service
