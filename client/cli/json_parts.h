#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/text.h"

namespace malkus::cli {

// Each is a key, and a value that is JSON already.
using JsonMembers = std::vector<std::pair<std::string, std::string>>;

inline std::string JsonObjectOf(const JsonMembers& members) {
  const auto format = [](std::string* out, const auto& member) {
    absl::StrAppend(out, JsonString(member.first), ": ", member.second);
  };
  return "{" + absl::StrJoin(members, ", ", format) + "}";
}

std::string JsonListOf(const auto& items, const auto& to_json) {
  const auto format = [&](std::string* out, const auto& item) { *out += to_json(item); };
  return "[" + absl::StrJoin(items, ", ", format) + "]";
}

}  // namespace malkus::cli
