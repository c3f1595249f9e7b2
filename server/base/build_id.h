#pragma once

#include <string>

namespace malkus::base {

// The linker's digests of this program and of each library that it has loaded so far. They change
// with any byte of the code, which a version number does not. Empty if the program has none.
std::string BuildId();

}  // namespace malkus::base
