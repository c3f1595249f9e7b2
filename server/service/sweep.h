#pragma once

#include "malkus/v1/sweep.pb.h"
#include "server/service/call.h"
#include "server/service/task.h"

namespace malkus::service {

Task Sweep(Call& call, const v1::SweepRequest& request);

}  // namespace malkus::service
