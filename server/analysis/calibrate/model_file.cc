#include "server/analysis/calibrate/model_file.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "server/analysis/calibrate/model_editor.h"
#include "server/engine/expr/text.h"
#include "server/io/export/yaml.h"
#include "server/language/flatten/analysis.h"

namespace malkus::calibrate {
namespace {

using Definitions = google::protobuf::RepeatedPtrField<v1::Definition>;

// The value of a definition: numbers, or else an expression.
struct Written {
  std::vector<double> numbers;
  bool is_array = false;
  int rows = 0;  // Of a matrix.
  std::string expression;

  static Written Of(const language::Formula& formula) {
    return {formula.numbers, formula.is_array, formula.rows, std::string(formula.place.text)};
  }
  static Written Filled(expr::Shape shape, double number) {
    return {std::vector(shape.length, number), true, shape.rows};
  }

  int columns() const { return rows == 0 ? 1 : static_cast<int>(numbers.size()) / rows; }
  double& At(const language::Given& given) {
    return numbers[given.element * columns() + std::max(given.column, 0)];
  }

  std::string Text() const {
    if (numbers.empty()) return expression;
    if (!is_array) return expr::NumberText(numbers[0]);
    std::string text;
    for (int i = 0; i < std::ssize(numbers); ++i) {
      text += i == 0 ? "" : rows > 0 && i % columns() == 0 ? "], [" : ", ";
      text += expr::NumberText(numbers[i]);
    }
    return rows == 0 ? "[" + text + "]" : "[[" + text + "]]";
  }

  void Fill(v1::Definition& definition) const {
    if (numbers.empty() || rows > 0) return definition.set_expression(Text());
    if (!is_array) return definition.set_number(numbers[0]);
    definition.mutable_array()->mutable_values()->Assign(numbers.begin(), numbers.end());
  }
  void AddTo(Definitions& list, const std::string& name) const {
    v1::Definition& added = *list.Add();
    added.set_name(name);
    Fill(added);
  }
  // In the place of the entry of that name, if there is one.
  void PutIn(Definitions& list, const std::string& name) const {
    const auto found = std::ranges::find(list, name, &v1::Definition::name);
    found == list.end() ? AddTo(list, name) : Fill(*found);
  }
};

void EraseDefinition(Definitions& list, const std::string& name) {
  const auto found = std::ranges::find(list, name, &v1::Definition::name);
  if (found != list.end()) list.erase(found);
}

std::string IndexText(const language::Given& given) {
  if (given.element == language::kNone) return "";
  return given.column == language::kNone ? expr::Cat("[", given.element, "]")
                                         : expr::Cat("[", given.element, ",", given.column, "]");
}

// Moves each value that a run or `simulation` gives into the model's definitions. What no
// definition can say, such as a feedback law, goes under `simulation`.
class ValueWriter {
 public:
  ValueWriter(const language::Analysis& analysis, v1::Model& model)
      : network_(analysis.network()),
        flattened_(analysis.flattened()),
        editor_(model, network_),
        set_(*model.mutable_simulation()->mutable_set()),
        init_(*model.mutable_simulation()->mutable_init()) {}

  void Run() {
    for (int slot = 0; slot < std::ssize(network_.slots); ++slot) {
      if (network_.slots[slot].settable()) WritePort(slot);
    }
    for (const language::JoinedVariable& variable : network_.variables) WriteStart(variable);
  }

 private:
  using Given = language::Given;
  using Formula = language::Formula;
  using Kind = language::Port::Kind;
  static constexpr int kNone = language::kNone;

  const Formula& FormulaOf(const Given& given) const { return *network_.slots[given.slot].formula; }
  bool AreNumbers(std::span<const Given> givens) const {
    return std::ranges::none_of(givens,
                                [&](const Given& each) { return FormulaOf(each).numbers.empty(); });
  }

  // Whether a run's formula means the same in the root's `inputs` or `parameters`.
  bool SuitsRoot(const Formula& formula, Kind kind) const {
    for (std::size_t i = 0; i < formula.names.size(); ++i) {
      if (formula.names[i].kind == language::Reference::Kind::kTime) {
        if (formula.syntax.names[i].name != network_.instances[0].plan->module->time) return false;
        continue;
      }
      const language::Slot& read = network_.slots[formula.names[i].number];
      if (read.instance != 0 || !(read.is(Kind::kParameter) || read.is(kind))) return false;
    }
    return true;
  }

  // Whether the name has its built-in meaning in that port's definition.
  bool IsBuiltIn(const language::Slot& slot, std::string_view name) const {
    const language::Plan& plan = *network_.instances[slot.instance].plan;
    return plan.ports.Find(name) < 0 && plan.module->parameters.Find(name) < 0 &&
           !plan.module->callees.contains(name) && plan.module->time != name;
  }

  void WritePort(int number) {
    const language::Slot& slot = network_.slots[number];
    const auto found = network_.set_elements.find(number);
    std::span<const Given> elements;
    if (found != network_.set_elements.end()) elements = found->second;
    const bool is_set = slot.origin == language::Origin::kRun;
    if (slot.formula == nullptr || (!is_set && elements.empty())) return;
    const std::vector<language::Callee>& callees = slot.formula->callees;
    const bool is_driven = !callees.empty() && callees[0].kind == language::Callee::Kind::kSignal;
    if (const auto value = is_driven ? std::nullopt : ValueOfPort(number, elements))
      return Define(slot, *value);
    const std::string path = network_.PathOf(number);
    if (is_set && !is_driven) Written::Of(*slot.formula).AddTo(set_, path);
    for (const Given& each : elements)
      Written::Of(FormulaOf(each)).AddTo(set_, path + IndexText(each));
  }

  // As the port's own definition must say it, if one can.
  std::optional<Written> ValueOfPort(int number, std::span<const Given> elements) const {
    const language::Slot& slot = network_.slots[number];
    const bool is_set = slot.origin == language::Origin::kRun;
    Written value = Written::Of(*slot.formula);
    if (!AreNumbers(elements) ||
        (is_set && value.numbers.empty() &&
         (slot.instance != 0 || !SuitsRoot(*slot.formula, slot.port->kind))))
      return std::nullopt;
    const int copies = network_.instances[slot.instance].copies;
    const bool knows_index = slot.is(Kind::kInput) && IsBuiltIn(slot, "index");
    if (value.is_array) {
      for (const Given& each : elements) value.At(each) = FormulaOf(each).numbers[0];
      // A run deals an array out to the copies. Of definitions, only their own inputs' do.
      const bool needs_index = is_set && copies != kNone && value.rows == 0 &&
                               !slot.port->is_whole &&
                               !(slot.instance == copies && slot.is(Kind::kInput));
      if (!needs_index) return value;
      if (!knows_index) return std::nullopt;
      return Written{.expression = value.Text() + "[index]"};
    }
    if (elements.empty()) return value;
    const std::optional<expr::Value>& known = flattened_.values[number];
    if (!known || !IsBuiltIn(slot, "if") ||
        !(copies != kNone ? knows_index : IsBuiltIn(slot, "range")))
      return std::nullopt;
    return WithElements(value.Text(), known->shape(), copies != kNone, elements);
  }

  // The other elements keep their formula, and so follow what it reads.
  Written WithElements(const std::string& others, expr::Shape shape, bool of_copies,
                       std::span<const Given> elements) const {
    const std::string index = of_copies ? "index" : expr::Cat("range(", shape.length, ")");
    const auto choose = [](const std::string& condition, const std::string& a, const auto& b) {
      return expr::Cat("if(", condition, ", ", a, ", ", b, ")");
    };
    constexpr std::size_t kMostNested = 3;
    if (shape.rows == 0 && elements.size() <= kMostNested) {
      std::string text = others;
      for (const Given& each : elements) {
        text = choose(expr::Cat(index, " == ", each.element), Written::Of(FormulaOf(each)).Text(),
                      text);
      }
      return {.expression = text};
    }
    if (of_copies) shape = {flattened_.counts[CopiesOf(elements[0].slot)]};
    Written chosen = Written::Filled(shape, 0);
    Written values = chosen;
    for (const Given& each : elements) {
      chosen.At(each) = 1;
      values.At(each) = FormulaOf(each).numbers[0];
    }
    const char* own = of_copies ? "[index]" : "";
    return {.expression = choose(chosen.Text() + own + " == 1", values.Text() + own, others)};
  }

  int CopiesOf(int slot) const { return network_.instances[network_.slots[slot].instance].copies; }

  void Define(const language::Slot& slot, const Written& value) {
    const std::string name(slot.port->name);
    if (slot.is(Kind::kParameter))
      return value.PutIn(*editor_.Module(slot.instance).mutable_parameters(), name);
    v1::Component& entry = editor_.Entry(slot.instance);
    const bool is_fed = std::ranges::count(entry.with(), name, &v1::Definition::name) > 0;
    // An expression under `with` would keep later runs from setting the input.
    if (!value.numbers.empty() && (is_fed || !entry.use().empty()))
      return value.PutIn(*entry.mutable_with(), name);
    EraseDefinition(*entry.mutable_with(), name);
    value.PutIn(*editor_.Body(slot.instance).mutable_inputs(), name);
  }

  // The instance whose entry takes a variable's start value: none further out gives one, and no
  // other instance shares the entry.
  int HolderOf(const language::JoinedVariable& variable) const {
    int holder = network_.slots[variable.members[0]].instance;
    for (int outer = holder; outer != kNone; outer = editor_.Parent(outer)) {
      const auto is_its = [&](const Given& start) {
        return start.rank >= 0 && network_.slots[start.slot].scope == outer;
      };
      const language::ChildPlan* child = network_.instances[outer].as_child;
      if ((child != nullptr && !child->component->use().empty()) ||
          std::ranges::any_of(variable.starts, is_its))
        holder = outer;
    }
    return holder;
  }

  void WriteStart(const language::JoinedVariable& variable) {
    std::vector<Given> given = language::StartsInForce(variable);
    std::erase_if(given, [](const Given& start) { return start.rank >= 0; });
    if (given.empty() || DefineStart(variable, given)) return;
    const std::string path = network_.PathOf(variable.members[0]);
    for (const Given& each : given)
      Written::Of(FormulaOf(each)).PutIn(init_, path + IndexText(each));
  }

  // False if no definition can say it.
  bool DefineStart(const language::JoinedVariable& variable, std::span<const Given> given) {
    const int head = variable.members[0];
    const std::optional<expr::Value>& leaves = flattened_.values[head];
    const auto suits_root = [&](const Given& each) {
      return SuitsRoot(FormulaOf(each), Kind::kInput);
    };
    if (!leaves || !leaves->elements.empty() || !std::ranges::all_of(given, suits_root))
      return false;
    const int holder = AreNumbers(given) ? HolderOf(variable) : 0;
    const Given* whole = language::ChosenStart(variable);
    if (whole != nullptr && whole->rank >= 0) whole = nullptr;

    // The holder's own entries for this variable, and what the model's start values say of its
    // size.
    v1::Component& entry = editor_.Entry(holder);
    const int rank = 2 * network_.instances[holder].depth - (entry.use().empty() ? 0 : 1);
    std::vector<Given> old;
    bool loses_size = false;
    for (const Given& start : variable.starts) {
      if (start.rank == rank) old.push_back(start);
      if (start.element != kNone || &start == whole) continue;
      const std::optional<expr::Value>& value = flattened_.values[start.slot];
      const Formula& formula = FormulaOf(start);
      const int length = formula.is_array ? static_cast<int>(formula.numbers.size())
                         : value          ? value->length
                                          : expr::kScalar;
      if (length == expr::kScalar) continue;
      loses_size |= start.rank <= rank;
      // Only a run may resize an array.
      if (start.rank > rank && length != flattened_.ElementsOf(network_, head)) return false;
    }

    std::optional<Written> all;
    if (whole != nullptr) all = Written::Of(FormulaOf(*whole));
    if (all && !all->is_array && loses_size) {
      if (all->numbers.empty()) return false;
      all = Written::Filled({flattened_.ElementsOf(network_, head), leaves->rows}, all->numbers[0]);
    }
    const std::string& prefix = network_.instances[holder].path;
    const std::string path = network_.PathOf(head).substr(prefix.empty() ? 0 : prefix.size() + 1);
    PutStarts(*entry.mutable_initial(), path, std::move(all), old, given);
    return true;
  }

  // `all` is the new value of the whole variable, if it has one.
  void PutStarts(Definitions& list, const std::string& path, std::optional<Written> all,
                 std::span<const Given> old, std::span<const Given> given) const {
    const bool replaces_all = all.has_value();
    // An array that the model spells out takes the new elements in their places.
    for (const Given& start : old) {
      if (!all && start.element == kNone && FormulaOf(start).is_array && AreNumbers(given))
        all = Written::Of(FormulaOf(start));
    }
    for (const Given& start : old) {
      const auto is_same = [&](const Given& each) { return IndexText(each) == IndexText(start); };
      const auto& name = *static_cast<const std::string*>(start.place.anchor);
      const bool is_replaced =
          replaces_all || (all && start.element == kNone) || std::ranges::any_of(given, is_same);
      if (is_replaced && !(all && name == path)) EraseDefinition(list, name);
    }
    const bool takes_elements = all && all->is_array && AreNumbers(given);
    for (const Given& each : given) {
      if (takes_elements && each.element != kNone) all->At(each) = FormulaOf(each).numbers[0];
    }
    if (all) all->PutIn(list, path);
    for (const Given& each : given) {
      if (!takes_elements && each.element != kNone)
        Written::Of(FormulaOf(each)).PutIn(list, path + IndexText(each));
    }
  }

  const language::Network& network_;
  const language::Flattened& flattened_;
  ModelEditor editor_;
  Definitions& set_;
  Definitions& init_;
};

}  // namespace

absl::StatusOr<std::string> CalibratedModel(const v1::ModelSource& source,
                                            const v1::Overrides& overrides,
                                            std::span<const language::VariedPath> estimates,
                                            double t_start, double t_end,
                                            const base::Limits& limits) {
  v1::Overrides values;
  *values.mutable_set() = overrides.set();
  *values.mutable_init() = overrides.init();
  *values.mutable_inputs() = overrides.inputs();
  const language::Analysis analysis(source, values, limits, language::MayLackValue::kAnything,
                                    estimates);
  if (absl::Status status = analysis.status(); !status.ok()) return status;

  v1::Model model = analysis.model();
  v1::SimulationDefaults& simulation = *model.mutable_simulation();
  simulation.set_t_start(t_start);
  simulation.set_t_end(t_end);
  simulation.clear_init();
  simulation.clear_set();
  // What the model does to an input when no data drive it stays as it is.
  for (const v1::Definition& set : analysis.model().simulation().set()) {
    if (std::ranges::count(overrides.inputs(), set.name(), &v1::InputSignal::path) > 0)
      *simulation.add_set() = set;
  }
  ValueWriter(analysis, model).Run();
  return exporter::ToYaml(model);
}

}  // namespace malkus::calibrate
