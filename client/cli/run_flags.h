#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/command.h"
#include "client/cli/flags.h"
#include "client/cli/statistics.h"
#include "malkus/v1/run.pb.h"

namespace malkus::cli {

// MODEL and the run options, for every command that takes them.
class RunFlags {
 public:
  void DeclareModel(Flags& flags);
  // --set, --init, --input and --record.
  void DeclareOverrides(Flags& flags);
  // Those, and the span, the tolerances, --solver and --stats.
  void Declare(Flags& flags);

  // As it was typed.
  const std::string& model() const { return model_; }
  // Reads the model, its imports and the files of --input.
  absl::Status Read(v1::ModelSource& model, v1::RunOptions& options);

  // These three add the line of --stats to the session, if it was asked for.
  void Report(const v1::RunStatistics& statistics, Session& session) const;
  // Only the failure of a run has statistics. Returns the error.
  absl::Status ReportFailure(const absl::Status& error, Session& session) const;
  // Makes a call that simulates nothing.
  auto ReportCall(Session& session, const auto& call) const {
    const auto start = std::chrono::steady_clock::now();
    auto response = call();
    if (stats_)
      session.last_lines.push_back(CallStatisticsLine(std::chrono::steady_clock::now() - start));
    return response;
  }

 private:
  absl::Status FillOverrides(v1::Overrides& overrides) const;

  std::string model_;
  std::optional<double> t_start_;
  std::optional<double> t_end_;
  std::optional<double> dt_;
  std::optional<double> rtol_;
  std::optional<double> atol_;
  std::vector<std::string> set_;
  std::vector<std::string> init_;
  std::vector<std::string> inputs_;
  std::string interpolate_ = "linear";
  std::vector<std::string> record_;
  std::string solver_ = "auto";
  bool stats_ = false;
};

// Splits PATH=VALUE. `usage` begins the error, as in "--set needs PATH=EXPRESSION".
absl::Status SplitAssignment(const char* usage, const std::string& text, std::string& path,
                             std::string& value);

}  // namespace malkus::cli
