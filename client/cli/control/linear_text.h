#pragma once

#include <string>

#include "client/cli/json.h"
#include "malkus/v1/control.pb.h"

namespace malkus::cli {

std::string LinearizationText(const v1::Linearization& linearization);
Json LinearizationJson(const v1::Linearization& linearization);

// What `lqr` adds to those.
std::string RegulatorText(const v1::DesignLqrResponse& regulator);
Json RegulatorJson(const v1::DesignLqrResponse& regulator);

}  // namespace malkus::cli
