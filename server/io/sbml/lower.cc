#include "server/io/sbml/lower.h"

#include <cmath>
#include <utility>

#include "absl/strings/numbers.h"
#include "server/engine/expr/syntax/syntax.h"
#include "server/engine/expr/text.h"
#include "server/io/sbml/fast.h"
#include "server/io/sbml/formulas.h"

namespace malkus::sbml {
namespace {

using Definitions = google::protobuf::RepeatedPtrField<v1::Definition>;

void Define(Definitions& list, const std::string& name, Text text) {
  v1::Definition& definition = *list.Add();
  definition.set_name(name);
  // A port may be called "inf" or "nan".
  double number = 0;
  if (absl::SimpleAtod(text.code, &number) && std::isfinite(number)) {
    definition.set_number(number);
  } else {
    definition.set_expression(std::move(text.code));
  }
}

class Lowerer {
 public:
  Lowerer(const Model& from, Remarks& remarks)
      : from_(from),
        remarks_(remarks),
        symbols_(from, remarks),
        formulas_(from, symbols_, remarks, model_),
        fast_(symbols_, formulas_, remarks) {}

  v1::Model Run() && {
    if (remarks_.failed()) return {};
    model_.set_name(from_.getId());
    root_.set_description(from_.getName() == from_.getId() ? "" : from_.getName());
    if (symbols_.time() != "t") model_.set_time(symbols_.time());
    for (Symbol& each : symbols_.all()) {
      if (each.is_concentration && each.has_rate_rule())
        diluted_[each.compartment].push_back(&each);
    }
    for (Symbol& each : symbols_.all())
      remarks_.Try(*each.element, each.name, [&] { AddPort(each); });
    for (unsigned i = 0; i < from_.getNumEvents(); ++i) {
      const Event& event = *from_.getEvent(i);
      remarks_.Try(event, event.getId(), [&] { AddEvent(event); });
    }
    if (from_.getNumConstraints() > 0)
      remarks_.Warning(*from_.getConstraint(0), "", "the model's constraints are not checked");
    if (remarks_.failed()) return {};
    for (Symbol& each : symbols_.all()) Finish(each);
    // Without a column, a run would have nothing to show.
    for (Symbol& each : symbols_.all()) {
      if (has_column_ || each.reaction != nullptr) continue;
      if (each.value || each.initial != nullptr || each.rule != nullptr)
        model_.mutable_simulation()->add_record(each.name);
    }
    return std::move(model_);
  }

 private:
  void AddPort(Symbol& symbol) {
    remarks_.Mark(symbol.name, *symbol.element);
    if (!symbol.amount.empty()) remarks_.Mark(symbol.amount, *symbol.element);
    switch (symbol.role) {
      case Symbol::Role::kInput:
        if (symbol.value || symbol.initial != nullptr)
          AddStart(*root_.mutable_inputs(), symbol.name, symbol);
        break;
      case Symbol::Role::kVariable:
        AddVariable(symbol.name, symbol);
        break;
      case Symbol::Role::kSpecies:
        AddVariable(symbol.amount, symbol);
        Define(*root_.mutable_outputs(), symbol.name,
               Over(formulas_.WithFastReactions({symbol.amount}, symbol, 1),
                    formulas_.SizeFor(symbol)));
        break;
      case Symbol::Role::kOutput:
        symbol.reaction != nullptr ? AddReaction(symbol)
                                   : AddRule(*root_.mutable_outputs(), symbol);
        break;
      case Symbol::Role::kUnknown:
        Define(*root_.mutable_unknowns(), symbol.name,
               formulas_.StartOf(symbol, /*as_amount=*/false, Scope::At(Scope::Era::kGuess)));
        remarks_.Try(*symbol.rule, symbol.name,
                     [&] { AddEquation(formulas_.Write(*symbol.rule->getMath()), *symbol.rule); });
        break;
    }
  }

  void AddRule(Definitions& list, Symbol& symbol) {
    remarks_.Mark(symbol.name + "=", *symbol.rule);
    remarks_.Try(*symbol.rule, symbol.name,
                 [&] { Define(list, symbol.name, formulas_.Write(*symbol.rule->getMath())); });
  }

  void AddStart(Definitions& list, const std::string& name, Symbol& symbol) {
    const SBase& cause = symbol.initial != nullptr ? *symbol.initial : *symbol.element;
    if (symbol.initial != nullptr) remarks_.Mark("0=" + name, cause);
    remarks_.Try(cause, symbol.name, [&] {
      Define(list, name,
             formulas_.StartOf(symbol, name == symbol.amount, Scope::At(Scope::Era::kStart)));
    });
  }

  void AddVariable(const std::string& name, Symbol& symbol) {
    if (symbol.has_rate_rule()) {
      AddRule(*root_.mutable_odes(), symbol);
    } else {
      Define(*root_.mutable_odes(), name, formulas_.RateOfState(symbol));
    }
    AddStart(*root_.mutable_initial(), name, symbol);
    if (!symbol.has_start_value())
      remarks_.Warning(*symbol.element, symbol.name,
                       "this has no start value, so it starts at 0 unless the run gives one");
  }

  void AddEquation(Text zero, const SBase& cause) {
    remarks_.Mark(expr::Cat("equations[", root_.equations_size(), "]"), cause);
    root_.add_equations(std::move(zero.code) + " = 0");
  }

  void AddReaction(Symbol& symbol) {
    if (symbol.formula() == nullptr) {
      remarks_.Warning(*symbol.element, symbol.name,
                       "this reaction has no kinetic law, so its rate is 0");
      return Define(*root_.mutable_outputs(), symbol.name, {"0"});
    }
    const KineticLaw& law = *symbol.reaction->getKineticLaw();
    remarks_.Mark(symbol.name + "=", law);
    remarks_.Try(law, symbol.name, [&] {
      Define(*root_.mutable_outputs(), symbol.name,
             formulas_.Write(*symbol.formula(), {.reaction = &symbol}));
    });
    if (symbol.extent.empty()) return;
    remarks_.Mark(symbol.extent, *symbol.element);
    Define(*root_.mutable_unknowns(), symbol.extent, fast_.GuessOfExtent(symbol));
    AddEquation(fast_.Residual(symbol), *symbol.element);
  }

  void AddEvent(const Event& from) {
    const Trigger* trigger = from.getTrigger();
    if (trigger == nullptr || !trigger->isSetMath()) return;
    v1::Event event;
    event.set_when(formulas_.Write(*trigger->getMath()).code);
    const bool is_level_2 = from.getLevel() == 2;
    event.set_at_start(!is_level_2 && !trigger->getInitialValue());
    if (!is_level_2 && !trigger->getPersistent()) event.set_persistent(false);
    event.set_values(from.getUseValuesFromTriggerTime() ? v1::EVENT_VALUES_AT_TRIGGER
                                                        : v1::EVENT_VALUES_AT_FIRING);
    if (from.isSetDelay() && from.getDelay()->isSetMath())
      event.set_delay(formulas_.Write(*from.getDelay()->getMath()).code);
    if (from.isSetPriority() && from.getPriority()->isSetMath())
      event.set_priority(formulas_.Write(*from.getPriority()->getMath()).code);
    AddAssignments(from, event);
    if (event.set().empty()) return;
    remarks_.Mark(expr::Cat("events[", root_.events_size(), "]"), from);
    *root_.add_events() = std::move(event);
  }

  // A concentration is turned into an amount by the size that its compartment has as the event
  // fires. That amount then stays as it is, if the event also changes the size.
  void AddAssignments(const Event& from, v1::Event& event) {
    std::vector<std::pair<Symbol*, Text>> values;
    absl::flat_hash_map<const Symbol*, Text> by_symbol;
    for (unsigned i = 0; i < from.getNumEventAssignments(); ++i) {
      const EventAssignment& each = *from.getEventAssignment(i);
      if (!each.isSetMath()) continue;
      values.emplace_back(&symbols_.Get(each.getVariable()), formulas_.Write(*each.getMath()));
      if (!by_symbol.insert(values.back()).second)
        throw Refusal{
            expr::Cat("this event assigns to ", expr::Quoted(each.getVariable()), " twice")};
    }
    const bool is_late = event.values() == v1::EVENT_VALUES_AT_FIRING;
    // Nothing can come between the trigger and the firing.
    const bool is_prompt = is_late || (event.delay().empty() && from_.getNumEvents() == 1);
    const auto set = [&](const std::string& name, Text value, Text factor) {
      remarks_.Spend(value.code.size() + factor.code.size());
      if (is_prompt || factor == "1")
        return Define(*event.mutable_set(), name, Times(std::move(factor), std::move(value)));
      Define(*event.mutable_set(), name, std::move(value));
      Define(*event.mutable_scale(), name, std::move(factor));
    };
    for (const auto& [symbol, value] : values) {
      if (symbol->is_in_fast_reaction()) {
        if (!is_late && !event.delay().empty()) {
          throw Refusal{
              "an event that has a delay, takes its values at the trigger and sets a species of a "
              "fast reaction is not supported"};
        }
        set(symbol->amount,
            formulas_.WithFastReactions(Times(value, formulas_.SizeFor(*symbol)), *symbol, -1),
            {"1"});
      } else if (symbol->role == Symbol::Role::kSpecies) {
        set(symbol->amount, value, formulas_.SizeFor(*symbol));
      } else if (symbol->is_concentration && by_symbol.contains(symbol->compartment)) {
        set(symbol->name, Over(value, by_symbol.at(symbol->compartment)),
            formulas_.SizeFor(*symbol));
      } else {
        set(symbol->name, value, {"1"});
      }
      for (Symbol* const species : diluted_[symbol]) {
        if (!by_symbol.contains(species))
          set(species->name, Over({"1"}, value), Times({species->name}, {symbol->name}));
      }
    }
  }

  // Now that it is known what the formulas read.
  void Finish(Symbol& symbol) {
    if (symbol.role == Symbol::Role::kInput && !symbol.has_start_value()) {
      // If nothing reads it, a run must not have to set it.
      symbol.is_read ? root_.add_inputs()->set_name(symbol.name)
                     : Define(*root_.mutable_inputs(), symbol.name, Literal(NAN));
    }
    if (symbol.species != nullptr ||
        (symbol.reaction == nullptr && symbols_.ReadsOf(symbol).changes)) {
      model_.mutable_simulation()->add_record(symbol.name);
      has_column_ = true;
    }
    v1::PortLabel label;
    if (symbol.element->getName() != symbol.element->getId())
      label.set_description(symbol.element->getName());
    label.set_unit(UnitOf(symbol));
    if (symbol.is_concentration) {
      label.set_concentration_in(symbol.compartment->name);
    } else if (symbol.species != nullptr) {
      label.set_amount_in(symbol.compartment->is_point() ? "1" : symbol.compartment->name);
    }
    if (label.ByteSizeLong() == 0) return;
    label.set_name(symbol.name);
    *root_.add_ports() = std::move(label);
  }

  // The ids of its units, where the file gives them.
  std::string UnitOf(const Symbol& symbol) const {
    if (const auto* parameter = dynamic_cast<const Parameter*>(symbol.element))
      return parameter->getUnits();
    if (const auto* compartment = dynamic_cast<const Compartment*>(symbol.element)) {
      const bool is_volume = compartment->getSpatialDimensionsAsDouble() == 3;
      return compartment->isSetUnits() || !is_volume ? compartment->getUnits()
                                                     : from_.getVolumeUnits();
    }
    if (symbol.species == nullptr) return "";
    std::string amount = symbol.species->isSetSubstanceUnits() ? symbol.species->getSubstanceUnits()
                                                               : from_.getSubstanceUnits();
    if (!symbol.is_concentration) return amount;
    const std::string size = UnitOf(*symbol.compartment);
    return amount.empty() || size.empty() ? "" : expr::Cat(amount, "/", size);
  }

  const Model& from_;
  Remarks& remarks_;
  v1::Model model_;
  v1::Component& root_ = *model_.mutable_root();
  Symbols symbols_;
  Formulas formulas_;
  FastReactions fast_;
  // By compartment: the concentrations that rate rules give.
  absl::flat_hash_map<const Symbol*, std::vector<Symbol*>> diluted_;
  bool has_column_ = false;
};

}  // namespace

v1::Model Lower(const Model& model, Remarks& remarks) { return Lowerer(model, remarks).Run(); }

}  // namespace malkus::sbml
