#include "server/language/read/builtins.h"

#include <array>

namespace malkus::language {

std::span<const Builtin> Builtins() {
  static constexpr auto kBuiltins = std::to_array<Builtin>({
#include "gallery.inc"
  // The standard blocks.
#include "blocks.inc"
  });
  return kBuiltins;
}

}  // namespace malkus::language
