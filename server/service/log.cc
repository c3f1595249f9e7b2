#include "server/service/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <memory>

#include "absl/strings/str_replace.h"

namespace malkus::service {
namespace {

std::atomic<bool> json_log = false;

spdlog::logger& Logger() {
  static spdlog::logger logger("malkus", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return logger;
}

}  // namespace

void ConfigureLog(const std::string& level, bool json) {
  json_log = json;
  Logger().set_level(spdlog::level::from_str(level));
  Logger().set_pattern(
      json ? R"({"time": "%Y-%m-%dT%T.%eZ", "level": "%l", %v})" : "%Y-%m-%dT%T.%eZ %l %v",
      spdlog::pattern_time_type::utc);
}

void LogInfo(std::string_view message) {
  if (!json_log) return Logger().info(message);
  Logger().info(R"("message": "{}")",
                absl::StrReplaceAll(std::string(message), {{"\\", "\\\\"}, {"\"", "\\\""}}));
}

void LogRequest(const RequestRecord& record) {
  const auto level =
      record.status == absl::StatusCode::kInternal ? spdlog::level::err : spdlog::level::info;
  if (!Logger().should_log(level)) return;
  const char* format =
      json_log ? R"("id": {}, "method": "{}", "status": "{}", "total_seconds": {:.6f}, )"
                 R"("queue_seconds": {:.6f}, "compile_seconds": {:.6f}, "solve_seconds": {:.6f}, )"
                 R"("bytes_sent": {})"
               : "id={} method={} status={} total_seconds={:.6f} queue_seconds={:.6f} "
                 "compile_seconds={:.6f} solve_seconds={:.6f} bytes_sent={}";
  Logger().log(level, fmt::runtime(format), record.id, record.method,
               absl::StatusCodeToString(record.status), record.total_seconds, record.queue_seconds,
               record.compile_seconds, record.solve_seconds, record.bytes_sent);
}

}  // namespace malkus::service
