#pragma once

#include "malkus/v1/sweep.pb.h"
#include "server/service/rpc/call.h"
#include "server/service/rpc/task.h"

namespace malkus::service {

Task Sweep(Call& call, const v1::SweepRequest& request);

}  // namespace malkus::service
