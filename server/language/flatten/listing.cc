#include "server/language/flatten/listing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/base/poll.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/syntax/operators.h"
#include "server/engine/expr/syntax/print.h"
#include "server/language/flatten/diagram.h"
#include "server/language/flatten/values.h"
#include "server/language/read/builtins.h"
#include "server/language/read/load.h"

namespace malkus::language {
namespace {

// Expressions are printed from their syntax, not from the graph, so that they keep their authors'
// functions, constants and order.
class Lister {
 public:
  Lister(const Analysis& analysis, Notation notation, v1::CheckModelResponse& response)
      : network_(analysis.network()),
        flattened_(analysis.flattened()),
        latex_(notation == Notation::kLatex),
        response_(response),
        sources_(network_.slots.size()) {
    std::iota(sources_.begin(), sources_.end(), 0);  // For the slots of a loop.
    for (const int slot : network_.order) sources_[slot] = FindSource(slot);
  }

  // They come in the same order in either notation, up to the first that does not fit.
  void ListEquations(std::int64_t most_bytes) {
    room_ = most_bytes;
    for (const JoinedVariable& variable : network_.variables) ListRate(variable);
    for (int slot = 0; slot < std::ssize(network_.slots); ++slot) ListDefinition(slot);
    for (const int id : network_.tree_order) {
      for (const auto& [left, right] : network_.instances[id].plan->equations)
        AddEquation(Print(*left, id, true), false, Print(*right, id, true));
    }
  }

  void Run(std::int64_t most_bytes) {
    ListEquations(most_bytes / 2);
    for (const int instance : network_.tree_order) ListEvents(instance);
    room_ = std::max<std::int64_t>(room_, 0) + most_bytes / 2;
    const expr::Evaluator constants = EvaluateConstants();
    FindCounts();
    for (const int instance : network_.tree_order) ListComponent(instance, constants);
  }

 private:
  // Tags, lengths and numbers in one entry of the response.
  static constexpr int kEntryBytes = 24;
  static constexpr std::size_t kLongestArrayShown = 12;

  const Slot& At(int slot) const { return network_.slots[slot]; }

  bool Spend(std::size_t bytes) {
    base::Poll();
    room_ -= static_cast<std::int64_t>(bytes) + kEntryBytes;
    if (room_ < 0) response_.set_truncated(true);
    return room_ >= 0;
  }

  bool IsSampled(int slot) const {
    return At(slot).port->is_updated || (At(slot).is(Port::Kind::kOutput) &&
                                         network_.instances[At(slot).instance].clock != kNone);
  }

  // Where a slot's value comes from once wires are followed.
  int FindSource(int slot) const {
    if (At(slot).variable != kNone) return network_.variables[At(slot).variable].members[0];
    const Formula* formula = At(slot).formula;
    const bool passes_on = At(slot).kind == Slot::Kind::kPort && formula != nullptr &&
                           formula->is_name() && !network_.set_elements.contains(slot) &&
                           !At(slot).port->is_unknown && !IsSampled(slot);
    const int read = passes_on ? network_.SlotOf(formula->names[0], At(slot).scope) : kNone;
    return read == kNone ? slot : sources_[read];
  }

  std::string Print(const expr::Syntax& syntax, std::span<const std::string> names = {}) const {
    return latex_ ? expr::ToLatex(syntax, names) : expr::ToText(syntax, names);
  }
  std::string Name(const std::string& path) const { return latex_ ? expr::LatexName(path) : path; }
  static std::string Subscript(const Given& given) {
    return Cat("[", given.element, given.column == kNone ? "" : Cat(",", given.column), "]");
  }

  // With paths for names. Empty once there is no room.
  std::string Print(const Formula& formula, int scope, bool follow_wires) {
    if (room_ < 0) return "";
    if (!latex_ && formula.numbers.size() > kLongestArrayShown) {
      const std::vector<double>& x = formula.numbers;
      return formula.rows > 0 ? Cat("[[", x[0], ", ...], ..., [..., ", x.back(), "]]")
                              : Cat("[", x[0], ", ", x[1], ", ..., ", x.back(), "]");
    }
    std::vector<std::string> names;
    std::int64_t least_bytes = 0;
    for (const expr::Term& term : formula.syntax.terms) {
      if (term.kind == expr::Term::Kind::kName && term.symbol == std::ssize(names)) {
        const int slot = network_.SlotOf(formula.names[term.symbol], scope);
        const bool is_time = formula.names[term.symbol].kind == Reference::Kind::kTime;
        names.push_back(slot != kNone ? network_.PathOf(follow_wires ? sources_[slot] : slot)
                        : is_time     ? std::string(network_.instances[0].plan->module->time)
                                      : formula.syntax.names[term.symbol].name);
      }
      least_bytes += term.kind == expr::Term::Kind::kName ? std::ssize(names[term.symbol]) : 1;
      if (least_bytes > room_ && !Spend(least_bytes)) return "";
    }
    return Print(formula.syntax, names);
  }

  void AddEquation(std::string path, bool rate, std::string expression) {
    if (!Spend(path.size() + expression.size())) return;
    v1::Equation& equation = *response_.add_equations();
    equation.set_path(std::move(path));
    equation.set_rate(rate);
    equation.set_expression(std::move(expression));
  }

  static bool IsLooserThanSum(const expr::Syntax& syntax) {
    const expr::Term::Kind last = syntax.terms.back().kind;
    return last == expr::Term::Kind::kNot ||
           (last >= expr::Term::Kind::kPower && expr::InfixOf(last).binding < expr::Binding::kSum);
  }

  void ListRate(const JoinedVariable& variable) {
    if (const Slot& first = At(variable.members[0]); first.port->is_updated) {
      const std::string name = Name(network_.PathOf(variable.members[0]));
      return AddEquation(latex_ ? expr::LatexNext(name) : Cat("next(", name, ")"), false,
                         Print(*first.formula, first.scope, true));
    }
    std::string sum;
    for (const int member : variable.members) {
      const Formula* formula = At(member).formula;
      if (formula == nullptr || formula->numbers == std::vector{0.0}) continue;
      std::string share = Print(*formula, At(member).scope, /*follow_wires=*/true);
      if (variable.members.size() > 1 && IsLooserThanSum(formula->syntax))
        share = Cat("(", share, ")");
      sum += sum.empty() ? share : share.starts_with('-') ? " - " + share.substr(1) : " + " + share;
      if (std::ssize(sum) > room_ && !Spend(sum.size())) return;
    }
    AddEquation(Name(network_.PathOf(variable.members[0])), true, sum.empty() ? "0" : sum);
  }

  void ListDefinition(int number) {
    const Slot& slot = At(number);
    if (room_ < 0 || slot.formula == nullptr || slot.variable != kNone) return;
    if (slot.kind == Slot::Kind::kFunction) return ListFunction(number);
    if (slot.kind != Slot::Kind::kPort || slot.port->is_unknown || slot.port->is_implied) return;
    const bool is_result = slot.instance == 0 && slot.is(Port::Kind::kOutput);
    const bool is_setting = slot.settable() && slot.formula->plain;
    if (is_result || (sources_[number] == number && !is_setting)) {
      AddEquation(Name(network_.PathOf(number)), false, Print(*slot.formula, slot.scope, true));
    }
    const auto elements = network_.set_elements.find(number);
    if (elements == network_.set_elements.end()) return;
    for (const Given& given : elements->second) {
      AddEquation(Name(network_.PathOf(number)) + Subscript(given), false,
                  Print(*At(given.slot).formula, 0, true));
    }
  }

  void ListFunction(int slot) {
    const int instance = At(slot).instance;
    const FunctionPlan& function =
        network_.instances[instance]
            .plan->module->functions[slot - network_.SlotOfFunction(0, instance)];
    expr::Syntax head{.functions = {{network_.PathOf(slot)}}};
    for (const std::string_view argument : function.arguments) {
      head.terms.push_back({expr::Term::Kind::kName, 0, static_cast<int>(head.names.size())});
      head.names.push_back({std::string(argument)});
    }
    head.terms.push_back({expr::Term::Kind::kCall, static_cast<int>(head.names.size())});
    AddEquation(Print(head), false, Print(*function.body, instance, true));
  }

  void ListEvents(int id) {
    const Instance& instance = network_.instances[id];
    for (int number = 0; const EventPlan& plan : instance.plan->events) {
      const v1::Event& written = instance.plan->component->events(number);
      v1::EventSummary summary;
      summary.set_path(JoinPath(instance.path, Cat("events[", number++, "]")));
      v1::Event& event = *summary.mutable_event();
      *(plan.periodic ? event.mutable_every() : event.mutable_when()) =
          Print(*plan.trigger, id, true);
      event.set_stop(plan.stop);
      event.set_at_start(written.at_start());
      event.set_values(written.values());
      if (written.has_persistent()) event.set_persistent(written.persistent());
      if (plan.delay != nullptr) event.set_delay(Print(*plan.delay, id, true));
      if (plan.priority != nullptr) event.set_priority(Print(*plan.priority, id, true));
      if (!Spend(summary.ByteSizeLong())) return;
      for (const auto& [from, to] :
           {std::pair(&plan.set, event.mutable_set()), {&plan.scale, event.mutable_scale()}}) {
        for (const EventPlan::Assignment& assignment : *from) {
          v1::Definition& definition = *to->Add();
          definition.set_name(
              Name(network_.PathOf(sources_[network_.SlotOf(assignment.variable, id)])));
          definition.set_expression(Print(*assignment.formula, id, true));
          if (!Spend(definition.ByteSizeLong())) return;
        }
      }
      *response_.add_events() = std::move(summary);
    }
  }

  // The node of a slot that is one number for the whole run, else kNoNode.
  expr::NodeId ConstantNode(int slot) const {
    const expr::Graph& graph = flattened_.system.graph;
    const std::optional<expr::Value>& value = flattened_.values[slot];
    const expr::NodeId node = value ? value->node : expr::kNoNode;
    return node != expr::kNoNode && !graph[node].varies && graph.size(node) == expr::kScalar
               ? node
               : expr::kNoNode;
  }

  expr::Evaluator EvaluateConstants() const {
    std::vector<expr::NodeId> nodes;
    for (int slot = 0; slot < std::ssize(network_.slots); ++slot)
      nodes.push_back(ConstantNode(slot));
    expr::Evaluator evaluator(flattened_.system.graph, nodes);
    evaluator.Evaluate(
        [this](const expr::Node& leaf) { return ParameterValues(flattened_.system, leaf); });
    return evaluator;
  }

  void FindCounts() {
    counts_.resize(network_.slots.size());
    for (auto slot = network_.order.rbegin(); slot != network_.order.rend(); ++slot) {
      if (At(*slot).kind != Slot::Kind::kCount && !counts_[*slot]) continue;
      std::vector<int> reads;
      network_.AppendReads(*slot, reads);
      for (const int read : reads) counts_[read] = true;
    }
  }

  // A name gives way to its number.
  std::string PrintTime(const Formula& formula, int scope, const expr::Evaluator& constants) {
    const int slot = formula.is_name() ? network_.SlotOf(formula.names[0], scope) : kNone;
    const expr::NodeId node = slot == kNone ? expr::kNoNode : ConstantNode(slot);
    return node == expr::kNoNode ? Print(formula, scope, /*follow_wires=*/true)
                                 : Print(expr::Syntax{.terms = {{.number = constants[node][0]}}});
  }

  // Its formulas keep their own names, most of which are its model's.
  void ListPrediction(int id, const expr::Evaluator& constants, v1::PredictiveControl& mpc) {
    const Plan& plan = *network_.instances[id].plan;
    const PredictionPlan& prediction = *plan.prediction;
    mpc.set_model(plan.component->mpc().model());
    for (const auto& [formula, text] : {std::pair(prediction.horizon, mpc.mutable_horizon()),
                                        {prediction.iterations, mpc.mutable_iterations()},
                                        {prediction.steps, mpc.mutable_steps()}}) {
      if (formula != nullptr) *text = PrintTime(*formula, id, constants);
    }
    for (const auto [port, bounds] : prediction.moves) {
      v1::Definition& move = *mpc.add_move();
      move.set_name(Name(std::string(plan.ports.list[port].name)));
      if (bounds != nullptr) move.set_expression(Print(bounds->syntax));
    }
    if (prediction.cost != nullptr) mpc.set_cost(Print(prediction.cost->syntax));
    if (prediction.final_cost != nullptr) mpc.set_final_cost(Print(prediction.final_cost->syntax));
    for (const std::string& text : plan.component->mpc().keep()) {
      const auto parsed = expr::Parse(text);
      if (const auto* syntax = std::get_if<expr::Syntax>(&parsed)) mpc.add_keep(Print(*syntax));
    }
  }

  void ListComponent(int id, const expr::Evaluator& constants) {
    const Instance& instance = network_.instances[id];
    if (room_ < 0) return;
    v1::ComponentSummary summary;
    summary.set_path(instance.path);
    summary.set_description(instance.plan->component->description());
    summary.set_copies(flattened_.counts[id]);
    if (instance.clock != kNone) {
      const Plan& timed = *network_.instances[instance.clock].plan;
      summary.mutable_clock()->set_period(PrintTime(*timed.period, instance.clock, constants));
      if (timed.offset != nullptr)
        summary.mutable_clock()->set_offset(PrintTime(*timed.offset, instance.clock, constants));
    }
    if (instance.plan->prediction != nullptr) ListPrediction(id, constants, *summary.mutable_mpc());
    if (const ChildPlan* child = instance.as_child) {
      summary.set_use(child->component->use());
      if (!child->component->description().empty())
        summary.set_description(child->component->description());
    }
    if (!Spend(summary.ByteSizeLong())) return;
    const auto list = [&](int first, const Ports& ports) {
      for (int slot = first; slot < first + std::ssize(ports.list) && room_ >= 0; ++slot) {
        if (At(slot).port->is_implied) continue;
        v1::PortSummary port = Summarize(slot, constants);
        if (Spend(port.ByteSizeLong())) *summary.add_ports() = std::move(port);
      }
    };
    if (instance.owns_parameters) list(instance.first_parameter, instance.plan->module->parameters);
    list(instance.first_port, instance.plan->ports);
    *response_.add_components() = std::move(summary);
  }

  v1::PortSummary Summarize(int number, const expr::Evaluator& constants) {
    static constexpr v1::PortKind kKinds[] = {v1::PORT_KIND_INPUT, v1::PORT_KIND_OUTPUT,
                                              v1::PORT_KIND_VARIABLE, v1::PORT_KIND_PARAMETER};
    static constexpr v1::Origin kOrigins[] = {v1::ORIGIN_UNSPECIFIED, v1::ORIGIN_DEFINITION,
                                              v1::ORIGIN_WIRE, v1::ORIGIN_WITH, v1::ORIGIN_RUN};
    const Slot& slot = At(number);
    v1::PortSummary port;
    port.set_name(std::string(slot.port->name));
    port.set_kind(kKinds[static_cast<int>(slot.port->kind)]);
    port.set_settable(slot.settable());
    port.set_hidden(slot.port->hidden);
    if (slot.port->label != nullptr) {
      port.set_description(slot.port->label->description());
      port.set_unit(slot.port->label->unit());
    }
    port.set_size(flattened_.ElementsOf(network_, number));
    if (flattened_.values[number] && network_.instances[slot.instance].copies == kNone)
      port.set_rows(flattened_.values[number]->rows);
    port.set_unknown(slot.port->is_unknown);
    port.set_sampled(IsSampled(number));
    if (const expr::NodeId node = ConstantNode(number);
        node != expr::kNoNode && std::isfinite(constants[node][0])) {
      port.set_number(constants[node][0]);
      port.set_counts_copies(counts_[number] && port.number() == std::floor(port.number()));
    }
    const Slot* giver = &slot;
    if (slot.variable != kNone && sources_[number] != number) {
      port.set_joined_to(network_.PathOf(sources_[number]));
      return port;
    }
    if (slot.variable != kNone) {
      const Given* start = ChosenStart(network_.variables[slot.variable]);
      giver = start == nullptr ? nullptr : &At(start->slot);
      port.set_value("0");
    }
    if (giver != nullptr && giver->formula != nullptr) {
      port.set_value(Print(*giver->formula, giver->scope, /*follow_wires=*/latex_));
      port.set_origin(kOrigins[static_cast<int>(giver->origin)]);
    }
    if (slot.variable != kNone)
      AppendElementStarts(network_.variables[slot.variable], *port.mutable_value());
    return port;
  }

  void AppendElementStarts(const JoinedVariable& variable, std::string& text) {
    for (const Given& start : StartsInForce(variable)) {
      if (start.element == kNone || std::ssize(text) > room_) continue;
      text += Cat(", ", Subscript(start), " = ",
                  Print(*At(start.slot).formula, At(start.slot).scope, latex_));
    }
  }

  const Network& network_;
  const Flattened& flattened_;
  bool latex_;
  v1::CheckModelResponse& response_;
  std::vector<int> sources_;
  std::vector<bool> counts_;  // Whether a number of copies is computed from the slot.
  std::int64_t room_ = 0;
};

void AddTex(const Analysis& analysis, std::int64_t room, v1::CheckModelResponse& response) {
  constexpr int kTagAndLengths = 10;
  v1::CheckModelResponse latex;
  Lister(analysis, Notation::kLatex, latex).ListEquations(room);
  const std::string_view time = analysis.network().instances[0].plan->module->time;
  for (int i = 0; i < std::min(latex.equations_size(), response.equations_size()); ++i) {
    const v1::Equation& each = latex.equations(i);
    std::string tex = Cat(each.rate() ? expr::LatexRate(each.path(), time) : each.path(), " = ",
                          each.expression());
    if ((room -= std::ssize(tex) + kTagAndLengths) < 0) return;
    response.mutable_equations(i)->set_tex(std::move(tex));
  }
}

}  // namespace

void List(const Analysis& analysis, Notation notation, std::int64_t most_bytes,
          v1::CheckModelResponse& response) {
  Lister(analysis, notation, response).Run(most_bytes);
}

v1::CheckModelResponse Check(const v1::CheckModelRequest& request, const base::Limits& limits) {
  // Stock clients take 4 MiB.
  constexpr std::int64_t kResponseBytes = (4 << 20) - 1024;
  const Analysis analysis(request.model(), request.overrides(), limits,
                          MayLackValue::kDeclaredByRoot);
  v1::CheckModelResponse response;
  *response.mutable_problems() = analysis.problems();
  if (!analysis.status().ok()) return response;
  const auto room = [&response] {
    return kResponseBytes - static_cast<std::int64_t>(response.ByteSizeLong());
  };
  List(analysis, Notation::kText, room(), response);
  if (std::cmp_less(analysis.model().ByteSizeLong(), room()))
    *response.mutable_model() = analysis.model();
  AddDiagrams(analysis.network(), room(), response);
  AddTex(analysis, room(), response);
  return response;
}

v1::ListModelsResponse ListModels() {
  v1::ListModelsResponse response;
  for (const Builtin& builtin : Builtins()) {
    v1::BuiltinModel& entry = *response.add_models();
    entry.set_name(std::string(builtin.name));
    entry.set_source(std::string(builtin.source));
    v1::ModelSource source;
    source.set_builtin(entry.name());
    v1::Model model;
    Diagnostics diagnostics(base::Limits{});
    Load(source, model, diagnostics);
    entry.set_description(model.root().description());
    if (!builtin.name.starts_with(kBlockPrefix)) continue;
    // A block labels the ports that are for its users.
    for (const v1::PortLabel& label : model.root().ports()) {
      v1::PortSummary& port = *entry.add_ports();
      port.set_name(label.name());
      port.set_description(label.description());
      port.set_unit(label.unit());
      const auto& inputs = model.root().inputs();
      const auto input = std::ranges::find(inputs, label.name(), &v1::Definition::name);
      port.set_kind(input == inputs.end() ? v1::PORT_KIND_OUTPUT : v1::PORT_KIND_INPUT);
      if (input == inputs.end()) continue;
      port.set_value(input->has_number() ? Cat(input->number()) : input->expression());
      if (input->has_number()) port.set_number(input->number());
    }
  }
  return response;
}

}  // namespace malkus::language
