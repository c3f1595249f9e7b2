#include "server/language/plan/prediction_planner.h"

#include <algorithm>

#include "server/base/poll.h"
#include "server/language/plan/formulas.h"
#include "server/language/plan/module_planner.h"

namespace malkus::language {
namespace {

class PredictionPlanner {
 public:
  PredictionPlanner(Plan& plan, Plans& plans, Diagnostics& diagnostics)
      : plan_(plan),
        prediction_(*plan.prediction),
        mpc_(plan.component->mpc()),
        diagnostics_(diagnostics),
        formulas_(plans, *plan.module, diagnostics) {}

  void Run() {
    const auto require = [&](bool is_given, std::string_view what) {
      if (!is_given && !plan_.incomplete)
        Error({&mpc_}, Cat("a predictive controller needs ", what));
    };
    require(!mpc_.model().empty(), "a `model`, which is an import or a submodel");
    require(!mpc_.horizon().empty(), "a `horizon`, in ticks");
    require(!mpc_.move().empty(), "an input to `move`, as in move: {u: [0, 2]}");
    require(!mpc_.cost().empty() || !mpc_.final_cost().empty(), "a `cost` or a `final_cost`");
    model_ = prediction_.model.plan;
    if (model_ == nullptr || model_->incomplete || mpc_.move().empty()) {
      plan_.incomplete = true;
      return;
    }
    for (const v1::Definition& move : mpc_.move()) AddMove(move);
    TakeVariables(*model_, "", nullptr);
    for (const Port& port : model_->ports.list) {
      if (port.kind == Port::Kind::kInput && !IsMove(port.name)) TakeInput(port);
    }
    for (const PredictionPlan::Move& move : prediction_.moves) TakeFreeNames(move.bounds);
    if (!mpc_.cost().empty())
      TakeFreeNames(prediction_.cost = &formulas_.Make(mpc_.cost(), owner_));
    if (!mpc_.final_cost().empty())
      TakeFreeNames(prediction_.final_cost = &formulas_.Make(mpc_.final_cost(), owner_));
    for (const std::string& text : mpc_.keep()) AddConditions(text, 0, text.size());
    std::ranges::sort(prediction_.reads);
    prediction_.reads.erase(std::ranges::unique(prediction_.reads).begin(),
                            prediction_.reads.end());
  }

 private:
  void Error(const Place& place, const std::string& message) {
    diagnostics_.Error(place, owner_.path(), message);
  }
  bool IsMove(std::string_view name) const {
    const int port = plan_.ports.Find(name);
    return port >= 0 && plan_.ports.list[port].is_move;
  }

  void AddMove(const v1::Definition& move) {
    const std::string& name = move.name();
    const int input = model_->ports.Find(name);
    if (input < 0 || model_->ports.list[input].kind != Port::Kind::kInput) {
      Nearest nearest(name);
      for (const Port& port : model_->ports.list) {
        if (port.kind == Port::Kind::kInput) nearest.Consider(port.name);
      }
      plan_.incomplete = true;
      return Error({&name},
                   input < 0 ? Cat(Quoted(mpc_.model()), " has no input ", Quoted(name), " to move",
                                   nearest.Hint())
                             : Cat(Quoted(name), " is ", Article(model_->ports.list[input].kind),
                                   " of ", Quoted(mpc_.model()), ", but only an input can move"));
    }
    const auto [entry, is_new] = plan_.ports.numbers.emplace(name, plan_.ports.list.size());
    if (!is_new) {
      return Error({&name},
                   Cat(Quoted(name), " is already ", Article(plan_.ports.list[entry->second].kind),
                       " of the controller, so it cannot be a move too"));
    }
    plan_.ports.list.push_back(
        {.kind = Port::Kind::kOutput, .name = name, .place = {&name}, .is_move = true});
    const bool is_bounded = move.value_case() != v1::Definition::VALUE_NOT_SET;
    prediction_.moves.push_back(
        {entry->second, is_bounded ? &formulas_.Make(move, owner_) : nullptr});
  }

  // The controller's own port of that name serves if it has one.
  void Take(const Port& input) {
    base::Poll();
    const auto [entry, is_new] = plan_.ports.numbers.emplace(input.name, plan_.ports.list.size());
    if (is_new) plan_.ports.list.push_back(input);
    plan_.ports.list[entry->second].read = true;
    prediction_.reads.push_back(entry->second);
  }

  void TakeInput(const Port& of_model) {
    const bool is_number = of_model.formula != nullptr && !of_model.formula->numbers.empty();
    Take({.name = of_model.name,
          .place = {&mpc_.model()},
          .formula = is_number ? of_model.formula : nullptr,
          .origin = is_number ? Origin::kDefinition : Origin::kNone,
          .is_optional = of_model.formula != nullptr && !is_number});
  }

  // Why the part cannot be predicted, if so. Only a model's root may have a clock.
  std::string_view Obstacle(const Plan& part) const {
    const auto has_variable = [&](bool is_updated) {
      return std::ranges::any_of(part.ports.list, [&](const Port& port) {
        return port.kind == Port::Kind::kVariable && port.is_updated == is_updated;
      });
    };
    if (!part.events.empty()) return "has events";
    if (part.prediction != nullptr) return "is a predictive controller itself";
    if (&part != model_ && (part.period != nullptr || has_variable(true)))
      return "is sampled apart from the rest";
    if (model_->period != nullptr && has_variable(false)) return "has odes beside a clock";
    return model_->period == nullptr && has_variable(true) ? "has updates but no clock" : "";
  }

  // Each variable goes by the path at which it is joined no further.
  void TakeVariables(const Plan& part, const std::string& path, const ChildPlan* as_child) {
    base::Poll();
    if (const std::string_view why = Obstacle(part); !why.empty()) {
      Error({&mpc_.model()}, Cat(Quoted(JoinPath(mpc_.model(), path)), " ", why,
                                 ", so it cannot predict; give the controller a model with only "
                                 "odes, or with only updates"));
      prediction_.model.plan = nullptr;
    }
    std::vector<bool> is_joined(part.ports.list.size());
    for (std::size_t i = 0; as_child != nullptr && i < as_child->joins.size(); ++i)
      is_joined[as_child->joins[i].port] = true;
    for (std::size_t i = 0; const Port& port : part.ports.list) {
      if (is_joined[i++] || port.kind != Port::Kind::kVariable) continue;
      Take({.name = prediction_.paths.emplace_back(JoinPath(path, port.name)),
            .place = {&mpc_.model()}});
    }
    for (const ChildPlan& child : part.children) {
      if (child.plan != nullptr) TakeVariables(*child.plan, JoinPath(path, child.name), &child);
    }
  }

  void TakeFreeNames(const Formula* formula) {
    if (formula == nullptr) return;
    plan_.incomplete |= !formula->valid;
    plan_.totals.nodes = std::min(kHuge, plan_.totals.nodes + formula->nodes);
    for (const auto& [name, offset] : formula->syntax.functions) {
      if (name.starts_with("random_") && formula->valid && !plan_.module->callees.contains(name))
        Error(formula->At(offset),
              "a prediction draws nothing at random; feed the draw in under `with`");
    }
    for (const auto& [name, offset] : formula->syntax.names) {
      if (name.find('.') != std::string::npos || model_->ports.Find(name) >= 0) continue;
      if (plan_.ports.Find(name) >= 0 ||
          FindShared(*plan_.module, name).kind == Reference::Kind::kInvalid)
        Take({.name = name, .place = formula->At(offset), .declared = false});
    }
  }

  // Of that part of the text. a < b becomes a - b, and an `and` outside brackets joins two.
  void AddConditions(const std::string& text, std::size_t begin, std::size_t end) {
    using Kind = expr::Term::Kind;
    constexpr std::string_view kAnd = "and";
    constexpr int kMostJoined = 16;
    Formula& formula = formulas_.Make(text, owner_, begin, end);
    TakeFreeNames(&formula);
    if (!formula.valid) return;
    expr::Term& last = formula.syntax.terms.back();
    const std::string_view before = std::string_view(text).substr(0, last.offset);
    // The bound keeps a hostile item from being parsed over and over.
    if (last.kind == Kind::kAnd && text.compare(last.offset, kAnd.size(), kAnd) == 0 &&
        std::ranges::count(before, '(') == std::ranges::count(before, ')') &&
        std::ranges::count(formula.syntax.terms, Kind::kAnd, &expr::Term::kind) < kMostJoined) {
      AddConditions(text, begin, before.size());
      return AddConditions(text, before.size() + kAnd.size(), end);
    }
    const bool is_greater = last.kind == Kind::kGreater || last.kind == Kind::kGreaterEqual;
    if (!is_greater && last.kind != Kind::kLess && last.kind != Kind::kLessEqual) {
      return Error(formula.place,
                   "each item of `keep` is one inequality, as in keep: [x > 0, x < 1]");
    }
    last.kind = Kind::kSubtract;
    if (is_greater) formula.syntax.terms.push_back({Kind::kNegate, 1, 0, last.offset});
    formula.numbers.clear();
    prediction_.keep.push_back(&formula);
  }

  Plan& plan_;
  PredictionPlan& prediction_;
  const v1::PredictiveControl& mpc_;
  Diagnostics& diagnostics_;
  FormulaMaker formulas_;
  const Owner owner_{plan_.path, "mpc"};
  const Plan* model_ = nullptr;
};

}  // namespace

void PlanPrediction(Plan& plan, Plans& plans, Diagnostics& diagnostics) {
  PredictionPlanner(plan, plans, diagnostics).Run();
}

}  // namespace malkus::language
