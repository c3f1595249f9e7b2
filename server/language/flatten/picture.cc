#include "server/language/flatten/picture.h"

namespace malkus::language {

void CheckPicture(const v1::Picture& picture, const Network& network, const Flattened& flattened,
                  bool resized, Diagnostics& diagnostics) {
  if (!picture.has_ring()) return;
  const v1::Ring& ring = picture.ring();
  const bool sizes_in_doubt = diagnostics.failed();
  const auto fail = [&](const void* anchor, const std::string& message) {
    diagnostics.Error({anchor}, "picture", message);
    return std::nullopt;
  };
  const auto misfit = [&](const std::string& path, const auto&... why) {
    (diagnostics.*(resized ? &Diagnostics::Warning : &Diagnostics::Error))({&path}, "picture",
                                                                           Cat(path, why...));
    return std::nullopt;
  };
  const auto size_of = [&](const std::string& path) -> std::optional<int> {
    if (path.empty()) return std::nullopt;
    const auto target = network.Find(0, path, {&path}, Network::AnyPort("picture"), diagnostics);
    if (!target) return std::nullopt;
    if (target->element != kNone) return fail(&path, "a picture's path takes no index");
    const std::optional<expr::Value>& value = flattened.values[target->slot];
    if (!value || sizes_in_doubt) return std::nullopt;
    const int size = flattened.ElementsOf(network, target->slot);
    if (value->length == expr::kScalar ||
        network.instances[network.slots[target->slot].instance].copies == kNone)
      return size;
    return misfit(path, " is an array in each copy, so it cannot be drawn");
  };
  if (!v1::Marks_IsValid(ring.marks())) fail(&ring, "marks must be discs or cups");
  if (ring.sizes().empty() && !sizes_in_doubt)
    fail(&ring, "a ring needs `sizes`, the path of the array to draw");
  const std::optional<int> sizes = size_of(ring.sizes());
  const int angles = size_of(ring.angles()).value_or(expr::kScalar);
  if (sizes == expr::kScalar) {
    misfit(ring.sizes(), " is a single number, but the sizes on a ring are an array");
  } else if (sizes && angles != expr::kScalar && angles != *sizes) {
    misfit(ring.angles(), " has ", Counted(angles, "element"), ", but ", ring.sizes(), " has ",
           *sizes, "; give one angle for each mark, or one that turns them all");
  }
}

}  // namespace malkus::language
