#include "server/analysis/calibrate/request/petab_model.h"

#include <utility>

#include "server/engine/expr/syntax/syntax.h"
#include "server/io/convert/runs.h"
#include "server/language/flatten/analysis.h"

namespace malkus::calibrate {

absl::StatusOr<PetabModel> PetabModel::Read(v1::ModelSource source, v1::RunOptions options,
                                            const base::Limits& limits) {
  PetabModel model(std::move(source), std::move(options), limits);
  const v1::Overrides none;
  const language::Analysis analysis(model.source_, none, limits, language::MayLackValue::kAnything);
  if (absl::Status status = analysis.status(); !status.ok()) return status;
  const language::Network& network = analysis.network();
  for (int number = 0; number < std::ssize(network.slots); ++number) {
    const language::Slot& slot = network.slots[number];
    if (slot.kind != language::Slot::Kind::kPort) continue;
    const int variable = network.VariableOfSpecies(number);
    const std::string path = network.PathOf(number);
    const Entity entity = model.entities_[path] = {
        path, slot.settable(),
        variable == language::kNone ? "" : network.PathOf(network.variables[variable].members[0])};
    const std::string stem = path.substr(0, path.size() - 1);
    if (path.ends_with('_') && !expr::IsName(stem)) model.entities_.emplace(stem, entity);
  }
  return model;
}

const PetabModel::Entity* PetabModel::Find(std::string_view id) const {
  const auto found = entities_.find(std::string(id));
  return found == entities_.end() ? nullptr : &found->second;
}

int PetabModel::ColumnOf(std::string_view id) {
  const auto [column, is_new] = columns_.emplace(std::string(id), std::ssize(records_));
  if (is_new) records_.push_back(Find(id)->path);
  return column->second;
}

v1::Overrides PetabModel::OverridesOf(std::span<const Setting> settings) const {
  v1::Overrides overrides = options_.overrides();
  for (const Setting& each : settings) {
    if (each.follows.empty()) continue;
    v1::Definition& added =
        *(Find(each.id)->is_settable ? overrides.add_set() : overrides.add_init());
    added.set_name(Find(each.id)->path);
    added.set_expression(Find(each.follows)->path);
  }
  return overrides;
}

std::vector<language::VariedPath> PetabModel::VariedOf(std::span<const Setting> settings,
                                                       std::span<const Quantity> quantities) const {
  std::vector<language::VariedPath> varied;
  for (const auto& [id, source, follows] : settings) {
    if (!follows.empty()) continue;
    const bool is_estimated = source.kind == Source::Kind::kQuantity;
    varied.push_back({Find(id)->path, !Find(id)->is_settable,
                      is_estimated ? quantities[source.index].guess : source.number,
                      "the PEtab problem", /*in_sweep=*/false});
  }
  return varied;
}

absl::StatusOr<language::Prepared> PetabModel::Flatten(std::span<const Setting> settings,
                                                       std::span<const Quantity> quantities) {
  v1::Overrides overrides = OverridesOf(settings);
  // With none, a run would record every variable.
  if (records_.empty()) records_.emplace_back("nothing=0");
  overrides.mutable_record()->Assign(records_.begin(), records_.end());
  const std::vector<language::VariedPath> varied = VariedOf(settings, quantities);
  absl::StatusOr<language::Prepared> model = language::Prepare(source_, overrides, limits_, varied);
  if (!model.ok()) return model;
  const engine::System& system = *model->system;
  for (std::size_t c = 0; c < records_.size(); ++c) {
    if (system.graph.size(system.columns[c].node) != expr::kScalar ||
        system.columns[c].name.ends_with(']'))
      return absl::InvalidArgumentError(records_[c] +
                                        " is an array, but PEtab's formulas read numbers");
  }
  for (std::size_t i = 0; i < varied.size(); ++i) {
    if (!model->varied[i].shapes_system) continue;
    return absl::InvalidArgumentError(varied[i].path +
                                      " is a count or an index, which a PEtab problem cannot set");
  }
  if (flattened_.empty()) {
    for (const v1::Problem& each : model->warnings) warnings_.push_back(each.message());
  }
  return model;
}

absl::StatusOr<Condition> PetabModel::MakeCondition(std::span<const Setting> settings,
                                                    std::span<const Quantity> quantities,
                                                    double t_end) {
  std::string key;
  for (const Setting& each : settings) key += expr::Cat(each.id, "=", each.follows, ";");
  if (!flattened_.contains(key)) {
    absl::StatusOr<language::Prepared> model = Flatten(settings, quantities);
    if (!model.ok()) return model.status();
    flattened_[key] = *std::move(model);
  }
  const language::Prepared& model = flattened_[key];
  v1::RunOptions options = options_;
  options.set_t_start(0);
  options.set_t_end(t_end);
  if (model.system->seed_parameter < 0) options.clear_seed();
  auto run = convert::RunOf(model, options, std::chrono::steady_clock::now());
  if (!run.ok()) return run.status();
  Condition condition{.system = model.system, .options = std::move(run->options)};
  for (int i = 0; const auto& [id, source, follows] : settings) {
    if (!follows.empty()) continue;
    const int parameter = model.varied[i++].parameter;
    if (source.kind == Source::Kind::kQuantity) {
      condition.ties.push_back({source.index, parameter});
    } else {
      condition.options.values.Set(*model.system, parameter)[0] = source.number;
    }
  }
  const absl::Status status = language::CheckRunMeetsInputs(model.inputs, 0, t_end);
  if (!status.ok()) return status;
  return condition;
}

}  // namespace malkus::calibrate
