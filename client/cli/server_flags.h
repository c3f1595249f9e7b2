#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/flags.h"
#include "client/cli/private_server.h"
#include "malkus/connection.h"

namespace malkus::cli {

// The flags and environment variables that say which server to call, and how.
class ServerFlags {
 public:
  ServerFlags();

  void Declare(Flags& flags);

  // Starts a private server unless one was named. It lasts as long as this object.
  absl::StatusOr<client::Connection> Connect();

  // Puts gRPC's words for a failed connection or a deadline into the user's.
  absl::Status Explain(const absl::Status& status);

 private:
  std::string address_;
  std::optional<double> timeout_;
  bool tls_ = false;
  std::string tls_ca_file_;
  std::string tls_certificate_file_;
  std::string tls_key_file_;
  PrivateServer private_server_;
};

// The message of a failed call, without gRPC's account of its attempts to connect.
std::string CauseOfLoss(const absl::Status& status);

}  // namespace malkus::cli
