#include "server/model/builtins.h"

#include <array>

namespace malkus::model {

std::span<const Builtin> Builtins() {
  static constexpr auto kGallery = std::to_array<Builtin>({
#include "gallery.inc"
  });
  return kGallery;
}

}  // namespace malkus::model
