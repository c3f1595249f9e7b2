#pragma once

#include <span>
#include <string_view>

namespace malkus::language {

inline constexpr std::string_view kBlockPrefix = "std.";

// A model of the gallery, examples/NAME.yaml, or the standard block std.NAME from std/NAME.yaml.
// It is as it was when the server was built.
struct Builtin {
  std::string_view name;
  std::string_view source;
};

// The gallery and then the blocks, each in the order of their names.
std::span<const Builtin> Builtins();

}  // namespace malkus::language
