#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

// Zip archives in memory.
namespace malkus::archive {

struct Entry {
  std::string name;
  std::string content;
};

// The same entries always give the same bytes.
absl::StatusOr<std::string> Pack(std::span<const Entry> entries);

absl::StatusOr<std::vector<Entry>> Unpack(std::string_view zip);

}  // namespace malkus::archive
