#include "server/service/handlers/models.h"

#include "server/io/export/export.h"
#include "server/language/flatten/listing.h"
#include "server/language/read/builtins.h"
#include "server/language/read/load.h"

namespace malkus::service {

absl::Status ListModels(Call& /*call*/, const v1::ListModelsRequest& /*request*/,
                        v1::ListModelsResponse& response) {
  for (const language::Builtin& builtin : language::Builtins()) {
    v1::BuiltinModel& entry = *response.add_models();
    entry.set_name(std::string(builtin.name));
    entry.set_source(std::string(builtin.source));
    v1::ModelSource source;
    source.set_builtin(entry.name());
    v1::Model model;
    language::Diagnostics diagnostics(base::Limits{});
    language::Load(source, model, diagnostics);
    entry.set_description(model.root().description());
  }
  return absl::OkStatus();
}

absl::Status CheckModel(Call& call, const v1::CheckModelRequest& request,
                        v1::CheckModelResponse& response) {
  response = language::Check(request, call.limits());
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
