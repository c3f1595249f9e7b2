#pragma once

#include <string>
#include <vector>

#include "malkus/v1/run.pb.h"
#include "server/io/convert/runs.h"
#include "server/service/rpc/call.h"
#include "server/service/rpc/task.h"

namespace malkus::service {

// convert::RunOf() through the server's cache of flattened models. Reading a model takes
// longer than a short run of it, and a dashboard asks for the same one again and again.
//
// It starts in any lane, and moves to Lane::kReading unless the model is cached and small.
Task PrepareCachedRun(Call& call, const v1::ModelSource& source, const v1::RunOptions& options,
                      convert::PreparedRun& run, const std::vector<std::string>& sensitivity);

// solve::LumpedFor() through the same cache, for the run that these arguments have prepared.
// `system` is the run's, with whatever columns watch its ranges.
std::shared_ptr<const engine::System> CachedLumping(Call& call, const v1::ModelSource& source,
                                                    const v1::RunOptions& options,
                                                    const std::vector<std::string>& sensitivity,
                                                    const engine::System& system,
                                                    convert::PreparedRun& run);

}  // namespace malkus::service
