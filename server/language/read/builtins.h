#pragma once

#include <span>
#include <string_view>

namespace malkus::language {

// A model of the gallery: examples/NAME.yaml, as it was when the server was built.
struct Builtin {
  std::string_view name;
  std::string_view source;
};

// In the order of their names.
std::span<const Builtin> Builtins();

}  // namespace malkus::language
