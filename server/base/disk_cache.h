#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace malkus::base {

// Answers that this very build of the program has given, in a folder that only this user can write.
// Any number of threads and processes may share it. Whatever goes wrong with the folder or an entry
// only makes a question look new.
class DiskCache {
 public:
  // The least recently used entries go when the bytes run out. Other files are left alone.
  DiskCache(std::string folder, std::int64_t capacity_bytes);

  // $XDG_CACHE_HOME/malkus or ~/.cache/malkus. Empty if the user has no home.
  static std::string FolderOfUser();

  // Makes the folder if need be, and says why it cannot be used.
  absl::Status Check() const;

  // It polls, as do the next two.
  std::string KeyOf(std::string_view question) const;
  std::optional<std::string> Find(const std::string& key) const;
  void Keep(const std::string& key, std::string_view answer) const;

 private:
  std::string folder_;
  std::int64_t capacity_;
  std::string build_;  // Empty if the program has no build id.
};

}  // namespace malkus::base
