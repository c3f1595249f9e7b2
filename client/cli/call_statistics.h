#pragma once

#include <chrono>

#include "absl/strings/str_format.h"
#include "client/cli/command.h"

namespace malkus::cli {

// Makes a call that simulates nothing, and adds the line of --stats if `stats` is set. The server
// reports no figures for such a call, so those that only it could know are null.
auto CallWithStatistics(bool stats, Session& session, const auto& call) {
  const auto start = std::chrono::steady_clock::now();
  auto response = call();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (stats) {
    session.last_lines.push_back(absl::StrFormat(
        R"({"solver": null, "steps": 0, "switches": 0, "events": 0, "rows": 0, "stopped": false, )"
        R"("cache_hit": null, "compile_seconds": null, "solve_seconds": null, )"
        R"("call_seconds": %.6g})",
        elapsed.count()));
  }
  return response;
}

}  // namespace malkus::cli
