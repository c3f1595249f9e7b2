#pragma once

#include <string>

#include "client/cli/io/json.h"
#include "malkus/v1/control.pb.h"

namespace malkus::cli {

std::string ResultText(const v1::LinearizeResponse& response);
Json ResultJson(const v1::LinearizeResponse& response);

// The linearisation, and then the regulator.
std::string ResultText(const v1::DesignLqrResponse& regulator);
Json ResultJson(const v1::DesignLqrResponse& regulator);

}  // namespace malkus::cli
