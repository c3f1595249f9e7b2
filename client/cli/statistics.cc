#include "client/cli/statistics.h"

#include "absl/strings/str_format.h"
#include "client/cli/text.h"

namespace malkus::cli {

std::string StatisticsJson(const v1::RunStatistics& statistics) {
  const auto boolean = [](bool value) { return value ? "true" : "false"; };
  return absl::StrFormat(
      R"({"solver": %s, "steps": %d, "switches": %d, "events": %d, "rows": %d, "stopped": %s, )"
      R"("cache_hit": %s, "compile_seconds": %.6g, "solve_seconds": %.6g})",
      JsonString(statistics.solver()), statistics.steps(), statistics.switches(),
      statistics.events(), statistics.rows(), boolean(statistics.stopped()),
      boolean(statistics.cache_hit()), statistics.compile_seconds(), statistics.solve_seconds());
}

std::string CallStatisticsJson(std::chrono::duration<double> elapsed) {
  return absl::StrFormat(
      R"({"solver": null, "steps": 0, "switches": 0, "events": 0, "rows": 0, "stopped": false, )"
      R"("cache_hit": null, "compile_seconds": null, "solve_seconds": null, "call_seconds": %.6g})",
      elapsed.count());
}

}  // namespace malkus::cli
