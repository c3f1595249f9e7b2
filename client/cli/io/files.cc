#include "client/cli/io/files.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace malkus::cli {
namespace {

namespace fs = std::filesystem;

constexpr char kClosedPipe[] = "malkus/closed-pipe";

// The same under every name and link of a regular file.
using FileId = std::pair<dev_t, ino_t>;

std::optional<FileId> IdOf(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  return FileId(file.st_dev, file.st_ino);
}

std::optional<FileId> IdOf(int descriptor) {
  struct stat file{};
  if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  return FileId(file.st_dev, file.st_ino);
}

// Only the command's own thread uses these.
std::multiset<FileId> inputs;  // Once for each time that it is read.
std::set<std::string> claims;  // The absolute path of each open Output's file, or "-".

void AddInput(std::optional<FileId> id) {
  if (id) inputs.insert(*id);
}

bool IsInput(std::optional<FileId> id, std::optional<FileId> replaceable = std::nullopt) {
  return id && inputs.count(*id) > (id == replaceable ? 1 : 0);
}

absl::Status BeingRead(const std::string& name) {
  return absl::InvalidArgumentError(name + " is being read, so it cannot take the result");
}

absl::Status Unusable(const char* verb, const std::string& path, int error = errno) {
  return absl::InvalidArgumentError(
      absl::StrCat("cannot ", verb, " ", path, ": ", std::strerror(error)));
}

absl::StatusOr<std::string> ReadToEnd(int descriptor, const std::string& name) {
  AddInput(IdOf(descriptor));
  std::string contents;
  std::array<char, 1 << 16> block{};
  ssize_t count = 0;
  while ((count = read(descriptor, block.data(), block.size())) > 0) {
    contents.append(block.data(), count);
  }
  if (count < 0) return Unusable("read", name);
  return contents;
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

void NoteInput(const std::string& path) { AddInput(path == "-" ? IdOf(STDIN_FILENO) : IdOf(path)); }

absl::StatusOr<Output> Output::Open(const std::string& path, Format format,
                                    const std::string& replaceable) {
  Output output;
  output.format_ = format;
  if (path.empty() || path == "-" || path == "/dev/stdout") {
    output.name_ = "standard output";
    output.descriptor_ = STDOUT_FILENO;
    if (IsInput(IdOf(STDOUT_FILENO))) return BeingRead("the file of standard output");
    MALKUS_TRY(output.Claim("-"));
    return output;
  }
  output.name_ = path;
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (fs::is_directory(status) || path.ends_with('/')) return Unusable("write", path, EISDIR);
  if (IsInput(IdOf(path), IdOf(replaceable))) return BeingRead(path);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    output.descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (output.descriptor_ < 0) return Unusable("write", path);
    return output;
  }

  const bool is_link = fs::is_symlink(path, ignored) && fs::exists(status);
  const fs::path target = is_link ? fs::canonical(path, ignored) : fs::path(path);
  // The dot makes a file that stands in for a folder an error too.
  if (access((target.parent_path() / ".").c_str(), W_OK | X_OK) != 0 ||
      (fs::exists(status) && access(path.c_str(), W_OK) != 0)) {
    return Unusable("write", path);
  }
  output.target_ = target;
  if (IsInput(IdOf(output.Partial()))) {
    return absl::InvalidArgumentError(absl::StrCat(output.Partial(), " is being read, and ", path,
                                                   " would be written under that name first"));
  }
  MALKUS_TRY(output.Claim(fs::weakly_canonical(fs::absolute(target, ignored), ignored)));
  MALKUS_TRY(CheckExtension(path, format));
  return output;
}

absl::StatusOr<Output> Output::OpenIfNamed(const std::string& path, Format format,
                                           const std::string& replaceable) {
  return path.empty() ? Output() : Open(path, format, replaceable);
}

absl::Status Output::Claim(const std::string& key) {
  const fs::path path = key;
  if (claims.contains(key + ".partial") ||
      (path.extension() == ".partial" && claims.contains(path.parent_path() / path.stem())) ||
      !claims.insert(key).second) {
    return absl::InvalidArgumentError("two results cannot both be written to " + name_);
  }
  claim_ = key;
  return absl::OkStatus();
}

Output& Output::operator=(Output&& other) noexcept {
  std::swap(name_, other.name_);
  std::swap(target_, other.target_);
  std::swap(claim_, other.claim_);
  std::swap(format_, other.format_);
  std::swap(descriptor_, other.descriptor_);
  std::swap(unfinished_, other.unfinished_);
  return *this;
}

Output::~Output() {
  if (descriptor_ > STDERR_FILENO) close(descriptor_);
  claims.erase(claim_);
}

absl::Status Output::Write(std::string_view bytes) {
  if (is_file() && !unfinished_) {
    // An earlier one may be a link to something else, which must not be written through.
    unlink(Partial().c_str());
    descriptor_ = open(Partial().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0) return Failure();
    unfinished_ = true;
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

absl::Status Output::Close() {
  if (!is_file()) return absl::OkStatus();
  MALKUS_TRY(Write(""));
  if (descriptor_ < 0) return absl::OkStatus();
  const bool displaced = IdOf(descriptor_) != IdOf(Partial());
  // Network file systems report a full disk only now.
  if (close(std::exchange(descriptor_, -1)) != 0) return Failure();
  if (!displaced) return absl::OkStatus();
  unfinished_ = false;
  return absl::DataLossError("cannot write " + name_ + ": another program is writing it too");
}

absl::Status Output::Commit() {
  MALKUS_TRY(Close());
  if (is_file() && rename(Partial().c_str(), target_.c_str()) != 0) return Failure();
  unfinished_ = false;
  return absl::OkStatus();
}

absl::Status Output::WriteAll(std::string_view bytes) {
  MALKUS_TRY(Write(bytes));
  return Commit();
}

bool Output::is_terminal() const { return isatty(descriptor_) == 1; }

absl::Status Output::Failure() const {
  const int error = errno;
  absl::Status status =
      absl::DataLossError(absl::StrCat("cannot write ", name_, ": ", std::strerror(error)));
  if (error == EPIPE) status.SetPayload(kClosedPipe, absl::Cord());
  return status;
}

absl::Status MakeFolder(const std::string& path) {
  std::error_code error;
  if (!fs::exists(path, error)) MALKUS_TRY(CheckExtension(path, Format::kFolder));
  fs::create_directories(path, error);
  return error ? Unusable("make the folder", path, error.value()) : absl::OkStatus();
}

absl::Status WriteResult(const std::string& path, Format format, std::string_view bytes) {
  MALKUS_TRY_ASSIGN(Output output, Output::Open(path, format));
  return output.WriteAll(bytes);
}

bool IsClosedPipe(const absl::Status& status) { return status.GetPayload(kClosedPipe).has_value(); }

}  // namespace malkus::cli
