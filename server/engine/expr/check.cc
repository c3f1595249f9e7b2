#include "server/engine/expr/check.h"

#include <stdexcept>

#include "absl/strings/str_cat.h"

namespace malkus::expr {

void InvariantIsBroken(const char* file, int line, const char* condition) {
  throw std::logic_error(absl::StrCat(file, ":", line, ": broken invariant: ", condition));
}

}  // namespace malkus::expr
