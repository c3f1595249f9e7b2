#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/flags.h"
#include "malkus/v1/run.pb.h"

namespace malkus::cli {

// The run options, for every command that takes them.
class RunFlags {
 public:
  // --set, --init, --input and --record.
  void DeclareOverrides(Flags& flags);
  // Those, and the span, the tolerances, --solver and --stats.
  void Declare(Flags& flags);

  // Reads the files of --input.
  absl::StatusOr<v1::RunOptions> Options() const;
  bool stats() const { return stats_; }

 private:
  absl::Status FillOverrides(v1::Overrides& overrides) const;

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

// The files that were read for a run, for CheckResultPaths().
std::vector<std::string> SourcesOfRun(const std::string& model_file, const v1::ModelSource& model,
                                      const v1::RunOptions& options);

// The line of --stats.
std::string StatisticsJson(const v1::RunStatistics& statistics);

}  // namespace malkus::cli
