#pragma once

#include "absl/status/statusor.h"
#include "malkus/v1/control.pb.h"
#include "server/analysis/control/equilibria/engine.h"
#include "server/base/limits.h"

namespace malkus::control {

// The RPCs of ControlService. They call base::Poll() between factorisations, the longest of
// which is bounded by Limits::control_states.

absl::StatusOr<v1::LinearizeResponse> Linearize(const v1::LinearizeRequest& request,
                                                const base::Limits& limits, const Engine& engine);
absl::StatusOr<v1::DesignLqrResponse> DesignLqr(const v1::DesignLqrRequest& request,
                                                const base::Limits& limits, const Engine& engine);
absl::StatusOr<v1::BodeResponse> Bode(const v1::BodeRequest& request, const base::Limits& limits,
                                      const Engine& engine);
absl::StatusOr<v1::DesignKalmanResponse> DesignKalman(const v1::DesignKalmanRequest& request,
                                                      const base::Limits& limits,
                                                      const Engine& engine);

}  // namespace malkus::control
