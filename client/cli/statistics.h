#pragma once

#include <chrono>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "malkus/v1/run.pb.h"

// The line of --stats.
namespace malkus::cli {

nlohmann::ordered_json StatisticsJson(const v1::RunStatistics& statistics);

// The line of --stats.
std::string StatisticsLine(const v1::RunStatistics& statistics);

// For a call that simulates nothing. The server reports no figures of one, so those that only it
// could know are null.
std::string CallStatisticsLine(std::chrono::duration<double> elapsed);

}  // namespace malkus::cli
