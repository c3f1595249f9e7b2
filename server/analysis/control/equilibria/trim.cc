#include "server/analysis/control/equilibria/trim.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/analysis/control/equilibria/equilibrium.h"
#include "server/base/messages.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/expr/text.h"
#include "server/language/flatten/sampling.h"

namespace malkus::control {
namespace {

using expr::Expr;
using expr::NodeId;
using expr::Op;

// A guess that is out by more than this share was not one for the equilibrium that has been found.
// Where either is 0 the two give no scale, and it is a distance.
constexpr double kFar = 1.0 / 3;
// One that is out by this share gets a note, whatever the units, unless rounding is all of it.
constexpr double kNoticeable = 0.01;
constexpr double kRoundingOfZero = 1e-12;

// Whether a variable of the statics is a sampled one that only adds up, and that no other reads.
bool IsUnreadSum(const Subject& subject, int variable, Index state) {
  const engine::System& system = subject.statics.system;
  const engine::Variable& own = system.variables[variable];
  if (own.size != expr::kScalar || !own.path.starts_with(language::PathOfUpdate(""))) return false;
  std::vector<NodeId> others = FormulasOf(system);
  others.erase(others.begin() + variable);
  const auto is_own = [&](NodeId id) {
    return system.graph[id].op == Op::kState && system.graph[id].payload == variable;
  };
  if (std::ranges::any_of(expr::NodesNeededBy(system.graph, others), is_own)) return false;
  Vector point = subject.plant->start();
  const Plant::Rates here = subject.plant->Plant::RatesAt(point);
  point[state] = 1e3 * (1 + std::abs(point[state]));
  const Plant::Rates there = subject.plant->Plant::RatesAt(point);
  return std::abs(there.values[state] - here.values[state]) <= 4 * there.rounding[state];
}

// For each state: whether no rate reads it, and no periodic event reads or sets it.
std::vector<bool> UnreadStates(const Subject& subject) {
  const engine::System& system = subject.statics.system;
  const expr::Graph& graph = system.graph;
  std::vector<std::vector<bool>> unread;
  for (const engine::Variable& each : system.variables)
    unread.emplace_back(expr::ElementCount(each.size), true);
  const auto read_all = [&](std::int64_t v) { unread[v].assign(unread[v].size(), false); };
  const std::vector<NodeId> roots = FormulasOf(system);
  for (const NodeId id : roots) {
    if (graph[id].op == Op::kState) read_all(graph[id].payload);
  }
  for (const NodeId id : expr::NodesNeededBy(graph, roots)) {
    for (const NodeId operand : graph.operands(id)) {
      if (graph[operand].op != Op::kState) continue;
      if (graph[id].op == Op::kElement) {
        unread[graph[operand].payload][graph[id].payload] = false;
      } else {
        read_all(graph[operand].payload);
      }
    }
  }
  for (const engine::Event& event : system.events) {
    for (const engine::Assignment& each : event.set) {
      if (event.every != expr::kNoNode) read_all(each.variable);
    }
  }
  std::vector<bool> all;
  for (int v = 0; v < std::ssize(unread); ++v) {
    if (v >= std::ssize(subject.system.variables))
      unread[v].assign(unread[v].size(), IsUnreadSum(subject, v, std::ssize(all)));
    all.insert(all.end(), unread[v].begin(), unread[v].end());
  }
  return all;
}

void StopStates(engine::System& system, const std::vector<bool>& stopped) {
  expr::Graph& graph = system.graph;
  for (std::size_t first = 0; engine::Variable & each : system.variables) {
    if (first == stopped.size()) break;
    std::vector<NodeId> elements;
    const int count = expr::ElementCount(each.size);
    const auto own = stopped.begin() + static_cast<std::ptrdiff_t>(first);
    first += count;
    if (std::count(own, own + count, true) == 0) continue;
    for (int i = 0; i < count; ++i)
      elements.push_back(own[i] ? graph.Constant(0) : graph.Element(each.rate, i));
    each.rate = each.size == expr::kScalar ? elements[0] : graph.Make(Op::kArray, elements);
  }
}

// Makes each free input a further state, and each hold the rate of one.
void AddTrim(const Question& question, Subject& subject) {
  engine::System& system = subject.statics.system;
  expr::Graph& graph = system.graph;
  const NodeId zero = graph.Constant(0);
  expr::NodeMap map;
  for (std::size_t i = 0; i < std::max(question.free.size(), question.holds.size()); ++i) {
    const int number = static_cast<int>(system.variables.size());
    const Expr state{&graph, graph.State(number)};
    engine::Variable variable = {.rate = zero, .initial = zero};
    if (i < question.free.size()) {
      const PlantInput& input = question.free[i];
      variable.path = input.path;
      variable.initial = graph.Constant(system.parameters[input.parameter].values[input.element]);
      const NodeId leaf = graph.Parameter(input.parameter, input.size);
      NodeId& value = map.try_emplace(leaf, leaf).first->second;
      value = Select(AtElement(state.Literal(1), input), state, {&graph, value});
    }
    if (i < question.holds.size()) {
      variable.path = "the hold on " + question.holds[i].name;
      variable.rate = question.holds[i].node;
    }
    system.variables.push_back(std::move(variable));
    subject.named.push_back(false);
  }
  std::vector<NodeId*> places;
  for (engine::Variable& each : system.variables) places.push_back(&each.rate);
  for (engine::Event& event : system.events) {
    places.push_back(&event.when);
    for (engine::Assignment& each : event.set) places.push_back(&each.value);
  }
  expr::Assign(places, expr::Rewrite(graph, graph, expr::NodesAt(places), map));
}

absl::StatusOr<Equilibrium> SolveWithout(const std::vector<bool>& stopped, const Question& question,
                                         const Engine& engine) {
  const bool is_trimmed = !question.holds.empty() || !question.free.empty();
  if (stopped.empty() && !is_trimmed) return FindEquilibrium(question.subject, engine);
  Subject subject = question.subject;
  StopStates(subject.system, stopped);
  StopStates(subject.statics.system, stopped);
  for (Index i = subject.statics.variables; const expr::Node& leaf : subject.statics.leaves) {
    if (!stopped.empty() && stopped[i])
      subject.system.held[leaf.payload].next =
          subject.system.graph.Leaf(leaf.op, leaf.payload, leaf.size);
    i += expr::ElementCount(leaf.size);
  }
  if (is_trimmed) AddTrim(question, subject);
  subject.MakePlant({}, engine, question.free);
  Vector start = subject.plant->start();
  start.head(subject.statics.size()) = question.subject.plant->start().head(subject.statics.size());
  subject.plant->MoveStart(std::move(start));
  absl::StatusOr<Equilibrium> found = FindEquilibrium(subject, engine, /*may_run=*/!is_trimmed);
  if (!found.ok()) return found;
  found->totals_kept = 0;
  // A state that no equation fixes picks up the rounding of the others.
  const double noise = 1e-14 * found->point.cwiseAbs().maxCoeff();
  for (Index i = 0; i < std::ssize(stopped); ++i) {
    const double guess = subject.plant->start()[i];
    if (stopped[i] && std::abs(found->point[i] - guess) <= noise) found->point[i] = guess;
  }
  return found;
}

std::string FarText(const Question& question, const Vector& state) {
  const Vector& guess = question.subject.plant->start();
  for (Index i = 0; i < state.size(); ++i) {
    const double scale =
        guess[i] == 0 || state[i] == 0 ? 1 : std::max(std::abs(guess[i]), std::abs(state[i]));
    if (!question.subject.named[i] || std::abs(state[i] - guess[i]) <= kFar * scale) continue;
    const std::string path = question.NameOf(i);
    const auto at = [&](double value) { return absl::StrFormat("%s=%.6g", path, value); };
    return absl::StrFormat(
        "the nearest equilibrium has %s = %.6g, far from the %.6g that was asked for. To find the "
        "input that holds it there, give %s and %s; to take this one, give %s",
        path, state[i], guess[i], base::Mention("hold", at(guess[i])),
        base::Mention("free", question.inputs.empty() ? "INPUT" : question.inputs[0].path),
        base::Mention("near", at(state[i])));
  }
  return "";
}

// Names the variable that is furthest from the value that was asked for.
void NoteMiss(Question& question, const Vector& state) {
  const Vector& guess = question.subject.plant->start();
  Index worst = -1;
  double worst_share = kNoticeable;
  for (Index i = 0; i < state.size(); ++i) {
    const double miss = std::abs(state[i] - guess[i]);
    if (!question.subject.named[i] || miss <= kRoundingOfZero) continue;
    const double share = miss / std::max(std::abs(guess[i]), std::abs(state[i]));
    if (share <= worst_share) continue;
    worst = i;
    worst_share = share;
  }
  if (worst < 0) return;
  question.notes.push_back(absl::StrFormat(
      "the nearest equilibrium has %s = %.6g, not %.6g; to fix its value, give %s and %s",
      question.NameOf(worst), state[worst], guess[worst], base::Mention("hold"),
      base::Mention("free")));
}

absl::Status NoTrim(const Question& question) {
  const auto path = [](std::string* text, const PlantInput& each) { *text += each.path; };
  const auto name = [](std::string* text, const engine::Named& each) { *text += each.name; };
  const std::string held = absl::StrJoin(question.holds, ", ", name);
  if (question.free.empty()) {
    return absl::FailedPreconditionError(
        expr::Cat("no equilibrium was found that holds ", held, " there; name the inputs that may ",
                  "change to that end with ", base::Mention("free")));
  }
  return absl::FailedPreconditionError(expr::Cat(
      "no equilibrium was found for any value of ", absl::StrJoin(question.free, ", ", path),
      held.empty() ? "" : " that holds " + held + " there",
      ". A limit may stand in the way, or more inputs may have to be free; if not, give a guess "
      "with ",
      base::Mention("near")));
}

absl::StatusOr<OperatingPoint> FindWithPlant(Question& question, const Engine& engine) {
  Subject& subject = question.subject;

  const Index n = subject.statics.size();
  std::vector<bool> unread;
  absl::StatusOr<Equilibrium> found = SolveWithout(unread, question, engine);
  if (!found.ok()) {
    unread = UnreadStates(subject);
    if (const auto count = std::ranges::count(unread, true); count > 0 && count < n) {
      if (auto again = SolveWithout(unread, question, engine); again.ok()) found = std::move(again);
    }
  }
  if (!found.ok())
    return question.holds.empty() && question.free.empty() ? found.status() : NoTrim(question);

  OperatingPoint point = {found->point.head(n), Vector::Zero(n), ""};
  point.far = FarText(question, point.state);
  if (point.far.empty()) NoteMiss(question, point.state);
  Vector start = subject.plant->start();
  for (Index i = n; const PlantInput& input : question.free)
    subject.SetParameter(input, found->point[i++]);
  if (!question.free.empty()) {
    subject.MakePlant(question.inputs, engine);
    start.tail(start.size() - n) = subject.plant->start().tail(start.size() - n);
    subject.plant->MoveStart(start);
  }
  if (found->totals_kept > 0 && !subject.statics.is_hybrid() && point.state != start.head(n)) {
    question.notes.push_back(
        expr::Cat("the rates conserve ", expr::Counted(found->totals_kept, "sum"),
                  " of the states, which the equilibrium keeps as in the guess"));
  }
  if (unread.empty()) return point;
  const Plant::Rates rates = subject.plant->RatesAt(subject.plant->PointOf(point.state));
  for (Index i = 0; i < std::ssize(unread); ++i) {
    if (!unread[i] || std::abs(rates.values[i]) <= 1000 * rates.rounding[i]) continue;
    const Index held = i - (n - subject.statics.held);
    const double time = subject.period.length > 0 ? subject.period.length
                        : held >= 0
                            ? subject.statics.beats[subject.statics.beat_of_held[held]].period
                            : 1;
    point.drift[i] = rates.values[i] / time;
    question.notes.push_back(absl::StrFormat(
        "%s does not rest, but no rate reads it: it keeps changing at the rate %.6g",
        question.NameOf(i), point.drift[i]));
  }
  return point;
}

// The search has made each rate cancel the changes by events, which is a rest only if both are 0.
bool IsAtRest(const Subject& subject, const OperatingPoint& point) {
  engine::System system = subject.statics.system;
  system.events.clear();
  system.columns.clear();
  const Plant::Rates rates = Plant(std::move(system), {}).RatesAt(point.state);
  return (rates.values.array().abs() <= 1000 * rates.rounding.array() || point.drift.array() != 0)
      .all();
}

}  // namespace

absl::StatusOr<OperatingPoint> FindOperatingPoint(Question& question, const Engine& engine) {
  Subject& subject = question.subject;
  const std::size_t notes = question.notes.size();
  const Vector guess = subject.plant->start();
  absl::StatusOr<OperatingPoint> point = FindWithPlant(question, engine);
  // A rest has an exact map, so in a hybrid system it comes before a cycle.
  const absl::StatusOr<CommonPeriod> events = FindCommonPeriod(subject.system);
  if (!events.ok()) return events.status();
  if (subject.period.length > 0 || events->length == 0 || subject.statics.delayed > 0 ||
      (point.ok() && IsAtRest(subject, *point)))
    return point;
  std::vector<double> periods = {events->last_beat};
  for (const Statics::Beat& beat : subject.statics.beats) periods.push_back(beat.period);
  const absl::StatusOr<CommonPeriod> period = FindCommonPeriod(periods);
  if (!period.ok()) return period.status();
  question.notes.resize(notes);
  subject.period = *period;
  subject.MakePlant(question.inputs, engine);
  subject.plant->MoveStart(guess);
  return FindWithPlant(question, engine);
}

}  // namespace malkus::control
