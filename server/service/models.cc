#include "server/service/models.h"

#include "server/export/export.h"
#include "server/model/builtins.h"
#include "server/model/listing.h"
#include "server/model/load.h"

namespace malkus::service {

absl::Status ListModels(Call& /*call*/, const v1::ListModelsRequest& /*request*/,
                        v1::ListModelsResponse& response) {
  for (const model::Builtin& builtin : model::Builtins()) {
    v1::BuiltinModel& entry = *response.add_models();
    entry.set_name(std::string(builtin.name));
    entry.set_source(std::string(builtin.source));
    v1::ModelSource source;
    source.set_builtin(entry.name());
    v1::Model model;
    model::Diagnostics diagnostics(runtime::Limits{});
    model::Load(source, model, diagnostics);
    entry.set_description(model.root().description());
  }
  return absl::OkStatus();
}

absl::Status CheckModel(Call& call, const v1::CheckModelRequest& request,
                        v1::CheckModelResponse& response) {
  response = model::Check(request, call.limits());
  return absl::OkStatus();
}

absl::Status ExportModel(Call& call, const v1::ExportModelRequest& request,
                         v1::ExportModelResponse& response) {
  absl::StatusOr<v1::ExportModelResponse> exported = exporter::Export(request, call.limits());
  if (!exported.ok()) return exported.status();
  response = *std::move(exported);
  return absl::OkStatus();
}

}  // namespace malkus::service
