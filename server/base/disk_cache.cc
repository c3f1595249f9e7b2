#include "server/base/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include <random>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "server/base/build_id.h"
#include "server/base/digest.h"

// An entry is the file KEY.entry. It holds the digest of its key and its answer, the answer's size,
// and the answer. It gets its name only when it is whole, and the digest finds what a crash or a
// bad disk leaves, so there is no lock and no fsync.
namespace malkus::base {
namespace {

constexpr std::string_view kEntrySuffix = ".entry";
constexpr std::int64_t kHeadBytes = kDigestBytes + sizeof(std::int64_t);
// Each new entry has the whole folder listed, and so many take a few milliseconds.
constexpr std::int64_t kMostEntries = 2'048;

class OpenFile {
 public:
  explicit OpenFile(int descriptor) : descriptor_(descriptor) {}
  OpenFile(const OpenFile&) = delete;
  ~OpenFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int descriptor() const { return descriptor_; }
  // Empty unless it is of that type, and nobody but this user can change it.
  std::optional<struct stat> StatusIfPrivate(mode_t type) const {
    struct stat status{};
    if (fstat(descriptor_, &status) != 0 || (status.st_mode & S_IFMT) != type ||
        status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
      return std::nullopt;
    return status;
  }

 private:
  int descriptor_;
};

// All else goes through this descriptor, so the folder that is checked is the one that is used.
OpenFile OpenFolder(const std::string& path) {
  return OpenFile(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

// Nothing is made within another user's folder, or `sudo` would lock that user out of it.
void MakeFolder(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 || errno != ENOENT) return;
  const std::filesystem::path parent = path.has_parent_path() ? path.parent_path() : ".";
  if (parent != path) MakeFolder(parent);
  if (stat(parent.c_str(), &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0))
    mkdir(path.c_str(), S_IRWXU);
}

bool TransferAll(auto transfer, const OpenFile& file, auto* bytes, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = transfer(file.descriptor(), bytes + done, size - done);
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

// Also one that is being written, or whose writer was killed.
bool IsEntry(std::string_view name) {
  const std::string_view key = name.substr(0, 2 * kDigestBytes);
  return std::ranges::all_of(key, absl::ascii_isxdigit) &&
         name.substr(key.size()).starts_with(kEntrySuffix);
}

void Evict(const OpenFile& folder, std::int64_t capacity) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(
      fdopendir(openat(folder.descriptor(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)), &closedir);
  if (listing == nullptr) return;
  std::vector<std::tuple<time_t, std::int64_t, std::int64_t, std::string>> entries;
  std::int64_t total = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this listing.
  while (const dirent* each = readdir(listing.get())) {
    struct stat status{};
    if (!IsEntry(each->d_name) ||
        fstatat(folder.descriptor(), each->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    const std::int64_t bytes = std::max<std::int64_t>(status.st_size, capacity / kMostEntries);
    entries.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, bytes, each->d_name);
    total += bytes;
  }
  std::ranges::sort(entries);
  for (const auto& [seconds, nanoseconds, bytes, name] : entries) {
    if (total <= capacity) return;
    if (unlinkat(folder.descriptor(), name.c_str(), 0) == 0 || errno == ENOENT) total -= bytes;
  }
}

}  // namespace

DiskCache::DiskCache(std::string folder, std::int64_t capacity_bytes)
    : folder_(std::move(folder)), capacity_(capacity_bytes), build_(BuildId()) {}

std::string DiskCache::FolderOfUser() {
  const auto path_in = [](const char* variable) {
    const char* value = std::getenv(variable);
    return std::string(value != nullptr && value[0] == '/' ? value : "");
  };
  if (const std::string caches = path_in("XDG_CACHE_HOME"); !caches.empty())
    return caches + "/malkus";
  const std::string home = path_in("HOME");
  return access(home.c_str(), X_OK) == 0 ? home + "/.cache/malkus" : "";
}

absl::Status DiskCache::Check() const {
  if (build_.empty()) return absl::FailedPreconditionError("this program has no build id");
  MakeFolder(folder_);
  const OpenFile folder = OpenFolder(folder_);
  if (folder.descriptor() < 0 || faccessat(folder.descriptor(), ".", W_OK, AT_EACCESS) != 0) {
    const char* const why = std::strerror(errno);
    return absl::FailedPreconditionError(absl::StrCat("cannot write to ", folder_, ": ", why));
  }
  if (folder.StatusIfPrivate(S_IFDIR)) return absl::OkStatus();
  return absl::FailedPreconditionError(folder_ +
                                       " belongs to another user, or others can write to it");
}

std::string DiskCache::KeyOf(std::string_view question) const {
  return absl::BytesToHexString(DigestOf({build_, question}));
}

std::optional<std::string> DiskCache::Find(const std::string& key) const {
  const OpenFile folder = OpenFolder(folder_);
  if (build_.empty() || !folder.StatusIfPrivate(S_IFDIR)) return std::nullopt;
  const std::string name = key + std::string(kEntrySuffix);
  const OpenFile file(
      openat(folder.descriptor(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  const std::optional<struct stat> status = file.StatusIfPrivate(S_IFREG);
  std::string digest(kDigestBytes, '\0');
  std::int64_t size = 0;
  if (!status || !TransferAll(&read, file, digest.data(), digest.size()) ||
      !TransferAll(&read, file, reinterpret_cast<char*>(&size), sizeof size) || size < 0 ||
      size != status->st_size - kHeadBytes)
    return std::nullopt;
  std::string answer(size, '\0');
  if (!TransferAll(&read, file, answer.data(), answer.size()) || DigestOf({key, answer}) != digest)
    return std::nullopt;
  futimens(file.descriptor(), nullptr);
  return answer;
}

void DiskCache::Keep(const std::string& key, std::string_view answer) const {
  const std::int64_t size = std::ssize(answer);
  if (kHeadBytes + size > capacity_ || !Check().ok()) return;
  const OpenFile folder = OpenFolder(folder_);
  if (!folder.StatusIfPrivate(S_IFDIR)) return;
  std::string head = DigestOf({key, answer});
  head.append(reinterpret_cast<const char*>(&size), sizeof size);
  const std::string name = key + std::string(kEntrySuffix);
  const std::string draft = absl::StrCat(name, ".", std::random_device()());
  const OpenFile file(openat(folder.descriptor(), draft.c_str(),
                             O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file.descriptor() < 0) return;
  if (!TransferAll(&write, file, head.data(), head.size()) ||
      !TransferAll(&write, file, answer.data(), answer.size()) ||
      renameat(folder.descriptor(), draft.c_str(), folder.descriptor(), name.c_str()) != 0)
    unlinkat(folder.descriptor(), draft.c_str(), 0);
  Evict(folder, capacity_);
}

}  // namespace malkus::base
