#include "server/language/flatten/analysis.h"

#include "absl/strings/cord.h"
#include "server/engine/expr/check.h"
#include "server/language/flatten/overrides.h"
#include "server/language/flatten/prepare.h"
#include "server/language/read/load.h"

namespace malkus::language {
namespace {

// gRPC's metadata holds 8 KB. The message is in it twice, and one of the two is percent-encoded.
constexpr std::size_t kStatusBytes = 1500;

void FillProblem(const Diagnostic& diagnostic, v1::Problem& problem) {
  problem.set_severity(diagnostic.error ? v1::SEVERITY_ERROR : v1::SEVERITY_WARNING);
  problem.set_message(diagnostic.message);
  problem.set_path(diagnostic.path);
  problem.set_file(diagnostic.file);
  problem.set_line(diagnostic.position.line);
  problem.set_column(diagnostic.position.column);
  problem.set_text(diagnostic.Text());
}

}  // namespace

Analysis::Analysis(const v1::ModelSource& source, const v1::Overrides& overrides,
                   const base::Limits& limits, MayLackValue may_lack,
                   std::span<const VariedPath> varied)
    : diagnostics_(limits), model_(Load(source, storage_, diagnostics_, overrides, varied)) {
  if (model_ == nullptr || diagnostics_.halted()) return;
  plans_ = MakePlans(*model_, diagnostics_);
  if (plans_->root == nullptr) return;
  network_ = Instantiate(*plans_->root, diagnostics_);
  ApplyOverrides(model_->simulation(), overrides, varied, *plans_, network_, diagnostics_);
  if (!diagnostics_.halted()) OrderSlots(network_, may_lack, diagnostics_);
  if (!diagnostics_.halted()) flattened_ = Flatten(network_, diagnostics_);
}

absl::Status Analysis::status() const {
  if (!diagnostics_.failed()) return absl::OkStatus();
  std::string message;
  std::int64_t shown = 0;
  v1::Problems details;
  for (const Diagnostic& diagnostic : diagnostics_.Sorted()) {
    const std::string text = Shortened(diagnostic.Text(), kStatusBytes);
    if (!diagnostic.error || (shown > 0 && message.size() + text.size() > kStatusBytes)) break;
    message += Cat(shown++ == 0 ? "" : "\n", text);
    FillProblem(diagnostic, *details.add_problems());
  }
  while (details.ByteSizeLong() > kStatusBytes) details.mutable_problems()->RemoveLast();
  details.set_omitted(static_cast<int>(diagnostics_.error_count() - details.problems_size()));
  if (shown < diagnostics_.error_count()) {
    message += Cat("\nand ", Counted(diagnostics_.error_count() - shown, "more error"),
                   ", which `malkus check` lists");
  }
  absl::Status status = absl::InvalidArgumentError(message);
  status.SetPayload(std::string(kProblemsTypeUrl), absl::Cord(details.SerializeAsString()));
  return status;
}

v1::Problems Analysis::problems() const {
  v1::Problems problems;
  for (const Diagnostic& diagnostic : diagnostics_.Sorted())
    FillProblem(diagnostic, *problems.add_problems());
  problems.set_omitted(static_cast<int>(diagnostics_.error_count() + diagnostics_.warning_count() -
                                        problems.problems_size()));
  return problems;
}

absl::StatusOr<Prepared> Prepare(const v1::ModelSource& source, const v1::Overrides& overrides,
                                 const base::Limits& limits, std::span<const VariedPath> varied) {
  Analysis analysis(source, overrides, limits, MayLackValue::kNothing, varied);
  if (absl::Status status = analysis.status(); !status.ok()) return status;
  auto system = std::make_shared<const engine::System>(analysis.TakeSystem());
  for (const engine::Variable& variable : system->variables) {
    MALKUS_CHECK(variable.rate != expr::kNoNode && variable.initial != expr::kNoNode);
  }
  return Prepared{std::move(system), analysis.model().simulation(), analysis.flattened().varied,
                  SpansOf(analysis.network().signals)};
}

absl::StatusOr<Prepared> PrepareText(std::string_view text, const v1::Overrides& overrides,
                                     const base::Limits& limits) {
  v1::ModelSource source;
  source.mutable_text()->mutable_file()->set_content(std::string(text));
  return Prepare(source, overrides, limits);
}

}  // namespace malkus::language
