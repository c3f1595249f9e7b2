#pragma once

#include "malkus/v1/control.pb.h"
#include "server/service/rpc/call.h"

namespace malkus::service {

// ControlService. Neither can be sliced, so both run in Lane::kFitting.

absl::Status Linearize(Call& call, const v1::LinearizeRequest& request,
                       v1::LinearizeResponse& response);
absl::Status DesignLqr(Call& call, const v1::DesignLqrRequest& request,
                       v1::DesignLqrResponse& response);

}  // namespace malkus::service
