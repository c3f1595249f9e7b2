#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace malkus::service {

// The server's log goes to standard error. It holds nothing of what a request contains.

// `level` is "info", "error" or "off".
void ConfigureLog(const std::string& level, bool json);

void LogInfo(std::string_view message);
void LogError(std::string_view message);

struct RequestRecord {
  std::uint64_t id = 0;
  std::string_view method;
  absl::StatusCode status = absl::StatusCode::kOk;
  double total_seconds = 0;
  double queue_seconds = 0;  // Waiting for a thread.
  double compile_seconds = 0;
  double solve_seconds = 0;
  std::uint64_t bytes_sent = 0;
};

// Counts from 1.
std::uint64_t NewRequestId();

void LogRequest(const RequestRecord& record);

}  // namespace malkus::service
