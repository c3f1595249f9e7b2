#include "server/service/rpc/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace malkus::service {
namespace {

std::atomic<bool> json_log = false;

spdlog::logger& Logger() {
  static spdlog::logger logger("malkus", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return logger;
}

void LogJson(spdlog::level::level_enum level, const nlohmann::ordered_json& fields) {
  nlohmann::ordered_json line = {
      {"time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone())},
      {"level", fmt::to_string(spdlog::level::to_string_view(level))}};
  line.update(fields);
  Logger().log(level, "{}", line.dump());
}

// One line of printable ASCII, whatever the message holds.
void LogText(spdlog::level::level_enum level, std::string_view message) {
  std::string text;
  for (const char c : message) text += absl::ascii_isprint(c) ? c : '?';
  if (json_log) return LogJson(level, {{"message", text}});
  Logger().log(level, "{}", text);
}

}  // namespace

void ConfigureLog(const std::string& level, bool json) {
  json_log = json;
  Logger().set_level(spdlog::level::from_str(level));
  Logger().set_pattern(json ? "%v" : "%Y-%m-%dT%T.%eZ %l %v", spdlog::pattern_time_type::utc);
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
  const std::string status = absl::StatusCodeToString(record.status);
  if (json_log) {
    return LogJson(level, {{"id", record.id},
                           {"method", record.method},
                           {"status", status},
                           {"total_seconds", record.total_seconds},
                           {"queue_seconds", record.queue_seconds},
                           {"compile_seconds", record.compile_seconds},
                           {"solve_seconds", record.solve_seconds},
                           {"bytes_sent", record.bytes_sent}});
  }
  Logger().log(level,
               "id={} method={} status={} total_seconds={:.6f} queue_seconds={:.6f} "
               "compile_seconds={:.6f} solve_seconds={:.6f} bytes_sent={}",
               record.id, record.method, status, record.total_seconds, record.queue_seconds,
               record.compile_seconds, record.solve_seconds, record.bytes_sent);
}

}  // namespace malkus::service
