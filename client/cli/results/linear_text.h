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

std::string ResultText(const v1::DesignKalmanResponse& observer);
Json ResultJson(const v1::DesignKalmanResponse& observer);

std::string BodeCsv(const v1::BodeResponse& response);
// With `has_margins`, one that does not exist is null.
Json BodeJson(const v1::BodeResponse& response, bool has_margins);
// "gain margin: 6.02 dB at omega = 1.73", or that there is none.
std::string GainMarginText(const v1::BodeResponse& response);
std::string PhaseMarginText(const v1::BodeResponse& response);

}  // namespace malkus::cli
