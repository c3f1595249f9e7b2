#include "server/engine/solve/run/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/engine/expr/reformulate/paper_evaluator.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/expr/syntax/print.h"
#include "server/engine/solve/state/rounding.h"
#include "server/engine/system/tangents.h"

namespace malkus::solve {
namespace {

using expr::kNoNode;
using expr::NodeId;
using expr::Op;

struct Place {  // An element of a node of the system's graph.
  NodeId node = kNoNode;
  std::int64_t element = 0;
};

struct Verdict {
  std::string path;
  std::string cause;
};

// Six digits, unless they would round it onto the edge of a domain.
std::string ShortNumber(double x) {
  return std::abs(std::abs(x) - 1) < 1e-6 ? expr::NumberText(x) : absl::StrFormat("%.6g", x);
}

class Diagnosis {
 public:
  Diagnosis(const Problem& problem, Point& point, Share share)
      : problem_(problem),
        system_(problem.system()),
        graph_(system_.graph),
        point_(point),
        share_(share),
        t_(problem.grid().t_start + point.elapsed()) {
    for (const engine::Named& each : system_.definitions) names_.try_emplace(each.node, each.name);
  }

  Verdict OfSwitch(const Fault& fault, const codegen::Switch& each) const {
    const Place place{problem_.structure().system_nodes[each.origin], fault.element};
    const auto [path, where] = Owner(place);
    const std::string text = Text(place.node);
    if (fault.kind == Fault::Kind::kOutsideRoot) {
      return {path, absl::StrFormat("%s, in %s, is undefined: %s has become negative", text, where,
                                    Name(graph_.operand(place.node, 0), place.element))};
    }
    if (each.role == codegen::Switch::Role::kEvent) {
      return {path, absl::StrFormat("events pile up: %s (%s) fires ever more often, as a bouncing "
                                    "ball's does when it comes to rest. Add an event that stops "
                                    "the run or the motion before that",
                                    where, text)};
    }
    return {path, absl::StrFormat("%s, in %s, switches back and forth without end, and no mix of "
                                  "its two sides holds the state on it",
                                  text, where)};
  }

  Verdict OfBarrier(const Fault& fault, const codegen::Switch& each) const {
    const engine::Event& event = system_.events[fault.other];
    const std::string path = ElementPath(event.path, graph_.size(event.when), fault.element);
    const char* const rest =
        fault.kind == Fault::Kind::kClamp
            ? "puts the state back on its border, and the rates carry it straight over again. "
              "Write the limit into the rate instead, as in x: if(x > 0, rate, max(rate, 0))"
            : "no longer gets the state off its border, as when a bouncing ball comes to rest. Add "
              "an event that stops the run before that, or hold the body still: multiply its "
              "rates by a variable that an event sets to 0";
    return {path, absl::StrFormat("events pile up: %s (%s) %s", path,
                                  Text(problem_.structure().system_nodes[each.origin]), rest)};
  }

  Verdict OfEvent(const Fault& fault) {
    const engine::Event& event = system_.events[fault.index];
    if (fault.kind == Fault::Kind::kCascade) {
      return {event.path, "events pile up: " + event.path + " keeps firing with no time passing"};
    }
    if (fault.kind == Fault::Kind::kBadDelay)
      return {event.path, "the delay of " + event.path + " is negative, or is no number"};
    if (fault.kind == Fault::Kind::kBadPriority)
      return {event.path, "the priority of " + event.path + " is no number"};
    const engine::Variable& variable = system_.variables[fault.variable];
    const std::string path = ElementPath(variable.path, variable.size, fault.element);
    if (fault.kind == Fault::Kind::kConflict) {
      const std::string both = fault.other == fault.index
                                   ? "two copies of " + event.path
                                   : system_.events[fault.other].path + " and " + event.path;
      return {path, both + " fire at the same instant and set " + path + " to different values"};
    }
    const NodeId value =
        std::ranges::find(event.set, fault.variable, &engine::Assignment::variable)->value;
    const std::optional<Verdict> undefined = FindUndefined({&value, 1}, fault.element);
    return {path, absl::StrCat(event.path, " sets ", path, " to what is not a finite number",
                               undefined ? ": " + undefined->cause : "")};
  }

  Verdict OfColumn(const Fault& fault) {
    const engine::Named& column = system_.columns[fault.index];
    const std::string path = engine::Heading(system_, fault.index, fault.element);
    return FindUndefined({&column.node, 1})
        .value_or(Verdict{path, path + " is not a finite number"});
  }

  Verdict OfSample(const Fault& fault) {
    const engine::Held& held = system_.held[fault.index];
    const std::string path = ElementPath(held.path, held.size, fault.element);
    std::vector<NodeId> roots;
    for (const engine::Held& each : system_.held) roots.push_back(each.next);
    return FindUndefined(roots).value_or(Verdict{path, path + " is not a finite number"});
  }

  Verdict OfPlan(const Fault& fault) {
    const engine::Predictor& predictor = system_.predictors[fault.index];
    const auto state_and_bounds =
        std::span(predictor.given).first(predictor.sizes.states + 2 * predictor.sizes.moves);
    return FindUndefined(state_and_bounds)
        .value_or(Verdict{predictor.path,
                          "a lower bound of " + predictor.path + " is above the upper one"});
  }

  Verdict OfUnknown(const Fault& fault) {
    const Verdict fastest = Fastest(problem_.RatesAsWritten(point_));
    if (blows_up_) return fastest;
    if (std::optional<Verdict> undefined = FindUndefined(system_.residuals)) return *undefined;
    const engine::Unknown& unknown = system_.unknowns[fault.index];
    const std::string path = ElementPath(unknown.path, unknown.size, fault.element);
    const std::string value =
        ShortNumber(point_.At(point_.layout().unknown_values[fault.index])[fault.element]);
    if (fault.kind == Fault::Kind::kSingular)
      return {path, absl::StrCat(path, " is not determined by ", unknown.equations,
                                 ": the system is singular")};
    if (point_.elapsed() == 0) {
      return {path, absl::StrCat("no solution for ", path, " was found, from the first guess ",
                                 value, ", of ", unknown.equations)};
    }
    return {path, absl::StrCat("the solution of ", unknown.equations, " ends here, as at a fold: ",
                               path, " is ", value, ", and no solution near that goes on")};
  }

  Verdict OfDelay(const Fault& fault) {
    const engine::Delay& delay = system_.delays[fault.index];
    const std::string lag =
        ShortNumber(point_.data()[point_.layout().delays[fault.index].lag + fault.element]);
    if (fault.kind == Fault::Kind::kNegativeLag) {
      return {delay.path, absl::StrCat("the delay ", Text(delay.lag), ", in ", delay.path,
                                       ", has become negative")};
    }
    if (fault.kind == Fault::Kind::kForgotten) {
      return {delay.path,
              absl::StrCat("the delay in ", delay.path, " has grown to ", lag,
                           ", beyond the history that was kept; write it as min(tau, LONGEST) from "
                           "the start, which keeps that much")};
    }
    return FindUndefined({&delay.signal, 1})
        .value_or(
            Verdict{delay.path,
                    absl::StrCat(Text(delay.signal), ", in ", delay.path,
                                 ", depends on its own value at the start, and no "
                                 "value fits",
                                 delay.lag == kNoNode ? "" : "; give the delay a third argument")});
  }

  // The solver stops just short of where a rate is undefined, so this looks a little ahead too.
  Verdict OfStall() {
    constexpr int kLooksAhead =
        17;  // Each four times as far, up to a millionth of the time so far.
    const std::vector<double> rates = problem_.RatesAsWritten(point_);
    const Verdict fastest = Fastest(rates);
    if (blows_up_) return fastest;
    std::vector<NodeId> roots = OfEachVariable(system_, &engine::Variable::rate);
    for (const engine::Event& each : system_.events) roots.push_back(each.when);
    for (const engine::Delay& each : system_.delays)
      roots.insert(roots.end(), {each.signal, each.lag});
    std::ranges::copy(system_.residuals, std::back_inserter(roots));
    std::erase(roots, kNoNode);
    const double scale = std::max(point_.elapsed(), kEpsilon * problem_.grid().span);
    for (int round = 0; round < kLooksAhead; ++round) {
      if (std::optional<Verdict> undefined = FindUndefined(roots)) return *undefined;
      const double ahead = std::ldexp(kEpsilon, 2 * round) * scale;
      t_ += ahead;
      for (std::size_t i = 0; i < rates.size(); ++i) point_.state()[i] += ahead * rates[i];
    }
    return fastest;
  }

 private:
  std::string ElementPath(const std::string& path, int size, std::int64_t element) const {
    return engine::ElementPath(path, size, share_.InWhole(size, element));
  }

  // The variable that changes by the most tolerances in unit time.
  Verdict Fastest(const std::vector<double>& rates) {
    expr::Evaluator starts(graph_, OfEachVariable(system_, &engine::Variable::initial));
    starts.Evaluate(problem_.Constants());
    Verdict verdict{"", "the step can no longer advance"};
    double most = 0;
    for (std::size_t i = 0; i < system_.variables.size(); ++i) {
      const engine::Variable& variable = system_.variables[i];
      for (std::size_t j = 0; j < point_.variable(i).size(); ++j) {
        const double value = point_.variable(i)[j];
        const double rate = rates[point_.layout().variables[i].offset + j];
        // Whether its rate is finite or not, a state near the largest double has blown up.
        const bool overflows = std::abs(value) > 1e290;
        const std::int64_t offset =
            point_.layout().variables[i].offset + static_cast<std::int64_t>(j);
        const double speed =
            overflows ? kInfinity : std::abs(rate) / problem_.Tolerance(point_, offset);
        if (!(speed > most)) continue;
        most = speed;
        const double start = std::abs(starts[variable.initial][j]);
        blows_up_ = overflows || (value * rate > 0 && std::abs(value) > 1e6 * std::max(start, 1.0));
        verdict.path = ElementPath(variable.path, variable.size, static_cast<std::int64_t>(j));
        verdict.cause =
            absl::StrFormat("%s (it is %.6g and its rate is %.3g)",
                            blows_up_ ? verdict.path + " grows without bound"
                                      : "the step can no longer advance: " + verdict.path +
                                            " changes too abruptly, as it does at a singularity",
                            value, rate);
      }
    }
    return verdict;
  }

  // Follows the first root that is not finite down to the operation that made it so. Elements
  // before `first` are passed over.
  std::optional<Verdict> FindUndefined(std::span<const NodeId> roots,
                                       std::int64_t first = 0) const {
    expr::PaperEvaluator values(graph_, roots, problem_.Constants());
    values.Evaluate(problem_.SystemLeaves(t_, point_));
    std::optional<Place> place;
    for (const NodeId root : roots) place = place ? place : FirstBadElement(values, root, first);
    if (!place) return std::nullopt;
    while (const std::optional<Place> deeper = BadOperand(values, *place)) place = deeper;
    if (graph_[place->node].op == Op::kState) {
      const std::string path = Name(place->node, place->element);
      return Verdict{path, path + " grows without bound"};
    }
    const auto [path, where] = Owner(*place);
    if (graph_[place->node].op == Op::kConstant) {
      if (std::signbit(*graph_.AsConstant(place->node)))
        return Verdict{path, "a condition that " + where + " requires is false"};
      return Verdict{path, "no condition of the Piecewise in " + where + " holds"};
    }
    std::string operands;
    for (const NodeId operand : graph_.operands(place->node)) {
      if (graph_.AsConstant(operand) || !expr::IsElementWise(graph_[place->node].op)) continue;
      absl::StrAppendFormat(&operands, "%s%s is %s", operands.empty() ? ": " : " and ",
                            Name(operand, place->element),
                            ShortNumber(At(values, {operand, place->element})));
    }
    const bool overflows = std::isinf(At(values, *place)) &&
                           graph_[place->node].op != Op::kDivide &&
                           graph_[place->node].op != Op::kLog;
    return Verdict{path, absl::StrFormat("%s, in %s, is %s%s", Text(place->node), where,
                                         overflows ? "infinite" : "undefined", operands)};
  }

  static double At(const expr::PaperEvaluator& values, Place place) {
    return values[place.node].size() == 1 ? values[place.node][0]
                                          : values[place.node][place.element];
  }

  static std::optional<Place> FirstBadElement(const expr::PaperEvaluator& values, NodeId node,
                                              std::int64_t first = 0) {
    const std::span<const double> elements = values[node];
    const auto bad = std::find_if(elements.begin() + first, elements.end(),
                                  [](double x) { return !std::isfinite(x); });
    if (bad == elements.end()) return std::nullopt;
    return Place{node, bad - elements.begin()};
  }

  std::optional<Place> BadOperand(const expr::PaperEvaluator& values, Place place) const {
    const Op op = graph_[place.node].op;
    const std::span<const NodeId> operands = graph_.operands(place.node);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (!expr::IsElementWise(op)) {
        if (const std::optional<Place> bad = FirstBadElement(values, operands[i])) return bad;
        continue;
      }
      if (op == Op::kSelect && i == 1 && At(values, {operands[0], place.element}) == 0) continue;
      if (!std::isfinite(At(values, {operands[i], place.element}))) {
        return Place{operands[i], place.element};
      }
    }
    return std::nullopt;
  }

  // The innermost output, rate or event whose expression holds the node: its path, and a phrase.
  Verdict Owner(Place place) const {
    std::vector<NodeId> roots;
    std::vector<Verdict> owners;
    const auto add = [&](NodeId node, const std::string& name, const char* prefix) {
      if (node == kNoNode) return;
      const int size = graph_.size(node) == graph_.size(place.node) ? graph_.size(node) : 0;
      const std::string path = ElementPath(name, size, place.element);
      roots.push_back(node);
      owners.push_back({path, prefix + path});
    };
    // An event's switch may also be part of an output that the event does not use.
    for (const engine::Event& each : system_.events) {
      add(each.when, each.path, "");
      for (const engine::Assignment& set : each.set) add(set.value, each.path, "");
    }
    for (const engine::Named& each : system_.definitions) add(each.node, each.name, "");
    for (const engine::Variable& each : system_.variables)
      add(each.rate, each.path, "the rate of ");
    for (const engine::Held& each : system_.held) add(each.next, each.path, "");
    for (const engine::Delay& each : system_.delays) add(each.signal, each.path, "the delay in ");
    for (const engine::Named& each : system_.columns) add(each.node, each.name, "");
    const expr::NodeSet users =
        expr::Dependents(graph_, roots, [&](NodeId id) { return id == place.node; });
    std::optional<std::size_t> best;
    for (std::size_t i = 0; i < roots.size(); ++i) {
      if (users.contains(roots[i]) && (!best || roots[i] < roots[*best])) best = i;
    }
    return best ? owners[*best] : Verdict{"", "the model"};
  }

  std::string NameOf(NodeId id) const {
    const expr::Node node = graph_[id];
    if (expr::IsLeaf(node.op)) return NameOfLeaf(system_, node);
    const auto name = names_.find(id);
    return name == names_.end() ? "" : name->second;
  }

  std::string Text(NodeId id) const {
    return expr::Describe(graph_, id, [this](NodeId each) { return NameOf(each); });
  }

  std::string Name(NodeId id, std::int64_t element) const {
    const std::string name = NameOf(id);
    return name.empty() ? Text(id) : ElementPath(name, graph_.size(id), element);
  }

  const Problem& problem_;
  const engine::System& system_;
  const expr::Graph& graph_;
  Point& point_;
  Share share_;
  double t_;
  bool blows_up_ = false;
  absl::flat_hash_map<NodeId, std::string> names_;
};

}  // namespace

Failure Explain(const Fault& fault, const Problem& problem, const codegen::SmoothSystem& smooth,
                Point& point, Share share) {
  Diagnosis diagnosis(problem, point, share);
  const Verdict verdict = [&] {
    switch (fault.kind) {
      case Fault::Kind::kOutsideRoot:
      case Fault::Kind::kChatter:
        return diagnosis.OfSwitch(fault, smooth.switches[fault.index]);
      case Fault::Kind::kBarrier:
      case Fault::Kind::kClamp:
        return diagnosis.OfBarrier(fault, smooth.switches[fault.index]);
      case Fault::Kind::kCascade:
      case Fault::Kind::kConflict:
      case Fault::Kind::kBadSet:
      case Fault::Kind::kBadDelay:
      case Fault::Kind::kBadPriority:
        return diagnosis.OfEvent(fault);
      case Fault::Kind::kBadColumn:
        return diagnosis.OfColumn(fault);
      case Fault::Kind::kBadSample:
        return diagnosis.OfSample(fault);
      case Fault::Kind::kBadPlan:
        return diagnosis.OfPlan(fault);
      case Fault::Kind::kNoSolution:
      case Fault::Kind::kSingular:
        return diagnosis.OfUnknown(fault);
      case Fault::Kind::kNegativeLag:
      case Fault::Kind::kForgotten:
      case Fault::Kind::kNoEarlyValue:
        return diagnosis.OfDelay(fault);
      default:
        return diagnosis.OfStall();
    }
  }();
  return {problem.grid().t_start + point.elapsed(), verdict.path, verdict.cause};
}

}  // namespace malkus::solve
