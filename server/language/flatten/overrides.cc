#include "server/language/flatten/overrides.h"

#include <algorithm>

#include "server/io/tables/table.h"
#include "server/io/tables/text.h"
#include "server/language/plan/formulas.h"
#include "server/language/read/load.h"

namespace malkus::language {
namespace {

bool IsSettable(const Slot& slot) { return slot.settable(); }
bool IsVariable(const Slot& slot) { return slot.is(Port::Kind::kVariable); }

absl::StatusOr<expr::Table> ReadInputSignal(const v1::InputSignal& signal, std::string& unit) {
  if (!v1::Interpolation_IsValid(signal.interpolate())) {
    return absl::InvalidArgumentError("interpolate must be linear or hold");
  }
  const v1::File& file = signal.file();
  tables::SignalOptions options{.column = signal.column(), .sheet = signal.sheet()};
  if (signal.has_sample_time()) options.sample_time = signal.sample_time();
  absl::StatusOr<tables::Signal> points =
      tables::ReadSignal(file.name(), file.content(), signal.path(), options);
  if (!points.ok()) return points.status();
  unit = points->unit;
  return expr::Table{file.name(), std::move(points->t), std::move(points->values),
                     signal.interpolate() == v1::INTERPOLATION_HOLD};
}

// The nearest inputs and parameters that a slot is computed from, apart from through variables.
std::string SettableSources(const Network& network, int slot) {
  constexpr std::size_t kMostListed = 4;
  std::string list;
  std::size_t listed = 0;
  std::vector<int> queue;
  absl::flat_hash_set<int> seen;
  network.AppendReads(slot, queue);
  for (std::size_t i = 0; i < queue.size() && listed < kMostListed; ++i) {
    const Slot& source = network.slots[queue[i]];
    if (!seen.insert(queue[i]).second || source.variable != kNone) continue;
    if (source.settable()) {
      list += Cat(listed++ == 0 ? "" : " or ", network.PathOf(queue[i]));
    } else {
      network.AppendReads(queue[i], queue);
    }
  }
  return list;
}

class OverrideApplier {
 public:
  OverrideApplier(Plans& plans, Network& network, Diagnostics& diagnostics)
      : plans_(plans),
        network_(network),
        diagnostics_(diagnostics),
        module_(*plans.root->module),
        formulas_(plans, module_, diagnostics) {}

  void Run(const v1::SimulationDefaults& defaults, const v1::Overrides& overrides,
           std::span<const VariedPath> varied) {
    Apply(defaults.set(), defaults.init(), kRankOfSimulation);
    set_for_run_.clear();
    Apply(overrides.set(), overrides.init(), kRankOfRun);
    for (const VariedPath& each : varied) Vary(each);
    if (!varied.empty()) DropStartsThatAreVaried();
    for (const v1::InputSignal& signal : overrides.inputs()) Drive(signal);
    for (const std::string& path :
         overrides.record().empty() ? defaults.record() : overrides.record())
      Record(path);
    if (overrides.record().empty() && defaults.record().empty()) RecordDefaults();
    KeepHeadingOfTimeApart();
    if (!overrides.rows_when().empty()) RecordWhen(overrides.rows_when());
  }

 private:
  using DefinitionList = google::protobuf::RepeatedPtrField<v1::Definition>;

  void Apply(const DefinitionList& set, const DefinitionList& init, int rank) {
    for (const v1::Definition& each : set) {
      if (diagnostics_.halted()) return;
      if (rank != kRankOfRun || !SetsFunction(each)) Set(each.name(), Make(each, "set "), rank);
    }
    NameNumbers last;
    for (int i = 0; i < init.size(); ++i) last[init[i].name()] = i;
    for (int i = 0; i < init.size() && !diagnostics_.halted(); ++i) {
      if (last[init[i].name()] == i)
        network_.AddStart(init[i].name(), Make(init[i], "init "), 0, rank, diagnostics_);
    }
  }

  void Vary(const VariedPath& varied) {
    const int number = static_cast<int>(network_.varied.size());
    network_.varied.emplace_back();
    if (diagnostics_.halted()) return;
    const Place place{&varied.path};
    const auto fail = [&](const auto&... why) {
      diagnostics_.Error(place, varied.origin, Cat(why...));
    };
    const auto target = network_.Find(
        0, varied.path, place,
        varied.init ? Network::Search{"variable", IsVariable, varied.origin}
                    : Network::Search{"input or parameter", IsSettable, varied.origin},
        diagnostics_);
    if (!target) {
      network_.has_unknown_set = true;
      return;
    }
    const Slot slot = network_.slots[target->slot];
    const int variable =
        target->element == kNone ? network_.VariableOfSpecies(target->slot) : slot.variable;
    if (varied.init && variable == kNone) {
      const std::string remedy =
          varied.in_sweep ? "; use " + Mention("vary") + ", or head its column without .init"
                          : "; leave out .init";
      return fail(Quoted(varied.path), " is ", Article(slot.port->kind),
                  ", but only a variable has a start value", slot.settable() ? remedy : "");
    }
    if (!varied.init && variable != kNone) {
      if (!varied.in_sweep)
        return fail(varied.path, " is a variable; its start value is ", varied.path, ".init");
      return fail(varied.path, " is a variable; vary its start value with ", Mention("vary.init"),
                  ", or head its column ", varied.path, ".init");
    }
    if (!varied.init && !slot.settable())
      return fail(WhyNotSettable(network_, target->slot, varied.in_sweep ? "vary" : "use"));
    const int head = varied.init ? network_.variables[variable].members[0] : target->slot;
    if (!varied_.emplace(head, target->element).second)
      return fail(varied.path, varied.in_sweep ? " is varied twice" : " is given twice");

    const auto is_formula = [&](int of) {
      return network_.slots[of].formula != nullptr && !network_.slots[of].formula->plain;
    };
    network_.varied.back().replaces_formula =
        varied.init
            ? std::ranges::any_of(network_.variables[variable].starts, is_formula, &Given::slot)
            : is_formula(target->slot) || network_.set_elements.contains(target->slot);
    const Formula& formula =
        plans_.formulas.emplace_back(Formula{.place = place,
                                             .syntax = {.terms = {{.number = varied.value}}},
                                             .plain = true,
                                             .numbers = {varied.value},
                                             .varied = number,
                                             .nodes = 1});
    if (!varied.init) return Set(varied.path, formula, kRankOfRun);
    std::vector<Given>& starts = network_.variables[variable].starts;
    if (IsVariable(slot)) {
      starts.push_back(network_.AddGiven(*target, formula, 0, kRankOfRun, place));
    } else {
      network_.AddStartOfSpecies(target->slot, formula, 0, kRankOfRun, place);
    }
    varied_starts_.insert(starts.back().slot);
  }

  void DropStartsThatAreVaried() {
    for (JoinedVariable& variable : network_.variables) {
      std::erase_if(variable.starts, [&](const Given& start) {
        return start.rank == kRankOfRun && !varied_starts_.contains(start.slot) &&
               varied_.contains(std::pair(variable.members[0], start.element));
      });
    }
  }

  // Time answers to t as well, as in the results.
  bool IsTime(std::string_view name) const {
    return (name == module_.time || name == "t") && plans_.root->ports.Find(name) < 0 &&
           module_.parameters.Find(name) < 0;
  }

  const Formula& Make(const v1::Definition& definition, std::string_view verb) {
    const std::string owner = Cat(verb, definition.name());
    return Resolved(formulas_.Make(definition, {owner, ""}), owner);
  }

  // A run's formula may read any path.
  const Formula& Resolved(Formula& formula, const std::string& owner) {
    nodes_ = std::min(kHuge, nodes_ + formula.nodes);
    if (nodes_ + plans_.root->totals.nodes > diagnostics_.limits().expression_nodes &&
        !diagnostics_.halted()) {
      diagnostics_.Error(formula.place, owner,
                         diagnostics_.OverLimit(Limit::kNodes, "the number of expression nodes"));
    }
    for (std::size_t i = 0; i < formula.names.size(); ++i) {
      const auto& [name, offset] = formula.syntax.names[i];
      if (IsTime(name)) {
        formula.names[i] = {Reference::Kind::kTime};
      } else if (const auto target = network_.Find(0, name, formula.At(offset),
                                                   Network::AnyPort(owner), diagnostics_)) {
        formula.names[i] = {Reference::Kind::kSlot, target->slot};
      }
    }
    return formula;
  }

  void Set(const std::string& path, const Formula& formula, int rank) {
    const Place place{&path};
    const auto target =
        network_.Find(0, path, place, {"input or parameter", IsSettable, "set"}, diagnostics_);
    if (!target) {
      // The path may be a misspelling of an input that has no other value.
      network_.has_unknown_set = true;
      return;
    }
    if (!network_.slots[target->slot].settable())
      return diagnostics_.Error(place, "set", WhyNotSettable(network_, target->slot, "set"));
    if (target->element != kNone) {
      const Given given = network_.AddGiven(*target, formula, 0, rank, place);
      return network_.set_elements[target->slot].push_back(given);
    }
    if (formula.callees.empty() || formula.callees[0].kind != Callee::Kind::kSignal) {
      set_for_run_.insert(target->slot);
    } else if (!set_for_run_.insert(target->slot).second) {
      return diagnostics_.Error(place, "input", Cat(path, " has been given a value already"));
    }
    Slot& slot = network_.slots[target->slot];
    if (slot.formula != nullptr && slot.formula->is_array && formula.plain && !formula.is_array) {
      diagnostics_.Warning(place, "set",
                           Cat("one number replaces the whole array ", path, " of ",
                               Counted(std::ssize(slot.formula->numbers), "element"),
                               "; to keep its length, give an array"));
    }
    slot.formula = &formula;
    slot.scope = 0;
    slot.origin = Origin::kRun;
    if (const auto found = network_.set_elements.find(target->slot);
        found != network_.set_elements.end()) {
      // They are in the order of their ranks, from the model's to the run's.
      std::vector<Given>& elements = found->second;
      elements.erase(elements.begin(),
                     std::ranges::partition_point(
                         elements, [rank](const Given& each) { return each.rank > rank; }));
    }
  }

  void Drive(const v1::InputSignal& signal) {
    if (diagnostics_.halted()) return;
    std::string unit;
    absl::StatusOr<expr::Table> table = ReadInputSignal(signal, unit);
    Formula& formula = plans_.formulas.emplace_back(
        Formula{.place = {&signal},
                .syntax = {.terms = {{expr::Term::Kind::kName}, {expr::Term::Kind::kCall, 1}},
                           .names = {{"t"}},
                           .functions = {{Quoted(signal.file().name())}}},
                .names = {{Reference::Kind::kTime}},
                .callees = {{Callee::Kind::kSignal, static_cast<int>(network_.signals.size())}},
                .valid = table.ok()});
    if (table.ok()) {
      network_.signals.push_back(*std::move(table));
      network_.signal_units.push_back(std::move(unit));
    } else {
      diagnostics_.Error({}, Cat("input ", signal.path()), std::string(table.status().message()));
    }
    Set(signal.path(), formula, kRankOfRun);
  }

  void Record(const std::string& path) {
    const std::string_view name = tables::Trim(path);
    if (const std::size_t equals = path.find('='); equals != path.npos && !name.starts_with('=')) {
      if (diagnostics_.halted()) return;
      const std::string heading(tables::Trim(std::string_view(path).substr(0, equals)));
      const std::string owner = Cat("the formula for ", heading);
      Formula& formula = formulas_.Make(path, {owner, ""}, equals + 1);
      network_.columns.push_back({heading, {}, {&path}, &Resolved(formula, owner)});
    } else if (IsTime(name)) {
      // The first column is t already.
      if (name != "t") network_.columns.push_back({std::string(name), {}, {&path}});
    } else if (const auto target =
                   network_.Find(0, name, {&path}, Network::AnyPort("record"), diagnostics_)) {
      network_.columns.push_back({std::string(name), *target, {&path}});
    }
  }

  void RecordWhen(const std::string& condition) {
    if (diagnostics_.halted()) return;
    Formula& formula = formulas_.Make(condition, {kRowsWhen, ""});
    network_.rows_when = &Resolved(formula, kRowsWhen);
  }

  // The first column is t, and readers that find columns by name would take a second for it.
  void KeepHeadingOfTimeApart() {
    std::string heading = "t_";
    while (plans_.root->ports.Find(heading) >= 0 || module_.parameters.Find(heading) >= 0 ||
           heading == module_.time) {
      heading += '_';
    }
    for (Column& column : network_.columns) {
      if (column.name == "t") column.name = heading;
    }
  }

  void RecordDefaults() {
    const auto add = [this](int slot) {
      network_.columns.push_back({network_.PathOf(slot), {slot}, network_.slots[slot].port->place});
    };
    for (const JoinedVariable& variable : network_.variables) add(variable.members[0]);
    const int first = network_.instances[0].first_port;
    for (int i = 0; i < std::ssize(plans_.root->ports.list); ++i) {
      const Slot& slot = network_.slots[first + i];
      if (slot.is(Port::Kind::kOutput) && !slot.port->is_implied) add(first + i);
    }
  }

  Plans& plans_;
  Network& network_;
  Diagnostics& diagnostics_;
  const Module& module_;
  FormulaMaker formulas_;
  absl::flat_hash_set<int> set_for_run_;
  absl::flat_hash_set<std::pair<int, int>> varied_;  // Slots and elements.
  absl::flat_hash_set<int> varied_starts_;           // The slots that compute them.
  std::int64_t nodes_ = 0;
};

}  // namespace

std::string WhyNotSettable(const Network& network, int number, std::string_view verb) {
  const Slot& slot = network.slots[number];
  const std::string path = network.PathOf(number);
  if (network.VariableOfSpecies(number) != kNone)
    return Cat(path, " is a variable; give its start value with ", Mention("overrides.init"));
  const std::string sources = SettableSources(network, number);
  const std::string remedy = sources.empty() ? "" : Cat("; ", verb, " ", sources, " instead");
  if (!slot.is(Port::Kind::kInput))
    return Cat(path, " is an output, which the model computes", remedy);
  return Cat(path, " is ", slot.formula->is_name() ? "wired to " : "fed by ",
             Quoted(slot.formula->place.text),
             remedy.empty() ? ", so only a change to the model can give it another value" : remedy);
}

void ApplyOverrides(const v1::SimulationDefaults& defaults, const v1::Overrides& overrides,
                    std::span<const VariedPath> varied, Plans& plans, Network& network,
                    Diagnostics& diagnostics) {
  OverrideApplier(plans, network, diagnostics).Run(defaults, overrides, varied);
}

}  // namespace malkus::language
