#pragma once

#include <sys/types.h>

#include <span>

#include "absl/status/statusor.h"

namespace malkus::cli {

// The `malkus-server` that lies beside this program, as a child process. The two talk over a pair
// of Unix sockets with no name, so nobody else can connect and no file is left. The kernel kills
// the child when this program ends, however it ends.
class PrivateServer {
 public:
  PrivateServer() = default;
  PrivateServer(const PrivateServer&) = delete;
  ~PrivateServer() { Stop(); }

  // Returns this end of the connection, without waiting for the server to load. Call it on the
  // main thread, since the child is tied to the thread that starts it.
  absl::StatusOr<int> Start();

  // Says how the server ended, given the error of a call that lost it.
  absl::Status ExplainLoss(const absl::Status& error);

 private:
  int Stop();
  pid_t pid_ = -1;
};

// Replaces this process with that server. Returns only if it cannot.
absl::Status BecomeServer(std::span<char*> arguments);

}  // namespace malkus::cli
