#pragma once

#include "absl/status/statusor.h"
#include "malkus/v1/control.pb.h"
#include "server/control/engine.h"
#include "server/runtime/limits.h"

namespace malkus::control {

// The RPCs of ControlService. They call runtime::Poll() between factorisations, the longest of
// which is bounded by Limits::control_states.

absl::StatusOr<v1::LinearizeResponse> Linearize(const v1::LinearizeRequest& request,
                                                const runtime::Limits& limits,
                                                const Engine& engine);
absl::StatusOr<v1::DesignLqrResponse> DesignLqr(const v1::DesignLqrRequest& request,
                                                const runtime::Limits& limits,
                                                const Engine& engine);

}  // namespace malkus::control
