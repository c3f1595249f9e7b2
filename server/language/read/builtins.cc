#include "server/language/read/builtins.h"

#include <array>

namespace malkus::language {

std::span<const Builtin> Builtins() {
  static constexpr auto kGallery = std::to_array<Builtin>({
#include "gallery.inc"
  });
  return kGallery;
}

}  // namespace malkus::language
