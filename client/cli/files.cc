#include "client/cli/files.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace malkus::cli {
namespace {

constexpr char kClosedPipe[] = "malkus/closed-pipe";

absl::Status Unusable(const char* verb, const std::string& path, int error = errno) {
  return absl::InvalidArgumentError(
      absl::StrCat("cannot ", verb, " ", path, ": ", std::strerror(error)));
}

absl::StatusOr<std::string> ReadToEnd(int descriptor, const std::string& name) {
  std::string contents;
  std::array<char, 1 << 16> block{};
  ssize_t count = 0;
  while ((count = read(descriptor, block.data(), block.size())) > 0) {
    contents.append(block.data(), count);
  }
  if (count < 0) return Unusable("read", name);
  return contents;
}

// Whether the path now leads to another file than the open one.
bool IsDisplaced(int descriptor, const std::string& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino != named.st_ino;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return Unusable("read", path);
  absl::StatusOr<std::string> contents = ReadToEnd(descriptor, path);
  close(descriptor);
  return contents;
}

absl::StatusOr<std::string> ReadStandardInput() {
  return ReadToEnd(STDIN_FILENO, "standard input");
}

absl::StatusOr<Output> Output::Open(const std::string& path) {
  namespace fs = std::filesystem;
  if (path.empty() || path == "-" || path == "/dev/stdout") {
    return Output("standard output", "", STDOUT_FILENO);
  }
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (fs::is_directory(status) || path.ends_with('/')) return Unusable("write", path, EISDIR);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor < 0) return Unusable("write", path);
    return Output(path, "", descriptor);
  }

  const bool is_link = fs::is_symlink(path, ignored) && fs::exists(status);
  const fs::path target = is_link ? fs::canonical(path, ignored) : fs::path(path);
  // The dot makes a file that stands in for a folder an error too.
  if (access((target.parent_path() / ".").c_str(), W_OK | X_OK) != 0 ||
      (fs::exists(status) && access(path.c_str(), W_OK) != 0)) {
    return Unusable("write", path);
  }
  return Output(path, target, -1);
}

Output::Output(std::string name, std::string target, int descriptor)
    : name_(std::move(name)),
      target_(std::move(target)),
      partial_(target_.empty() ? "" : target_ + ".partial"),
      descriptor_(descriptor) {}

Output::Output(Output&& other) noexcept
    : name_(std::move(other.name_)),
      target_(std::move(other.target_)),
      partial_(std::move(other.partial_)),
      descriptor_(std::exchange(other.descriptor_, -1)) {}

Output::~Output() {
  if (descriptor_ > STDERR_FILENO) close(descriptor_);
}

absl::Status Output::Write(std::string_view bytes) {
  if (descriptor_ < 0) {
    // An earlier one may be a link to something else, which must not be written through.
    unlink(partial_.c_str());
    descriptor_ = open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0) return Failure();
    if (struct stat old{}; stat(target_.c_str(), &old) == 0)
      fchmod(descriptor_, old.st_mode & 0777);
  }
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {  // Some parents hand down a pipe that does not block.
      pollfd writable{.fd = descriptor_, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return Failure();
    }
  }
  return absl::OkStatus();
}

absl::Status Output::Overwrite(std::int64_t offset, std::string_view bytes) {
  if (pwrite(descriptor_, bytes.data(), bytes.size(), offset) != std::ssize(bytes)) {
    return Failure();
  }
  return absl::OkStatus();
}

absl::Status Output::Commit() {
  if (!is_file()) return absl::OkStatus();
  if (absl::Status created = Write(""); !created.ok()) return created;
  if (IsDisplaced(descriptor_, partial_)) {
    close(std::exchange(descriptor_, -1));
    return absl::DataLossError("cannot write " + name_ + ": another program is writing it too");
  }
  // Network file systems report a full disk only now.
  if (close(std::exchange(descriptor_, -1)) != 0 ||
      rename(partial_.c_str(), target_.c_str()) != 0) {
    return Failure();
  }
  return absl::OkStatus();
}

bool Output::is_terminal() const { return isatty(descriptor_) == 1; }

std::string Output::partial_path() const { return descriptor_ < 0 ? "" : partial_; }

absl::Status Output::Failure() const {
  const int error = errno;
  absl::Status status =
      absl::DataLossError(absl::StrCat("cannot write ", name_, ": ", std::strerror(error)));
  if (error == EPIPE) status.SetPayload(kClosedPipe, absl::Cord());
  return status;
}

absl::Status CheckResultPaths(const std::vector<std::string>& results,
                              const std::vector<std::string>& sources) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  std::set<fs::path> taken;
  for (const std::string& path : results) {
    // A device takes any number of results, and opening a named pipe here would end its reader.
    if (path.empty() || fs::is_other(path, ignored)) continue;
    if (absl::Status opened = Output::Open(path).status(); !opened.ok()) return opened;
    if (!taken.insert(fs::weakly_canonical(fs::absolute(path, ignored), ignored)).second) {
      return absl::InvalidArgumentError("two results cannot both be written to " + path);
    }
    for (const std::string& source : sources) {
      if (fs::equivalent(path, source, ignored)) {
        return absl::InvalidArgumentError(path + " is being read, so it cannot take the result");
      }
    }
  }
  return absl::OkStatus();
}

absl::Status CheckPlotPath(const std::string& path) {
  if (path.empty() || absl::EndsWithIgnoreCase(path, ".svg")) return absl::OkStatus();
  return absl::InvalidArgumentError("--plot draws SVG, so its file must end in .svg");
}

absl::Status MakeFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return error ? Unusable("make the folder", path, error.value()) : absl::OkStatus();
}

absl::Status WriteResult(const std::string& path, std::string_view bytes) {
  absl::StatusOr<Output> output = Output::Open(path);
  if (!output.ok()) return output.status();
  if (absl::Status written = output->Write(bytes); !written.ok()) return written;
  return output->Commit();
}

bool IsClosedPipe(const absl::Status& status) { return status.GetPayload(kClosedPipe).has_value(); }

}  // namespace malkus::cli
