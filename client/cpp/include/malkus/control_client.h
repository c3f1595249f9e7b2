#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "malkus/connection.h"
#include "malkus/v1/control.pb.h"

namespace malkus::client {

// Linearises a model and designs feedback and observers. Any number of threads may call at once.
//
//   absl::StatusOr<v1::DesignLqrResponse> lqr = ControlClient(connection).DesignLqr(request);
//   *run.mutable_options()->mutable_overrides()->mutable_set() = lqr->law();  // Closes the loop.
class ControlClient {
 public:
  explicit ControlClient(Connection connection) : connection_(std::move(connection)) {}

  absl::StatusOr<v1::LinearizeResponse> Linearize(const v1::LinearizeRequest& request) const;
  absl::StatusOr<v1::DesignLqrResponse> DesignLqr(const v1::DesignLqrRequest& request) const;
  absl::StatusOr<v1::BodeResponse> Bode(const v1::BodeRequest& request) const;
  absl::StatusOr<v1::DesignKalmanResponse> DesignKalman(
      const v1::DesignKalmanRequest& request) const;

 private:
  Connection connection_;
};

}  // namespace malkus::client
