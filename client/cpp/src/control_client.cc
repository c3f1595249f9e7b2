#include "malkus/control_client.h"

#include "client/cpp/src/channel.h"

namespace malkus::client {

absl::StatusOr<v1::LinearizeResponse> ControlClient::Linearize(
    const v1::LinearizeRequest& request) const {
  return Channel::Of(connection_).Unary<v1::LinearizeResponse>("ControlService/Linearize", request);
}

absl::StatusOr<v1::DesignLqrResponse> ControlClient::DesignLqr(
    const v1::DesignLqrRequest& request) const {
  return Channel::Of(connection_).Unary<v1::DesignLqrResponse>("ControlService/DesignLqr", request);
}

absl::StatusOr<v1::BodeResponse> ControlClient::Bode(const v1::BodeRequest& request) const {
  return Channel::Of(connection_).Unary<v1::BodeResponse>("ControlService/Bode", request);
}

absl::StatusOr<v1::DesignKalmanResponse> ControlClient::DesignKalman(
    const v1::DesignKalmanRequest& request) const {
  return Channel::Of(connection_)
      .Unary<v1::DesignKalmanResponse>("ControlService/DesignKalman", request);
}

}  // namespace malkus::client
