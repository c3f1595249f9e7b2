#pragma once

#include "malkus/v1/model.pb.h"
#include "server/model/diagnostics.h"

namespace malkus::model {

// The source's own message, or `storage` after the source's text has been read into it. After
// errors, it holds what could be read, or is null. The diagnostics refer to its parts by address.
const v1::Model* Load(const v1::ModelSource& source, v1::Model& storage, Diagnostics& diagnostics);

}  // namespace malkus::model
