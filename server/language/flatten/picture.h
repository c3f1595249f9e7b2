#pragma once

#include "malkus/v1/model.pb.h"
#include "server/language/flatten/flatten.h"

namespace malkus::language {

// Reports paths that the model lacks, and arrays that do not fit the picture. With `resized`, the
// sizes may be those of one run, which is not refused for its picture, so a misfit is a warning.
void CheckPicture(const v1::Picture& picture, const Network& network, const Flattened& flattened,
                  bool resized, Diagnostics& diagnostics);

}  // namespace malkus::language
