#include "server/language/flatten/prediction.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/expr.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/mpc/optimiser.h"
#include "server/engine/mpc/stages.h"
#include "server/engine/system/reformulate.h"
#include "server/language/flatten/predicted_model.h"

namespace malkus::language {
namespace {

using expr::Expr;
using expr::kNoNode;
using expr::NodeId;
using expr::Op;
using expr::Value;

// The optimiser's matrices are dense, so a period's work grows as the cube of this.
constexpr int kMostStatesAndMoves = 100;
constexpr int kMostConditions = 1000;
constexpr int kLongestHorizon = 10'000;
constexpr int kMostIterationsOrSteps = 100'000;
// A swing-up on a short rail takes about half of these iterations at its worst tick. These steps
// are stable for a mode that is 350 times as fast as the clock.
constexpr int kDefaultIterations = 200;
constexpr int kDefaultSteps = 128;

class PredictorBuilder {
 public:
  PredictorBuilder(const Network& network, int instance, Values& values, engine::System& system,
                   Diagnostics& diagnostics)
      : network_(network),
        instance_(network.instances[instance]),
        plan_(*instance_.plan),
        prediction_(*plan_.prediction),
        values_(values),
        system_(system),
        graph_(system.graph),
        diagnostics_(diagnostics),
        site_{.scope = instance, .part = "mpc"},
        place_{&plan_.component->mpc()} {}

  Prediction Run() && {
    Build();
    return {std::move(moves_), std::move(report_)};
  }

 private:
  using Binding = PredictedModel::Binding;
  // What the model's variables, the moves and the time stand for.
  enum class When : std::uint8_t { kAtTick, kAhead };

  bool Build() {
    if (instance_.clock == kNone)
      return Fail(place_, "a predictive controller acts at ticks, so it needs a clock");
    if (instance_.copies != kNone)
      return Fail(place_, "a predictive controller cannot be replicated");
    if (!ReadCounts() || !ReadPorts() || !BindMoves()) return false;
    Diagnostics unreported(diagnostics_.limits());
    PredictedModel model(instance_, bindings_, /*is_complete=*/true, unreported);
    if (unreported.failed()) {
      report_ = [&controller = instance_, bindings = bindings_, &diagnostics = diagnostics_] {
        const PredictedModel again(controller, bindings, /*is_complete=*/true, diagnostics);
      };
      return false;
    }
    if (!CheckShaping(model) || !ReadState(model) || !ReadBounds(model) || !ReadPeriod(model) ||
        !WriteFunctions(model))
      return false;
    const std::size_t size = mpc::PlanSize(predictor_.sizes);
    if (std::cmp_greater(size, diagnostics_.limits().model_size))
      return Fail(place_, diagnostics_.OverLimit(Limit::kSize, "the size of the plan"));
    const NodeId plan = values_.sampling.AddPredictor(std::move(predictor_), instance_.clock,
                                                      static_cast<int>(size), place_);
    for (int next = 0; Value & move : moves_)
      move.node = Collect(move.length, [&] { return graph_.Element(plan, next++); });
    return true;
  }

  bool Fail(const Place& place, std::string message) {
    values_.Fail(place, site_, std::move(message));
    return false;
  }
  NodeId Collect(int length, const auto& next) {
    std::vector<NodeId> elements(expr::ElementCount(length));
    std::ranges::generate(elements, next);
    return length == expr::kScalar ? elements[0] : graph_.Make(Op::kArray, elements);
  }
  NodeId ElementOf(NodeId node, int i) {
    return graph_.size(node) == expr::kScalar ? node : graph_.Element(node, i);
  }
  std::string_view NameOfMove(std::size_t i) const {
    return plan_.ports.list[prediction_.moves[i].port].name;
  }

  bool ReadCount(const Formula* formula, std::string_view key, int most, int& count) {
    if (formula == nullptr) return count > 0;
    Values::Site site = site_;
    site.use = Values::Use::kAsConstant;
    const std::optional<Value> value = values_.Build(*formula, site);
    if (!value) return false;
    if (value->length != expr::kScalar || graph_[value->node].varies)
      return Fail(formula->place,
                  Cat("`", key, "` must be one number that is constant during the run"));
    const auto numbers = values_.Evaluate(value->node, formula->place, site);
    if (!numbers) return false;
    // A quotient such as 0.3/0.1 misses its whole number by rounding.
    const double whole = std::round(numbers->front());
    if (!(whole >= 1 && whole <= most) || std::abs(numbers->front() - whole) > 1e-12 * whole) {
      return Fail(formula->place, Cat("`", key, "` must be a whole number from 1 to ", most,
                                      ", not ", numbers->front()));
    }
    count = static_cast<int>(whole);
    return true;
  }

  bool ReadCounts() {
    mpc::Sizes& sizes = predictor_.sizes;
    sizes.most_iterations = kDefaultIterations;
    sizes.most_steps = kDefaultSteps;
    return ReadCount(prediction_.horizon, "horizon", kLongestHorizon, sizes.horizon) &&
           ReadCount(prediction_.iterations, "iterations", kMostIterationsOrSteps,
                     sizes.most_iterations) &&
           ReadCount(prediction_.steps, "steps", kMostIterationsOrSteps, sizes.most_steps);
  }

  // As the moves' own formulas would read them.
  bool ReadPorts() {
    Values::Site site = site_;
    site.slot = instance_.first_port + prediction_.moves[0].port;
    const auto read = [&](Binding::Kind kind, int slot) {
      const Port& port = *network_.slots[slot].port;
      if (port.is_optional && network_.slots[slot].formula == nullptr) return true;
      const std::optional<Value> value = values_.Read(slot, site.scope, place_, site);
      if (value) bindings_.push_back({kind, port.name, *value});
      return value && values_.Spend(1 + value->length / 8, place_, site_);
    };
    for (int i = 0; i < std::ssize(plan_.module->parameters.list); ++i) {
      if (!read(Binding::Kind::kShared, instance_.first_parameter + i)) return false;
    }
    for (const int port : prediction_.reads) {
      if (!read(Binding::Kind::kPort, instance_.first_port + port)) return false;
    }
    std::vector<NodeId> constants;
    for (const Binding& each : bindings_) {
      if (!graph_[each.value.node].varies) constants.push_back(each.value.node);
    }
    expr::Evaluator numbers(graph_, constants);
    numbers.Evaluate([&](const expr::Node& leaf) { return ParameterValues(system_, leaf); });
    for (Binding& each : bindings_) {
      each.numbers.resize(expr::ElementCount(each.value.length), 1);
      if (!graph_[each.value.node].varies)
        std::ranges::copy(numbers[each.value.node], each.numbers.begin());
    }
    // The model's own would need the same work again.
    return values_.Spend(2 * prediction_.model.plan->totals.nodes, place_, site_);
  }

  // A move has the shape of its input's default, or else an element for each row of its bounds.
  // That default is also its first guess.
  bool BindMoves() {
    Diagnostics ignored(diagnostics_.limits());  // A move may still lack a value.
    PredictedModel model(instance_, bindings_, /*is_complete=*/false, ignored);
    std::vector<Binding> bound;
    for (std::size_t i = 0; i < prediction_.moves.size(); ++i) {
      const std::optional<Value> usual = model.ValueOfInput(NameOfMove(i));
      const std::optional<Value> bounds = model.ValueOf(prediction_.moves[i].bounds);
      const expr::Shape shape = usual && usual->length != expr::kScalar
                                    ? usual->shape()
                                    : expr::Shape{bounds ? bounds->rows : expr::kScalar};
      const int count = expr::ElementCount(shape.length);
      const NodeId zero = graph_.Constant(0);
      moves_.push_back({graph_.Broadcast(zero, shape.length), shape.length, {}, shape.rows});
      if ((predictor_.sizes.moves += count) > kMostStatesAndMoves) return FailAsTooLarge();
      const auto guess = usual ? Copy(model, {usual->node}, When::kAtTick) : std::nullopt;
      for (int j = 0; j < count; ++j)
        guesses_.push_back(guess ? ElementOf(guess->front(), j) : zero);
      bound.push_back(
          {Binding::Kind::kMove, NameOfMove(i), moves_.back(), std::vector(count, 1.0)});
    }
    bindings_.insert(bindings_.end(), bound.begin(), bound.end());
    return true;
  }

  bool FailAsTooLarge() {
    return Fail(place_, Cat("a predictive controller takes at most ", kMostStatesAndMoves,
                            " variables and moves together; give it a smaller model, such as one "
                            "from `distill`"));
  }

  bool CheckShaping(const PredictedModel& model) {
    for (std::size_t i = 0; const Binding& each : bindings_) {
      if (!model.ParameterOf(i++).shapes_system) continue;
      if (each.kind == Binding::Kind::kMove || graph_[each.value.node].varies) {
        return Fail(place_, Cat(Quoted(each.name),
                                " is a count or an index in the prediction, so it "
                                "must be constant during the run"));
      }
      if (!values_.Evaluate(each.value.node, place_, site_)) return false;
    }
    return true;
  }

  const Value* PortNamed(std::string_view name) const {
    const auto found = std::ranges::find_if(bindings_, [&](const Binding& each) {
      return each.kind == Binding::Kind::kPort && each.name == name;
    });
    return found == bindings_.end() ? nullptr : &found->value;
  }

  bool ReadState(PredictedModel& model) {
    for (const engine::Variable& variable : model.system().variables) {
      const std::string_view name = model.NameOf(variable);
      const Value* const now = PortNamed(name);
      if (now == nullptr)
        return Fail(place_, Cat(Quoted(name),
                                " is part of an array in each copy, which no input can feed"));
      const int count = expr::ElementCount(variable.size);
      if (expr::ElementCount(now->length) != count) {
        const Slot& slot = network_.slots[instance_.first_port + plan_.ports.Find(name)];
        return Fail(slot.formula != nullptr ? slot.formula->place : place_,
                    Cat(Quoted(name), " is ", expr::Shape{variable.size}.Text(),
                        " in the controller's model, but is given as ", now->shape().Text()));
      }
      if ((predictor_.sizes.states += count) + predictor_.sizes.moves > kMostStatesAndMoves)
        return FailAsTooLarge();
      for (int i = 0; i < count; ++i) predictor_.given.push_back(ElementOf(now->node, i));
    }
    return true;
  }

  bool ReadBounds(PredictedModel& model) {
    constexpr double kLargest = std::numeric_limits<double>::max();
    std::vector<NodeId> highs;
    for (std::size_t i = 0; i < moves_.size(); ++i) {
      const int count = expr::ElementCount(moves_[i].length);
      const Formula* const formula = prediction_.moves[i].bounds;
      const std::optional<Value> bounds = model.ValueOf(formula);
      if (!bounds) {
        predictor_.given.resize(predictor_.given.size() + count, graph_.Constant(-kLargest));
        highs.resize(highs.size() + count, graph_.Constant(kLargest));
        continue;
      }
      if (bounds->shape() != expr::Shape{2} && bounds->shape() != expr::Shape{2 * count, count}) {
        return Fail(formula->place,
                    Cat("the bounds of ", Quoted(NameOfMove(i)), " are written [low, high]",
                        count > 1 ? Cat(", or as ", count, " such rows") : "", ", but this is ",
                        bounds->shape().Text()));
      }
      const auto nodes = Copy(model, {bounds->node}, When::kAtTick);
      if (!nodes) return Fail(formula->place, "a bound cannot read " + obstacle_);
      for (int j = 0; j < count; ++j) {
        const int first = bounds->rows > 0 ? 2 * j : 0;
        predictor_.given.push_back(graph_.Element(nodes->front(), first));
        highs.push_back(graph_.Element(nodes->front(), first + 1));
        const NodeId crossed = graph_.Make(Op::kLess, {highs.back(), predictor_.given.back()});
        if (MayBeTrue(crossed)) return Fail(formula->place, "the lower bound is above the upper");
      }
    }
    for (const auto* list : {&highs, &guesses_})
      predictor_.given.insert(predictor_.given.end(), list->begin(), list->end());
    return true;
  }

  // Whether it is a constant, and true in every run.
  bool MayBeTrue(NodeId condition) {
    return !graph_[condition].varies &&
           values_.HasElement(condition, [](double each) { return each != 0; }, place_, site_);
  }

  bool ReadPeriod(PredictedModel& model) {
    const std::optional<Value> period =
        values_.Build(*network_.instances[instance_.clock].plan->period,
                      {.scope = instance_.clock, .part = "clock", .use = Values::Use::kAsConstant});
    if (!period) return false;
    const Expr own{&graph_, ElementOf(period->node, 0)};
    predictor_.given.insert(predictor_.given.end(), {graph_.Time(), own});
    const std::optional<Value> of_model = model.ValueOf(prediction_.model.plan->period);
    if (!of_model) return true;
    predictor_.sizes.is_discrete = 1;
    const auto other = Copy(model, {of_model->node}, When::kAtTick);
    const NodeId differs =
        other ? Call(Op::kLess, 1e-9 * own, Abs(own - Expr{&graph_, ElementOf(other->front(), 0)}))
              : kNoNode;
    if (!other || graph_[differs].varies)
      return Fail(place_, "the period of the controller's model must be constant during the run");
    // A sweep or a live run must flatten again if it changes either.
    const auto truth = values_.Evaluate(differs, place_, site_);
    return truth && (truth->front() == 0 ||
                     Fail(place_, "the controller and its model must have the same period"));
  }

  bool WriteFunctions(PredictedModel& model) {
    engine::System& inner = model.system();
    for (const Formula* formula : {prediction_.cost, prediction_.final_cost}) {
      const Value cost = model.ValueOf(formula).value_or(Value{inner.graph.Constant(0)});
      if (cost.length != expr::kScalar) {
        return Fail(formula->place, Cat("a cost is a single number, but this is ",
                                        cost.shape().Text(), "; add it up with sum()"));
      }
      inner.columns.push_back({"", cost.node});
    }
    for (const Formula* formula : prediction_.keep) {
      const std::optional<Value> excess = model.ValueOf(formula);
      if (!excess) return false;
      inner.columns.push_back({"", excess->node});
      if ((predictor_.sizes.keeps += expr::ElementCount(excess->length)) > kMostConditions)
        return Fail(formula->place, Cat("`keep` takes at most ", kMostConditions, " conditions"));
    }
    std::vector<int> inputs;
    for (std::size_t i = 0; i < bindings_.size(); ++i) {
      if (model.ParameterOf(i).parameter >= 0) inputs.push_back(model.ParameterOf(i).parameter);
    }
    inner = engine::Reformulated(std::move(inner), inputs);
    std::vector<NodeId> roots = OfEachVariable(inner, &engine::Variable::rate);
    for (int i = 0; predictor_.sizes.is_discrete != 0 && i < std::ssize(roots); ++i)
      roots[i] = inner.graph.Make(Op::kSubtract,
                                  {roots[i], inner.graph.State(i, inner.variables[i].size)});
    for (const engine::Named& each : inner.columns) roots.push_back(each.node);
    const auto nodes = Copy(model, roots, When::kAhead);
    if (!nodes) return Fail(place_, "a prediction cannot use " + obstacle_);
    const auto costs = nodes->begin() + std::ssize(inner.variables);
    predictor_.path = instance_.path.empty() ? "the controller" : instance_.path;
    return mpc::WriteFunctions(
        {{nodes->begin(), costs}, costs[0], costs[1], {costs + 2, nodes->end()}}, graph_,
        predictor_, [&](std::int64_t count) { return values_.Spend(count, place_, site_); });
  }

  NodeId Arguments(int& next, int size) {
    return Collect(size, [&] { return mpc::ArgumentLeaf(graph_, next++); });
  }

  // The outer nodes for the model's leaves. A parameter of the file that follows the time is
  // foreseen, but an input keeps its value at the tick.
  expr::NodeMap LeavesOf(PredictedModel& model, When when) {
    engine::System& inner = model.system();
    const bool is_ahead = when == When::kAhead;
    const NodeId time =
        is_ahead ? mpc::ArgumentLeaf(graph_, predictor_.sizes.states + predictor_.sizes.moves)
                 : graph_.Time();
    expr::NodeMap leaves = {{inner.graph.Time(), time}};
    expr::NodeMap foreseen = {{graph_.Time(), time}};
    int next = 0;
    for (int i = 0; const engine::Variable& each : inner.variables) {
      const NodeId leaf = inner.graph.State(i++, each.size);
      const Value* const now = each.path.empty() ? nullptr : PortNamed(model.NameOf(each));
      if (is_ahead) {
        leaves[leaf] = Arguments(next, each.size);
      } else if (now != nullptr && now->length == each.size) {
        leaves[leaf] = now->node;
      }
    }
    for (std::size_t i = 0; const Binding& each : bindings_) {
      const int parameter = model.ParameterOf(i++).parameter;
      if (parameter < 0) continue;
      const bool is_move = each.kind == Binding::Kind::kMove;
      moved_.resize(std::max<std::size_t>(moved_.size(), parameter + 1));
      moved_[parameter] = is_move;
      if (is_move && !is_ahead) continue;
      leaves[inner.graph.Parameter(parameter, each.value.length)] =
          is_move ? Arguments(next, each.value.length)
          : each.kind == Binding::Kind::kShared
              ? expr::Substitute(graph_, each.value.node, foreseen)
              : each.value.node;
    }
    return leaves;
  }

  // Copies formulas of the model into the outer graph, or names the obstacle.
  std::optional<std::vector<NodeId>> Copy(PredictedModel& model, const std::vector<NodeId>& roots,
                                          When when) {
    moved_.clear();
    obstacle_.clear();
    expr::NodeMap map = LeavesOf(model, when);
    const engine::System& inner = model.system();
    absl::flat_hash_map<std::int64_t, int> tables;
    std::vector<NodeId> nodes =
        Rewrite(inner.graph, graph_, roots, map, [&](NodeId id, std::span<const NodeId> operands) {
          const expr::Node node = inner.graph[id];
          if (node.op == Op::kTable) {
            if (!tables.contains(node.payload))
              tables[node.payload] = graph_.AddTable(inner.graph.tables()[node.payload]);
            return graph_.Lookup(tables.at(node.payload), operands[0]);
          }
          const bool is_parameter = node.op == Op::kParameter;
          if (is_parameter && (node.payload >= std::ssize(moved_) || !moved_[node.payload])) {
            auto value = inner.parameters[node.payload].values.begin();
            return Collect(node.size, [&] { return graph_.Constant(*value++); });
          }
          if (!is_parameter && !(node.varies && expr::IsLeaf(node.op))) return kNoNode;
          obstacle_ =
              is_parameter              ? "a move; write that under `keep`"
              : node.op == Op::kDelayed ? "delay() or start()"
              : node.op == Op::kUnknown
                  ? Cat(inner.unknowns[node.payload].path,
                        ", which only a solver of equations can find; write it as a formula")
                  : "a variable of another shape";
          return graph_.Broadcast(graph_.Constant(0), node.size);
        });
    return obstacle_.empty() ? std::optional(std::move(nodes)) : std::nullopt;
  }

  const Network& network_;
  const Instance& instance_;
  const Plan& plan_;
  const PredictionPlan& prediction_;
  Values& values_;
  engine::System& system_;
  expr::Graph& graph_;
  Diagnostics& diagnostics_;
  Values::Site site_;
  Place place_;
  engine::Predictor predictor_;
  std::vector<Binding> bindings_;
  std::vector<Value> moves_;
  std::function<void()> report_;
  std::vector<NodeId> guesses_;
  std::vector<bool> moved_;  // For each of the model's parameters, as far as any is bound.
  std::string obstacle_;
};

}  // namespace

Prediction BuildPredictor(const Network& network, int instance, Values& values,
                          engine::System& system, Diagnostics& diagnostics) {
  if (diagnostics.failed()) return {};
  return PredictorBuilder(network, instance, values, system, diagnostics).Run();
}

}  // namespace malkus::language
