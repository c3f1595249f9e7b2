#pragma once

#include "client/cli/session/flags.h"
#include "malkus/v1/variation.pb.h"

namespace malkus::cli {

// --vary and --vary-init, for every command that makes many runs.
void DeclareVariations(Flags& flags, google::protobuf::RepeatedPtrField<v1::Variation>& vary);

}  // namespace malkus::cli
