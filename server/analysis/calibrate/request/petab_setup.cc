#include "server/analysis/calibrate/request/petab_setup.h"

#include <algorithm>
#include <map>
#include <numbers>
#include <set>
#include <utility>

#include "server/analysis/calibrate/request/petab_model.h"
#include "server/analysis/calibrate/request/petab_quantities.h"
#include "server/base/poll.h"
#include "server/io/convert/free_paths.h"

namespace malkus::calibrate {
namespace {

using expr::Cat;
using expr::Quoted;
using petab::Cell;

// Times that differ by less than this share are one time, rounded in two ways.
constexpr double kSameTime = 1e-13;

absl::Status CheckPetabRequest(const v1::CalibrateRequest& request) {
  for (const auto& [is_given, field] :
       {std::pair(!request.data().empty(), "data"), std::pair(!request.time().empty(), "time"),
        std::pair(!request.inputs().empty(), "inputs"),
        std::pair(!request.observe().empty(), "observe"),
        std::pair(request.noise() > v1::NOISE_EACH, "noise"),
        std::pair(request.options().has_t_start(), "options.t_start")}) {
    if (!is_given) continue;
    return absl::InvalidArgumentError(
        Cat("a PEtab problem has its own measurements, times and noise, so leave out ",
            field == std::string_view("data") ? "the data" : base::Mention(field)));
  }
  return CheckOptions(request);
}

// Adds the experiments of one model.
class PartBuilder {
 public:
  PartBuilder(const petab::Files& files, int part, PetabModel& model, const base::Limits& limits,
              Setup& setup)
      : files_(files),
        tables_(files.parts()[part].tables),
        suffix_(part == 0 ? "" : Cat(" (", part + 1, ")")),
        model_(model),
        limits_(limits),
        setup_(setup),
        problem_(setup.problem),
        first_row_(setup.places.size()) {}

  absl::Status Run() {
    CheckTargets();
    std::map<std::pair<int, int>, int> numbers;
    std::vector<std::vector<int>> groups;  // The rows of each experiment.
    for (int i = 0; const petab::MeasurementRow& each : tables_.measurements) {
      if (each.value) {
        const auto [number, is_new] =
            numbers.try_emplace({each.before, each.condition}, std::ssize(groups));
        if (is_new) groups.emplace_back();
        groups[number->second].push_back(i);
      }
      ++i;
    }
    setup_.places.resize(first_row_ + tables_.measurements.size());
    const std::size_t first = problem_.experiments.size();
    for (std::vector<int>& rows : groups) AddExperiment(rows);
    if (files_.failed()) return files_.status();
    for (std::size_t g = 0; g < groups.size(); ++g) {
      const absl::Status status =
          Connect(tables_.measurements[groups[g][0]], problem_.experiments[first + g]);
      if (!status.ok()) return status;
    }
    setup_.warnings.insert(setup_.warnings.end(), model_.warnings().begin(),
                           model_.warnings().end());
    return absl::OkStatus();
  }

 private:
  struct Channel {
    int number = 0;
    int formula = 0;  // The noise's follows it.
    std::array<std::vector<Cell>, 2> arguments;
  };
  using Settings = std::vector<PetabModel::Setting>;

  int InTable(std::string_view id) const { return files_.parameters().Find(id); }

  std::string HintAt(std::string_view wrong) const {
    std::set<std::string_view> known;
    for (const auto& [id, entity] : model_.entities()) known.insert(id);
    for (const petab::Parameter& each : files_.parameters().entries) known.insert(each.id);
    return expr::Nearest(wrong).ConsiderAll(known).Hint();
  }

  void CheckTargets() {
    const absl::flat_hash_set<std::string_view> read = tables_.NamesInFormulas();
    for (const Cell& each : tables_.targets) {
      targets_.insert(each.text);
      const PetabModel::Entity* const entity = model_.Find(each.text);
      if (files_.failed()) return;
      if (InTable(each.text) >= 0) {
        each.Error(Cat(each.text, " is in the parameter table too, but only one table may set it"));
      } else if (entity == nullptr && !read.contains(each.text)) {
        each.Error(Cat("the model has no ", Quoted(each.text), HintAt(each.text)));
      } else if (entity != nullptr && !entity->takes_value()) {
        each.Error(Cat("the model computes ", each.text, ", so no condition can set it"));
      }
    }
    for (int i = 0; const petab::Parameter& each : files_.parameters().entries) {
      const Source source = setup_.sources[i++];
      const PetabModel::Entity* const entity = model_.Find(each.id);
      if (entity == nullptr) continue;
      shared_.push_back({std::string(each.id), source});
      if (!entity->takes_value())
        (*each.row)["parameterId"].Error(
            Cat("the model computes ", each.id, ", so no table can set it"));
    }
  }

  // A number, or an id of the parameter table or of the model.
  Source ValueOf(const Cell& cell) {
    if (const std::optional<double> number = cell.AsNumber()) return {.number = *number};
    if (const int row = InTable(cell.text); row >= 0) return setup_.sources[row];
    if (model_.Find(cell.text) != nullptr)
      return {Source::Kind::kColumn, model_.ColumnOf(cell.text)};
    if (!files_.failed())
      cell.Error(Cat("neither the model nor the parameter table has ", Quoted(cell.text),
                     HintAt(cell.text)));
    return {};
  }

  // Of a name in a formula.
  Source SourceOf(const Cell& name, const petab::MeasurementRow& row) {
    const std::string_view observable = tables_.observables.entries[row.observable].id;
    if (const auto found = petab::AsPlaceholder(name.text, observable))
      return ValueOf(row.overrides[found->kind][found->number]);
    const PetabModel::Entity* const entity = model_.Find(name.text);
    // The table gives a variable only its start.
    if (entity != nullptr && !entity->is_settable)
      return {Source::Kind::kColumn, model_.ColumnOf(name.text)};
    if (entity != nullptr || InTable(name.text) >= 0) return ValueOf(name);
    if (targets_.contains(name.text)) {
      const petab::ConditionRow& condition = tables_.conditions.entries[row.condition];
      const Cell cell = (*condition.row)[name.text];
      if (!cell.is_missing()) return ValueOf(cell);
      if (!files_.failed())
        cell.Error(Cat(observable, " needs a value here, since the model has no ", name.text));
      return {};
    }
    if (name.text == "pi") return {.number = std::numbers::pi};
    return name.text == "time" || name.text == "t" ? Source{Source::Kind::kTime} : ValueOf(name);
  }

  const Channel& ChannelOf(int observable) {
    const auto [entry, is_new] = channels_.try_emplace(observable);
    if (!is_new) return entry->second;
    const petab::ObservableRow& row = tables_.observables.entries[observable];
    Channel& channel =
        entry->second = {problem_.channels++, static_cast<int>(problem_.formulas.size())};
    setup_.channels.push_back(Cat(row.id, suffix_));
    problem_.observables.push_back({setup_.channels.back(), row.scale, row.law});
    // The noise may be in proportion to the observable.
    const bool is_taken =
        model_.Find(row.id) != nullptr || InTable(row.id) >= 0 || targets_.contains(row.id);
    for (const int which : {0, 1}) {
      petab::Compiled compiled =
          (which == 0 ? petab::Compile(row.formula)
                      : petab::Compile(row.noise, row.id, is_taken ? nullptr : &row.formula))
              .value_or(petab::Compiled());
      problem_.formulas.push_back(std::move(compiled.formula));
      channel.arguments[which] = std::move(compiled.arguments);
    }
    return channel;
  }

  // Rows that read alike share one, so that the model has one curve through them.
  int ReadingOf(const petab::MeasurementRow& row, int which, std::set<int>& quantities) {
    const Channel& channel = ChannelOf(row.observable);
    Reading reading{channel.formula + which};
    std::vector<double> key = {static_cast<double>(reading.formula)};
    for (const Cell& name : channel.arguments[which]) {
      const auto [kind, index, number] = reading.arguments.emplace_back(SourceOf(name, row));
      key.insert(key.end(), {static_cast<double>(kind), static_cast<double>(index), number});
      if (kind == Source::Kind::kQuantity) quantities.insert(index);
    }
    const auto [number, is_new] =
        readings_.try_emplace(std::move(key), std::ssize(problem_.readings));
    if (is_new) problem_.readings.push_back(std::move(reading));
    return number->second;
  }

  void AddExperiment(std::vector<int>& rows) {
    std::ranges::stable_sort(rows, {}, [&](int i) { return tables_.measurements[i].time; });
    Experiment experiment;
    Record& record = experiment.record;
    std::set<int> quantities;
    for (const int i : rows) {
      base::Poll();
      const petab::MeasurementRow& row = tables_.measurements[i];
      if (record.times.empty() || row.time > record.times.back() * (1 + kSameTime))
        record.times.push_back(row.time);
      const int channel = ChannelOf(row.observable).number;
      setup_.places[first_row_ + i] = {static_cast<int>(problem_.experiments.size()),
                                       static_cast<int>(record.measurements.size())};
      record.measurements.push_back(
          {static_cast<int>(record.times.size()) - 1, ReadingOf(row, 0, quantities), channel,
           OnScale(problem_.ScaleOf(channel), *row.value), ReadingOf(row, 1, quantities)});
    }
    for (const int quantity : quantities) experiment.uses.push_back({quantity, -1});
    problem_.experiments.push_back(std::move(experiment));
    std::map<std::string, double>& numbers = setup_.settings.emplace_back();
    for (const Cell& cell :
         tables_.conditions.entries[tables_.measurements[rows[0]].condition].settings) {
      if (const std::optional<double> number = cell.AsNumber())
        numbers.emplace(cell.heading, *number);
    }
  }

  // What a condition sets in the model.
  Settings SettingsOf(int condition) {
    Settings settings;
    for (const Cell& cell : tables_.conditions.entries[condition].settings) {
      if (model_.Find(cell.heading) == nullptr) continue;
      PetabModel::Setting& setting =
          settings.emplace_back(PetabModel::Setting{std::string(cell.heading)});
      const PetabModel::Entity* const other =
          InTable(cell.text) < 0 ? model_.Find(cell.text) : nullptr;
      if (other == nullptr) {
        setting.source = ValueOf(cell);
      } else if (other->is_settable) {
        setting.follows = cell.text;
      } else {
        cell.Error(
            Cat("the model computes ", cell.text, ", but this must be a number or a parameter"));
      }
    }
    return settings;
  }

  // A concentration that is set in a changing compartment becomes an amount, by the size from the
  // pre-equilibration. So each variable that is kept then needs a parameter for its start.
  std::set<std::string> StandInsFor(const Settings& own) const {
    const auto is_converted = [&](const PetabModel::Setting& each) {
      const PetabModel::Entity& entity = *model_.Find(each.id);
      return !entity.is_settable && entity.variable != entity.path;
    };
    std::set<std::string> kept;
    if (std::ranges::none_of(own, is_converted)) return kept;
    for (const auto& [id, entity] : model_.entities()) {
      if (entity.variable == id) kept.insert(id);
    }
    for (const PetabModel::Setting& each : own) kept.erase(model_.Find(each.id)->variable);
    return kept;
  }

  // Returns its number.
  absl::StatusOr<int> AddCondition(int row, const Settings& own, double t_end) {
    if (files_.failed()) return files_.status();
    Settings settings = own;
    for (const PetabModel::Setting& each : shared_) {
      if (std::ranges::count(own, each.id, &PetabModel::Setting::id) == 0) settings.push_back(each);
    }
    absl::StatusOr<Condition> condition =
        model_.MakeCondition(settings, problem_.quantities, t_end);
    if (!condition.ok()) return condition.status();
    condition->name = tables_.conditions.entries[row].id;
    problem_.conditions.push_back(*std::move(condition));
    return static_cast<int>(problem_.conditions.size()) - 1;
  }

  absl::Status Connect(const petab::MeasurementRow& row, Experiment& experiment);
  absl::Status StartFrom(int before, const Settings& own, Condition& condition) const;

  const petab::Files& files_;
  const petab::Tables& tables_;
  std::string suffix_;  // Of names, which several models may have in common.
  PetabModel& model_;
  const base::Limits& limits_;
  Setup& setup_;
  Problem& problem_;
  std::size_t first_row_;
  absl::flat_hash_set<std::string_view> targets_;
  Settings shared_;  // What the parameter table sets in the model.
  std::map<int, Channel> channels_;
  std::map<std::vector<double>, int> readings_;
  std::map<int, int> steady_;  // The conditions of the pre-equilibrations, by their rows.
};

// Gives the experiment its condition.
absl::Status PartBuilder::Connect(const petab::MeasurementRow& row, Experiment& experiment) {
  double t_end = 0;
  for (const double t : experiment.record.times) t_end = std::isfinite(t) ? t : t_end;
  Settings own = SettingsOf(row.condition);
  if (row.before >= 0 && !steady_.contains(row.before)) {
    const absl::StatusOr<int> before = AddCondition(row.before, SettingsOf(row.before), t_end);
    if (!before.ok()) return before.status();
    steady_[row.before] = *before;
  }
  const std::set<std::string> stand_ins =
      row.before >= 0 ? StandInsFor(own) : std::set<std::string>();
  Settings all = own;
  for (const std::string& id : stand_ins) all.push_back({id, {.number = 1}});
  const absl::StatusOr<int> number = AddCondition(row.condition, all, t_end);
  if (!number.ok()) return number.status();
  Condition& condition = problem_.conditions[*number];
  experiment.name = condition.name;
  experiment.condition = *number;
  experiment.options = condition.options;
  std::vector<Experiment::Use> ties = condition.ties;
  if (row.before >= 0) {
    if (absl::Status status = StartFrom(steady_[row.before], own, condition); !status.ok())
      return status;
    for (int v = 0; const engine::Variable& each : condition.system->variables) {
      if (stand_ins.contains(each.path)) condition.stand_ins.push_back(v);
      ++v;
    }
    const Condition& before = problem_.conditions[condition.before];
    experiment.name += " after " + before.name;
    ties.insert(ties.end(), before.ties.begin(), before.ties.end());
  }
  experiment.name += suffix_;
  std::set<int> quantities;
  for (const auto* uses : {&experiment.uses, &ties}) {
    for (const Experiment::Use use : *uses) quantities.insert(use.quantity);
  }
  experiment.uses.clear();
  for (const int quantity : quantities) experiment.uses.push_back({quantity, -1});
  if (!setup_.model) {
    own.insert(own.end(), shared_.begin(), shared_.end());
    setup_.model = model_.source();
    setup_.overrides = model_.OverridesOf(own);
    const std::vector<language::VariedPath> varied = model_.VariedOf(own, problem_.quantities);
    for (std::size_t i = 0; const auto& [id, source, follows] : own) {
      if (follows.empty())
        setup_.written.push_back(
            {varied[i++], source.kind == Source::Kind::kQuantity ? source.index : -1});
    }
  }
  return convert::CheckSizeOfTangents(*condition.system, std::ssize(ties), limits_);
}

absl::Status PartBuilder::StartFrom(int before, const Settings& own, Condition& condition) const {
  const auto is_same = [](const engine::Variable& a, const engine::Variable& b) {
    return a.path == b.path && a.size == b.size;
  };
  const Condition& steady = problem_.conditions[before];
  if (!condition.system->held.empty())
    return absl::InvalidArgumentError("a model with sampled components cannot be pre-equilibrated");
  if (!std::ranges::equal(condition.system->variables, steady.system->variables, is_same)) {
    return absl::InvalidArgumentError(
        Cat("the model has other variables under ", condition.name, " than under ", steady.name));
  }
  absl::flat_hash_set<std::string> restarted;
  for (const PetabModel::Setting& each : own) restarted.insert(model_.Find(each.id)->variable);
  condition.before = before;
  for (const engine::Variable& each : condition.system->variables)
    condition.keeps.push_back(!restarted.contains(each.path));
  return absl::OkStatus();
}

// A misspelt id would leave the model's own value in force.
void RefuseUnused(const petab::Files& files, absl::flat_hash_set<std::string_view> used) {
  for (const auto& [model, tables] : files.parts()) {
    used.merge(tables.NamesInFormulas());
    for (const petab::ConditionRow& each : tables.conditions.entries) {
      for (const Cell& cell : each.settings) used.insert(cell.text);
    }
    for (const petab::MeasurementRow& each : tables.measurements) {
      for (const std::vector<Cell>& cells : each.overrides) {
        for (const Cell& cell : cells) used.insert(cell.text);
      }
    }
  }
  for (const petab::Parameter& each : files.parameters().entries) {
    if (used.contains(each.id)) continue;
    (*each.row)["parameterId"].Error(
        Cat("neither the model nor another table has ", Quoted(each.id)));
  }
}

}  // namespace

absl::StatusOr<Setup> SetUpPetab(const petab::Files& files, const v1::CalibrateRequest& request,
                                 const base::Limits& limits) {
  if (files.failed()) return files.status();
  if (absl::Status status = CheckPetabRequest(request); !status.ok()) return status;
  absl::StatusOr<PetabQuantities> table = QuantitiesOf(files, request);
  if (!table.ok()) return table.status();
  if (!table->options.has_seed()) table->options.set_seed(request.seed());
  Setup setup{.problem = {.quantities = std::move(table->quantities),
                          .channels = 0,
                          .noise = Noise::kStated},
              .sources = std::move(table->sources)};
  absl::flat_hash_set<std::string_view> in_models;
  for (int part = 0; part < std::ssize(files.parts()); ++part) {
    auto model = PetabModel::Read(files.ModelOf(files.parts()[part]), table->options, limits);
    if (!model.ok()) return model.status();
    if (absl::Status status = PartBuilder(files, part, *model, limits, setup).Run(); !status.ok())
      return status;
    for (const petab::Parameter& each : files.parameters().entries) {
      if (model->Find(each.id) != nullptr) in_models.insert(each.id);
    }
  }
  RefuseUnused(files, std::move(in_models));
  if (files.failed()) return files.status();
  if (const auto gaps = std::ranges::count(setup.places, -1, &Setup::Place::experiment); gaps > 0)
    setup.notes.push_back(
        Cat("the measurement table has no value in ", expr::Counted(gaps, "row")));
  return setup;
}

}  // namespace malkus::calibrate
