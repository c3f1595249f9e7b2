#include "client/cli/statistics.h"

#include "client/cli/json.h"

namespace malkus::cli {

Json StatisticsJson(const v1::RunStatistics& statistics) {
  return {{"solver", statistics.solver()},
          {"steps", statistics.steps()},
          {"switches", statistics.switches()},
          {"events", statistics.events()},
          {"rows", statistics.rows()},
          {"stopped", statistics.stopped()},
          {"cache_hit", statistics.cache_hit()},
          {"compile_seconds", statistics.compile_seconds()},
          {"solve_seconds", statistics.solve_seconds()}};
}

std::string StatisticsLine(const v1::RunStatistics& statistics) {
  return JsonText(StatisticsJson(statistics));
}

std::string CallStatisticsLine(std::chrono::duration<double> elapsed) {
  Json json = StatisticsJson({});
  for (const char* key : {"solver", "cache_hit", "compile_seconds", "solve_seconds"})
    json[key] = nullptr;
  json["call_seconds"] = elapsed.count();
  return JsonText(json);
}

}  // namespace malkus::cli
