#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "client/cli/io/formats.h"
#include "client/cli/io/try.h"

// Every file that a command reads or writes passes through here, so that no result can replace an
// input or another result. A command reads its inputs first, and then opens its outputs.
namespace malkus::cli {

// INVALID_ARGUMENT, with the path and the reason, if it cannot be read.
absl::StatusOr<std::string> ReadFile(const std::string& path);
absl::StatusOr<std::string> ReadStandardInput();
// For a file that the client library reads. "-" is standard input.
void NoteInput(const std::string& path);

// Where a result goes: a file, or standard output if the path is empty or "-".
//
// A file is written as PATH.partial, and takes the place of PATH only in Commit(). So a failure or
// a kill harms no existing file, and leaves what there is so far. Nothing is created before the
// first Write(). A device or a pipe is written directly.
class Output {
 public:
  // Open it before long work. INVALID_ARGUMENT if the file could not be made, if its name promises
  // another format, or if PATH or PATH.partial is an input or belongs to another open Output.
  // `replaceable` is an input that this result may take the place of.
  static absl::StatusOr<Output> Open(const std::string& path, Format format,
                                     const std::string& replaceable = "");
  // For a result that an option asks for. If the path is empty, it is not wanted().
  static absl::StatusOr<Output> OpenIfNamed(const std::string& path, Format format,
                                            const std::string& replaceable = "");

  Output() = default;
  Output(Output&& other) noexcept { *this = std::move(other); }
  Output& operator=(Output&& other) noexcept;
  ~Output();

  // Not buffered. DATA_LOSS if it fails, as on a full disk.
  absl::Status Write(std::string_view bytes);
  // Replaces bytes already written. Only if is_file().
  absl::Status Overwrite(std::int64_t offset, std::string_view bytes);
  // Ends the writing, and leaves the old file in place until Commit().
  absl::Status Close();
  absl::Status Commit();
  // Write() and Commit().
  absl::Status WriteAll(std::string_view bytes);

  bool wanted() const { return !name_.empty(); }
  const std::string& name() const { return name_; }
  Format format() const { return format_; }
  bool is_file() const { return !target_.empty(); }
  bool is_terminal() const;
  // The .partial file, if one has been written and not committed. Else empty.
  std::string partial_path() const { return unfinished_ ? Partial() : ""; }

 private:
  std::string Partial() const { return target_ + ".partial"; }
  absl::Status Claim(const std::string& key);
  absl::Status Failure() const;

  std::string name_;    // As the user knows it.
  std::string target_;  // With symbolic links followed. Empty unless it is a regular file.
  std::string claim_;   // Among those of the open Outputs.
  Format format_ = Format::kText;
  int descriptor_ = -1;
  bool unfinished_ = false;
};

// With its parents, unless it exists.
absl::Status MakeFolder(const std::string& path);

// For a result that takes no long work: Open() and WriteAll() in one.
absl::Status WriteResult(const std::string& path, Format format, std::string_view bytes);

// Whether a write failed because its reader has gone, as after `| head`.
bool IsClosedPipe(const absl::Status& status);

}  // namespace malkus::cli
