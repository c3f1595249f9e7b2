#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "client/cli/io/text.h"

namespace malkus::cli {

// A line for the user on standard error, made printable.
void PrintMessage(std::string_view line);
// Each on a line of its own, after a label such as "note: ".
void PrintEach(const char* label, const auto& lines) {
  for (const std::string& line : lines) PrintMessage(label + line);
}
// The model's own, each with its place.
void PrintWarnings(const auto& response) {
  for (const auto& warning : response.warnings()) PrintMessage(warning.text());
}

// A bar on standard error, if that is a terminal. It shows only once the work has taken a moment,
// and is erased at the end.
class ProgressBar {
 public:
  explicit ProgressBar(bool wanted = true);
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar() { Erase(); }

  // `fraction` is from 0 to 1. A new label starts a new estimate of the time left. Cheap to call.
  void Update(std::string_view label, double fraction);
  void Erase();

 private:
  using Clock = std::chrono::steady_clock;

  bool enabled_;
  bool drawn_ = false;
  std::string label_;
  Clock::time_point label_since_;
  Clock::time_point next_draw_;
};

}  // namespace malkus::cli
