#include "malkus/dynamics_client.h"

#include "client/cpp/src/channel.h"

namespace malkus::client {

absl::StatusOr<v1::LyapunovResponse> DynamicsClient::Lyapunov(
    const v1::LyapunovRequest& request) const {
  return Channel::Of(connection_).Unary<v1::LyapunovResponse>("DynamicsService/Lyapunov", request);
}

}  // namespace malkus::client
