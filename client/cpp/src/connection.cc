#include "malkus/connection.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "client/cpp/src/addresses.h"
#include "client/cpp/src/channel.h"

namespace malkus::client {
namespace {

absl::Status CheckOptions(const ConnectionOptions& options) {
  if (!std::ranges::all_of(options.token, absl::ascii_isprint)) {
    return absl::InvalidArgumentError("a token is one line of printable ASCII");
  }
  if (options.timeout.has_value() && !(options.timeout->count() > 0)) {
    return absl::InvalidArgumentError("the timeout must be positive");
  }
  if (options.tls.has_value() && options.tls->certificate.empty() != options.tls->key.empty()) {
    return absl::InvalidArgumentError("a client certificate and its key must be given together");
  }
  return absl::OkStatus();
}

}  // namespace

Connection::Connection(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}

absl::StatusOr<Connection> Connection::Open(const std::string& address,
                                            const ConnectionOptions& options) {
  if (absl::Status status = CheckOptions(options); !status.ok()) return status;
  std::vector<Link> links;
  for (const std::string& each : SplitAddresses(address)) {
    if (each.empty())
      return absl::InvalidArgumentError("a server's address is empty, in \"" + address + "\"");
    if (absl::Status status = CheckScheme(each); !status.ok()) return status;
    links.push_back(Dial(each, options));
  }
  return Connection(std::make_shared<Channel>(std::move(links), options));
}

absl::StatusOr<Connection> Connection::Adopt(int socket, const ConnectionOptions& options) {
  if (absl::Status status = CheckOptions(options); !status.ok()) return status;
  if (fcntl(socket, F_GETFD) < 0) return absl::InvalidArgumentError("the socket is not open");
  return Connection(std::make_shared<Channel>(std::vector{LinkOver(socket)}, options));
}

void Connection::Close() const { channel_->Close(); }

}  // namespace malkus::client
