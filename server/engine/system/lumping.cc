#include "server/engine/system/lumping.h"

namespace malkus::engine {

std::shared_ptr<const System> Lump(const System&, const Values&, std::span<const int>, double) {
  return nullptr;
}

}  // namespace malkus::engine
