#pragma once

#include "absl/status/status.h"
#include "malkus/v1/export.pb.h"
#include "malkus/v1/model.pb.h"
#include "server/service/rpc/call.h"

namespace malkus::service {

absl::Status ListModels(Call& call, const v1::ListModelsRequest& request,
                        v1::ListModelsResponse& response);
absl::Status CheckModel(Call& call, const v1::CheckModelRequest& request,
                        v1::CheckModelResponse& response);
absl::Status ExportModel(Call& call, const v1::ExportModelRequest& request,
                         v1::ExportModelResponse& response);

}  // namespace malkus::service
