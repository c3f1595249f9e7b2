#include "server/engine/codegen/llvm/maths_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace malkus::codegen {
namespace {

double Search(const double* ascending, std::int64_t count, double x) {
  if (std::isnan(x)) return x;
  return static_cast<double>(std::upper_bound(ascending, ascending + count, x) - ascending);
}

// The x86-64 vector function ABI: b is SSE, d is AVX2 and e is AVX-512.
std::string Mangle(std::string_view function, int operands, int lanes) {
  const char* const extension = lanes == 8 ? "e" : lanes == 4 ? "d" : "b";
  return absl::StrCat("_ZGV", extension, "N", lanes, std::string(operands, 'v'), "_",
                      std::string(function));
}

absl::flat_hash_map<std::string, void*> FindFunctions() {
  absl::flat_hash_map<std::string, void*> functions = {
      {std::string(kSearchSymbol), reinterpret_cast<void*>(&Search)},
      {"memcpy", reinterpret_cast<void*>(&std::memcpy)},
      {"memset", reinterpret_cast<void*>(&std::memset)}};
  const auto find = [&](void* library, const std::string& symbol) {
    if (void* address = library != nullptr ? dlsym(library, symbol.c_str()) : nullptr) {
      functions[symbol] = address;
    }
  };
  void* const scalar = dlopen("libm.so.6", RTLD_NOW);
  void* const vector = dlopen("libmvec.so.1", RTLD_NOW);
  for (const std::string_view name :
       {"sin",  "cos",   "tan",   "asin",   "acos",  "atan",  "sinh",  "cosh",
        "tanh", "asinh", "acosh", "atanh",  "exp",   "log",   "log10", "erf",
        "pow",  "atan2", "floor", "sincos", "expm1", "log1p", "fma"}) {
    find(scalar, std::string(name));
    const int operands = name == "pow" || name == "atan2" ? 2 : 1;
    find(vector, Mangle(name, operands, 2));
    if (__builtin_cpu_supports("avx2")) find(vector, Mangle(name, operands, 4));
    if (__builtin_cpu_supports("avx512f")) find(vector, Mangle(name, operands, 8));
  }
  return functions;
}

}  // namespace

const absl::flat_hash_map<std::string, void*>& MathsLibrary() {
  static const auto& functions = *new auto(FindFunctions());
  return functions;
}

std::string VectorSymbol(std::string_view function, int operands, int lanes) {
  std::string symbol = Mangle(function, operands, lanes);
  return MathsLibrary().contains(symbol) ? symbol : "";
}

}  // namespace malkus::codegen
