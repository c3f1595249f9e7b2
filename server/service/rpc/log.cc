#include "server/service/rpc/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <memory>

#include "absl/strings/ascii.h"

namespace malkus::service {
namespace {

std::atomic<bool> json_log = false;

spdlog::logger& Logger() {
  static spdlog::logger logger("malkus", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return logger;
}

// One line of printable ASCII, whatever the message holds.
void LogText(spdlog::level::level_enum level, std::string_view message) {
  std::string text;
  for (const char c : message) {
    if (json_log && (c == '"' || c == '\\')) text += '\\';
    text += absl::ascii_isprint(c) ? c : '?';
  }
  Logger().log(level, fmt::runtime(json_log ? R"("message": "{}")" : "{}"), text);
}

}  // namespace

void ConfigureLog(const std::string& level, bool json) {
  json_log = json;
  Logger().set_level(spdlog::level::from_str(level));
  Logger().set_pattern(
      json ? R"({"time": "%Y-%m-%dT%T.%eZ", "level": "%l", %v})" : "%Y-%m-%dT%T.%eZ %l %v",
      spdlog::pattern_time_type::utc);
}

void LogInfo(std::string_view message) { LogText(spdlog::level::info, message); }

void LogError(std::string_view message) { LogText(spdlog::level::err, message); }

std::uint64_t NewRequestId() {
  static std::atomic<std::uint64_t> requests = 0;
  return ++requests;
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
