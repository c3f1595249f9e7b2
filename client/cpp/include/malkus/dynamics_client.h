#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "malkus/connection.h"
#include "malkus/v1/dynamics.pb.h"

namespace malkus::client {

// Measures what a model does in the long run. Any number of threads may call at once.
class DynamicsClient {
 public:
  explicit DynamicsClient(Connection connection) : connection_(std::move(connection)) {}

  absl::StatusOr<v1::LyapunovResponse> Lyapunov(const v1::LyapunovRequest& request) const;

 private:
  Connection connection_;
};

}  // namespace malkus::client
