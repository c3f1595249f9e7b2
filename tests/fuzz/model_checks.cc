#include "tests/fuzz/model_checks.h"

#include <string>

#include "server/engine/expr/check.h"
#include "server/io/export/export.h"
#include "server/language/flatten/listing.h"
#include "server/language/flatten/prepare.h"

namespace malkus::fuzz {
namespace {

std::string EquationsOf(const v1::ModelSource& source, const base::Limits& limits) {
  v1::CheckModelRequest request;
  *request.mutable_model() = source;
  v1::CheckModelResponse response;
  // A string that is not UTF-8 would make a client refuse the whole answer.
  MALKUS_CHECK(response.ParseFromString(language::Check(request, limits).SerializeAsString()));
  std::string equations;
  for (const v1::Equation& each : response.equations()) {
    equations += each.path() + " = " + each.expression() + "\n";
  }
  return equations;
}

}  // namespace

v1::ModelSource SourceOfText(std::string_view text) {
  v1::ModelSource source;
  constexpr std::string_view kDivider = "\n#import\n";
  const std::size_t cut = text.find(kDivider);
  source.mutable_text()->mutable_file()->set_content(std::string(text.substr(0, cut)));
  if (cut != std::string_view::npos) {
    v1::File& part = *source.mutable_text()->add_imports();
    part.set_name("part.yaml");
    part.set_content(std::string(text.substr(cut + kDivider.size())));
  }
  return source;
}

void CheckRefusedOrWhole(const v1::ModelSource& source) {
  const std::string equations = EquationsOf(source, kLimits);
  const absl::Status status = language::Prepare(source, {}, kLimits).status();
  if (!status.ok()) {
    MALKUS_CHECK(absl::IsInvalidArgument(status) && !status.message().empty());
    return;
  }
  v1::ExportModelRequest request;
  *request.mutable_model() = source;
  for (const auto format :
       {v1::EXPORT_FORMAT_YAML, v1::EXPORT_FORMAT_JSON, v1::EXPORT_FORMAT_LATEX}) {
    request.set_format(format);
    const absl::StatusOr<v1::ExportModelResponse> exported = exporter::Export(request, {});
    // A message can hold numbers that no file can, and run options are checked only by a run.
    if (source.has_model() && absl::IsInvalidArgument(exported.status())) return;
    MALKUS_CHECK(exported.ok());
    if (format == v1::EXPORT_FORMAT_LATEX) continue;
    v1::ModelSource again;
    *again.mutable_text()->mutable_file() = exported->files(0);
    MALKUS_CHECK(EquationsOf(again, {}) == equations);
  }
}

}  // namespace malkus::fuzz
