#include "server/language/live/live_model.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "server/base/poll.h"
#include "server/engine/expr/check.h"
#include "server/engine/expr/evaluate.h"
#include "server/language/flatten/analysis.h"
#include "server/language/flatten/overrides.h"
#include "server/language/flatten/sampling.h"

namespace malkus::language {
namespace {

absl::Status CannotSet(std::string_view path, const auto&... why) {
  return absl::InvalidArgumentError(Cat("cannot set ", Quoted(path), ": ", why...));
}

// Whether a run of one can go on as a run of the other, with rows of the same form.
bool HaveSameParts(const engine::System& a, const engine::System& b) {
  const auto parts = [](const engine::System& system) {
    std::vector<std::pair<std::string_view, int>> list;
    for (const auto& each : system.variables) list.emplace_back(each.path, each.size);
    for (const auto& each : system.held) list.emplace_back(each.path, each.size);
    for (const auto& each : system.delays)
      list.emplace_back(each.path, system.graph.size(each.signal));
    for (const auto& each : system.columns)
      list.emplace_back(each.name, system.graph.size(each.node));
    return list;
  };
  return a.variables.size() == b.variables.size() && a.held.size() == b.held.size() &&
         parts(a) == parts(b);
}

bool StillHolds(const Assumption& assumption, std::span<const double> now) {
  const auto is_same = [](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b));
  };
  if (assumption.test == nullptr) return std::ranges::equal(assumption.values, now, is_same);
  return std::ranges::any_of(assumption.values, assumption.test) ==
         std::ranges::any_of(now, assumption.test);
}

}  // namespace

LiveModel::LiveModel(const v1::ModelSource& source, const v1::Overrides& overrides,
                     const base::Limits& limits, KnobOptions options)
    : source_(source),
      overrides_(overrides),
      limits_(limits),
      options_(std::move(options)),
      analysis_(std::make_unique<Analysis>(source, overrides, limits_, MayLackValue::kNothing,
                                           std::span<const VariedPath>(), &options_)) {}

LiveModel::~LiveModel() = default;

const Knobs& LiveModel::knobs() const { return analysis_->flattened().knobs; }

LiveModel::Result LiveModel::Make(const v1::ModelSource& source, const v1::Overrides& overrides,
                                  const base::Limits& limits, KnobOptions options) {
  std::unique_ptr<LiveModel> model(new LiveModel(source, overrides, limits, std::move(options)));
  absl::StatusOr<Prepared> prepared = TakePrepared(*model->analysis_);
  if (!prepared.ok()) return prepared.status();
  model->prepared_ = *std::move(prepared);
  const engine::System& system = *model->prepared_.system;
  for (const Knob& knob : model->knobs().list)
    model->is_set_.push_back(model->options_.settings.contains(knob.path));
  model->is_assumed_ = model->is_altered_ = std::vector<bool>(system.parameters.size());
  std::vector<expr::NodeId> assumed;
  for (const Assumption& each : model->knobs().assumptions) assumed.push_back(each.node);
  for (const expr::NodeId id : model->assumed_.emplace(system.graph, assumed).nodes()) {
    if (system.graph[id].op == expr::Op::kParameter)
      model->is_assumed_[system.graph[id].payload] = true;
  }
  return model;
}

// A delay of a number that copies share is one for all of them. If they were kept apart, the run
// could no longer trade checkpoints with a simulation.
LiveModel::Result LiveModel::Open(const v1::ModelSource& source, const v1::Overrides& overrides,
                                  const base::Limits& limits) {
  Result shared = Make(source, overrides, limits, {});
  if (!shared.ok() || !(*shared)->knobs().any_shared) return shared;
  Result apart = Make(source, overrides, limits, {.per_copy = true});
  if (apart.ok() && HaveSameParts(*(*shared)->prepared_.system, *(*apart)->prepared_.system))
    return apart;
  return shared;
}

absl::StatusOr<LiveModel::Spot> LiveModel::Find(const std::string& path) const {
  const Network& network = analysis_->network();
  const engine::System& system = *prepared_.system;
  Diagnostics diagnostics(limits_);
  const auto is_wanted = [](const Slot& slot) { return slot.settable() || slot.variable != kNone; };
  const std::optional<Target> target =
      network.Find(0, path, {}, {"input, parameter or variable", is_wanted, "set"}, diagnostics);
  if (!target) return absl::InvalidArgumentError(diagnostics.problems().problems(0).message());
  const Slot& slot = network.slots[target->slot];
  if (!is_wanted(slot))
    return absl::InvalidArgumentError(WhyNotSettable(network, target->slot, "set"));

  Spot spot;
  const expr::Value& value = analysis_->flattened().values[target->slot].value();
  const bool has_index = target->element != kNone;
  std::vector<expr::NodeId> leaves = value.elements;
  expr::Shape shape = value.shape();
  if (slot.settable()) {
    spot.knob = knobs().of_slot.at(target->slot);
    shape = knobs().list[spot.knob].shape;
    leaves.clear();
    if (has_index && network.instances[slot.instance].copies != kNone) {
      if (value.length != expr::kScalar)
        return CannotSet(path, "this is an array in each copy, so it can only be set whole");
      if (shape.length == expr::kScalar)
        return CannotSet(path, "all copies share this number; start the run with an array for it");
    }
  } else if (leaves.empty()) {
    leaves = {value.node};
    shape.length = system.graph.size(value.node);
  }
  spot.count = expr::ElementCount(leaves.empty() ? shape.length : system.graph.size(leaves[0]));
  if (has_index) {
    const std::optional<int> element = NumberOfElement(target->element, target->column, shape);
    if (!element) return CannotSet(path, WhyNoElement(target->element, target->column, shape));
    // An element of an array in each copy is a leaf, with a number for each copy.
    if (value.elements.empty()) std::tie(spot.first, spot.count) = std::pair(*element, 1);
    if (!value.elements.empty()) leaves = {leaves[*element]};
  }
  for (const expr::NodeId id : leaves) {
    Spot::Leaf& leaf = spot.leaves.emplace_back(Spot::Leaf{
        system.graph[id].op == expr::Op::kHeld, static_cast<int>(system.graph[id].payload)});
    if (!leaf.is_held) continue;
    const std::string update = PathOfUpdate(system.held[leaf.number].path);
    leaf.update = static_cast<int>(std::ranges::find(system.held, update, &engine::Held::path) -
                                   system.held.begin());
    base::Poll();
  }
  return spot;
}

std::span<double> LiveModel::Alter(int parameter) {
  const std::span<double> values = values_.Set(*prepared_.system, parameter);
  if (!is_altered_[parameter])
    before_.emplace_back(parameter, std::vector(values.begin(), values.end()));
  is_altered_[parameter] = true;
  return values;
}

absl::Status LiveModel::Set(const v1::Definition& definition, std::vector<engine::Jump>& jumps) {
  const std::string& path = definition.name();
  auto known = spots_.find(path);
  if (known == spots_.end()) {
    absl::StatusOr<Spot> found = Find(path);
    if (!found.ok()) return found.status();
    known = spots_.emplace(path, *std::move(found)).first;
  }
  const Spot& spot = known->second;
  if (!definition.has_number() && !definition.has_array())
    return CannotSet(path, "a step sets a number or an array of numbers, and no formula");
  const double number = definition.number();
  const std::span<const double> given =
      definition.has_number()
          ? std::span(&number, 1)
          : std::span(definition.array().values().data(), definition.array().values().size());
  const std::size_t wanted = spot.count * std::max<std::size_t>(spot.leaves.size(), 1);
  if (definition.has_array() && given.size() != wanted) {
    return CannotSet(path, "it has ", Counted(static_cast<std::int64_t>(wanted), "element"),
                     ", but the array has ", std::ssize(given));
  }
  for (const double each : given) {
    if (!std::isfinite(each)) return CannotSet(path, each, " is not a finite number");
  }
  const auto write = [&](std::span<double> to, std::size_t from) {
    for (std::size_t i = 0; i < to.size(); ++i) to[i] = given[given.size() == 1 ? 0 : from + i];
  };
  if (spot.knob != kNone) {
    const Knob& knob = knobs().list[spot.knob];
    is_set_[spot.knob] = true;
    write(Alter(knob.parameter).subspan(spot.first, spot.count), 0);
    if (knob.flags != kNone)
      std::ranges::fill(Alter(knob.flags).subspan(spot.first, spot.count), 1);
  }
  for (std::size_t from = 0; const auto [is_held, leaf, update] : spot.leaves) {
    engine::Jump jump{is_held, leaf, spot.first, std::vector<double>(spot.count)};
    write(jump.values, std::exchange(from, from + spot.count));
    if (is_held) jumps.push_back({true, update, spot.first, jump.values});
    jumps.push_back(std::move(jump));
  }
  return absl::OkStatus();
}

absl::StatusOr<LiveModel::Change> LiveModel::Set(const Definitions& definitions, bool at_start) {
  for (const auto& [parameter, values] : before_) is_altered_[parameter] = false;
  before_.clear();
  Change change;
  for (const v1::Definition& each : definitions) {
    base::Poll();
    if (const absl::Status status = Set(each, change.jumps); !status.ok()) {
      Undo();
      return status;
    }
  }
  if (at_start) FollowStarts();
  for (const auto& [parameter, values] : before_) {
    if (!std::ranges::equal(values, values_.Of(*prepared_.system, parameter)))
      change.parameters.push_back(parameter);
  }
  return change;
}

void LiveModel::FollowStarts() {
  const engine::System& system = *prepared_.system;
  for (const Knob& knob : knobs().list) {
    if (knob.start_of == expr::kNoNode) continue;
    expr::Evaluator start(system.graph, {&knob.start_of, 1});
    start.Evaluate(values_.Leaves(system));
    std::ranges::copy(start[knob.start_of], Alter(knob.parameter).begin());
  }
}

absl::Status LiveModel::Restore(const Settings& settings, bool at_start) {
  std::size_t restored = 0;
  for (std::size_t k = 0; k < knobs().list.size(); ++k) {
    const Knob& knob = knobs().list[k];
    const auto setting = settings.find(knob.path);
    if (setting == settings.end() ||
        std::ssize(setting->second) != expr::ElementCount(knob.shape.length))
      continue;
    ++restored;
    is_set_[k] = true;
    for (std::size_t i = 0; i < setting->second.size(); ++i) {
      if (std::isnan(setting->second[i])) continue;
      Alter(knob.parameter)[i] = setting->second[i];
      if (knob.flags != kNone) Alter(knob.flags)[i] = 1;
    }
  }
  if (at_start) FollowStarts();
  if (restored == settings.size()) return absl::OkStatus();
  Undo();
  return absl::InvalidArgumentError(
      "the checkpoint has values for inputs that this model lacks, or has with other lengths");
}

void LiveModel::Undo() {
  for (const auto& [parameter, values] : before_)
    std::ranges::copy(values, values_.Set(*prepared_.system, parameter).begin());
}

Settings LiveModel::settings(bool at_start) const {
  const engine::System& system = *prepared_.system;
  Settings settings;
  for (std::size_t k = 0; k < knobs().list.size(); ++k) {
    const Knob& knob = knobs().list[k];
    if (knob.start_of != expr::kNoNode ? at_start : !is_set_[k]) continue;
    const std::span<const double> values = values_.Of(system, knob.parameter);
    std::vector<double>& setting = settings[knob.path] = {values.begin(), values.end()};
    for (std::size_t i = 0; knob.flags != kNone && i < values.size(); ++i) {
      if (values_.Of(system, knob.flags)[i] == 0) setting[i] = NAN;
    }
  }
  return settings;
}

bool LiveModel::Fits() {
  if (std::ranges::none_of(before_, [&](const auto& each) { return is_assumed_[each.first]; }))
    return true;
  assumed_->Evaluate(values_.Leaves(*prepared_.system));
  return std::ranges::all_of(knobs().assumptions, [&](const Assumption& each) {
    return StillHolds(each, (*assumed_)[each.node]);
  });
}

LiveModel::Result LiveModel::Flattened(bool at_start) const {
  Result model = Make(source_, overrides_, limits_, {options_.per_copy, settings(at_start)});
  if (!model.ok()) return model;
  const auto same_shape = [](const Knob& a, const Knob& b) {
    return a.path == b.path && a.shape == b.shape;
  };
  if (HaveSameParts(*prepared_.system, *(*model)->prepared_.system) &&
      std::ranges::equal(knobs().list, (*model)->knobs().list, same_shape))
    return model;
  const auto culprit = std::ranges::find_if(before_, [&](const auto& each) {
    return is_assumed_[each.first] &&
           !std::ranges::equal(each.second, values_.Of(*prepared_.system, each.first));
  });
  MALKUS_CHECK(culprit != before_.end());
  return CannotSet(prepared_.system->parameters[culprit->first].path,
                   "the model would have other variables, delays or sizes of arrays; give the "
                   "value when the run starts");
}

}  // namespace malkus::language
