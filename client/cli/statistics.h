#pragma once

#include <chrono>
#include <string>

#include "malkus/v1/run.pb.h"

// The line of --stats.
namespace malkus::cli {

std::string StatisticsJson(const v1::RunStatistics& statistics);

// For a call that simulates nothing. The server reports no figures of one, so those that only it
// could know are null.
std::string CallStatisticsJson(std::chrono::duration<double> elapsed);

}  // namespace malkus::cli
