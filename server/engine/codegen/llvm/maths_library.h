#pragma once

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"

namespace malkus::codegen {

// Every function that generated code may call, by symbol. Nothing else of the process is visible
// to it.
const absl::flat_hash_map<std::string, void*>& MathsLibrary();

// The symbol of glibc's version of a function for vectors of `lanes` doubles, or "" if it has none
// that this CPU can run.
std::string VectorSymbol(std::string_view function, int operands, int lanes);

// double(const double* ascending, int64 count, double x): how many of the array are <= x.
inline constexpr std::string_view kSearchSymbol = "malkus_search";

}  // namespace malkus::codegen
