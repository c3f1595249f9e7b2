#include "server/language/flatten/analysis.h"

#include "absl/strings/cord.h"
#include "server/engine/expr/check.h"
#include "server/language/flatten/blame.h"
#include "server/language/flatten/component.h"
#include "server/language/flatten/overrides.h"
#include "server/language/flatten/picture.h"
#include "server/language/flatten/unit_check.h"
#include "server/language/read/load.h"

namespace malkus::language {
namespace {

// gRPC's metadata holds 8 KB. The message is in it twice, and one of the two is percent-encoded.
constexpr std::size_t kStatusBytes = 1500;

std::vector<PortRange> RangesOf(const Network& network, const Flattened& flattened) {
  std::vector<PortRange> ranges;
  for (int number = 0; number < std::ssize(network.slots); ++number) {
    const Slot& slot = network.slots[number];
    const v1::PortLabel* label = slot.kind == Slot::Kind::kPort ? slot.port->label : nullptr;
    if (label == nullptr || label->range().empty() || !flattened.values[number]) continue;
    const expr::Value& value = *flattened.values[number];
    for (const expr::NodeId node :
         value.elements.empty() ? std::vector{value.node} : value.elements)
      ranges.push_back({network.PathOf(number), node, label->range(0), label->range(1)});
  }
  return ranges;
}

}  // namespace

Analysis::Analysis(const v1::ModelSource& source, const v1::Overrides& overrides,
                   const base::Limits& limits, MayLackValue may_lack,
                   std::span<const VariedPath> varied, const KnobOptions* live,
                   const std::string* component, std::string_view opened)
    : diagnostics_(limits), model_(Load(source, storage_, diagnostics_, overrides, varied)) {
  if (model_ == nullptr || diagnostics_.halted()) return;
  plans_ = MakePlans(*model_, diagnostics_);
  if (plans_->root == nullptr) return;
  network_ = Instantiate(*plans_->root, diagnostics_);
  diagnostics_.blame = std::bind_front(BlameUserOfBlock, std::cref(network_));
  ApplyOverrides(model_->simulation(), overrides, varied, *plans_, network_, diagnostics_);
  for (const Column& column : network_.columns) {
    if (!opened.empty() && column.name == opened) network_.opened = column.target;
  }
  if (component != nullptr && !diagnostics_.failed())
    CutAround(*component, *plans_, network_, diagnostics_);
  if (!diagnostics_.halted()) OrderSlots(network_, may_lack, diagnostics_);
  if (!diagnostics_.halted()) CheckUnits(network_, diagnostics_);
  if (!diagnostics_.halted()) flattened_ = Flatten(network_, diagnostics_, live);
  const v1::SimulationDefaults& defaults = model_->simulation();
  const bool resized = defaults.set_size() + defaults.init_size() + overrides.set_size() +
                           overrides.init_size() + overrides.inputs_size() + std::ssize(varied) >
                       0;
  if (!diagnostics_.halted())
    CheckPicture(model_->picture(), network_, flattened_, resized, diagnostics_);
}

absl::Status Analysis::status() const {
  return StatusOf(diagnostics_, ", which `malkus check` lists");
}

absl::Status StatusOf(const Diagnostics& diagnostics, std::string_view where_more) {
  if (!diagnostics.failed()) return absl::OkStatus();
  std::string message;
  std::int64_t shown = 0;
  v1::Problems details;
  for (const v1::Problems all = diagnostics.problems();
       const v1::Problem& problem : all.problems()) {
    const std::string text = Shortened(problem.text(), kStatusBytes);
    if (problem.severity() != v1::SEVERITY_ERROR ||
        (shown > 0 && message.size() + text.size() > kStatusBytes))
      break;
    message += Cat(shown++ == 0 ? "" : "\n", text);
    *details.add_problems() = problem;
  }
  while (details.ByteSizeLong() > kStatusBytes) details.mutable_problems()->RemoveLast();
  details.set_omitted(static_cast<int>(diagnostics.error_count() - details.problems_size()));
  if (shown < diagnostics.error_count()) {
    message += Cat("\nand ", Counted(diagnostics.error_count() - shown, "more error"), where_more);
  }
  absl::Status status = absl::InvalidArgumentError(message);
  status.SetPayload(std::string(kProblemsTypeUrl), absl::Cord(details.SerializeAsString()));
  return status;
}

absl::StatusOr<Prepared> Prepare(const v1::ModelSource& source, const v1::Overrides& overrides,
                                 const base::Limits& limits, std::span<const VariedPath> varied) {
  Analysis analysis(source, overrides, limits, MayLackValue::kNothing, varied);
  return TakePrepared(analysis);
}

absl::StatusOr<Prepared> TakePrepared(Analysis& analysis) {
  if (absl::Status status = analysis.status(); !status.ok()) return status;
  auto system = std::make_shared<const engine::System>(analysis.TakeSystem());
  for (const engine::Variable& variable : system->variables) {
    MALKUS_CHECK(variable.rate != expr::kNoNode && variable.initial != expr::kNoNode);
  }
  return Prepared{std::move(system),           analysis.model().simulation(),
                  analysis.flattened().varied, SpansOf(analysis.network().signals),
                  analysis.run_warnings(),     RangesOf(analysis.network(), analysis.flattened())};
}

}  // namespace malkus::language
