#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace malkus::cli {

// INVALID_ARGUMENT, with the path and the reason, if it cannot be read.
absl::StatusOr<std::string> ReadFile(const std::string& path);
absl::StatusOr<std::string> ReadStandardInput();

// Where a result goes: a file, or standard output if the path is empty or "-".
//
// A file is written as PATH.partial, and takes the place of PATH only in Commit(). So a failure or
// a kill harms no existing file, and leaves what there is so far. Nothing is created before the
// first Write(). A device or a pipe is written directly.
class Output {
 public:
  // INVALID_ARGUMENT if the file could not be made. Open it before long work.
  static absl::StatusOr<Output> Open(const std::string& path);
  Output(Output&& other) noexcept;
  ~Output();

  // Not buffered. DATA_LOSS if it fails, as on a full disk.
  absl::Status Write(std::string_view bytes);
  // Replaces bytes already written. Only if is_file().
  absl::Status Overwrite(std::int64_t offset, std::string_view bytes);
  absl::Status Commit();

  bool is_file() const { return !partial_.empty(); }
  bool is_terminal() const;
  // The .partial file, if one has been written and not committed. Else empty.
  std::string partial_path() const;

 private:
  Output(std::string name, std::string target, int descriptor);
  absl::Status Failure() const;

  std::string name_;     // As the user knows it.
  std::string target_;   // With symbolic links followed. Empty unless it is a regular file.
  std::string partial_;  // Beside the target.
  int descriptor_;
};

// For use before long work: each of `results` can be written, and is neither another of them nor
// one of `sources`. Empty paths are ignored, and "-" is standard output.
absl::Status CheckResultPaths(const std::vector<std::string>& results,
                              const std::vector<std::string>& sources);

// The value of --plot must be empty or an SVG file's name.
absl::Status CheckPlotPath(const std::string& path);

// With its parents, unless it exists.
absl::Status MakeFolder(const std::string& path);

// Open(), Write() and Commit() in one. An empty path is standard output.
absl::Status WriteResult(const std::string& path, std::string_view bytes);

// Whether a write failed because its reader has gone, as after `| head`.
bool IsClosedPipe(const absl::Status& status);

}  // namespace malkus::cli
