#pragma once

#include <string>

#include "malkus/v1/control.pb.h"

namespace malkus::cli {

// The magnitude over the phase. For a loop, it marks the margins or says that there are none.
std::string BodeSvg(const v1::BodeResponse& response, bool is_loop);

}  // namespace malkus::cli
