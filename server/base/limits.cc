#include "server/base/limits.h"

#include <string>

#include "absl/strings/str_cat.h"

namespace malkus::base {

absl::Status OverLimit(std::string_view what, std::int64_t limit, std::string_view flag) {
  return absl::InvalidArgumentError(absl::StrCat(
      std::string(what), " is over the server's limit of ", limit, " (", std::string(flag), ")"));
}

}  // namespace malkus::base
