#include "server/analysis/control/equilibria/settling.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "server/analysis/control/algebra/scaling.h"
#include "server/analysis/control/algebra/spectrum.h"
#include "server/analysis/control/equilibria/events.h"
#include "server/analysis/control/equilibria/newton.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/expr/text.h"

namespace malkus::control {
namespace {

using expr::Expr;
using expr::NodeId;
using expr::Op;

// Where equilibria form a curve, this is the accuracy of the point on it.
constexpr double kRunRtol = 1e-10;
// A state that has moved less than this over half of the run is at rest.
constexpr double kAtRest = 1e-6;
// In e-folds: enough for any seed that a double can hold to grow, and for a transient to die.
constexpr double kTimeToGrow = 1000;
constexpr double kTimeToDecay = 40;
// The relative distance from an equilibrium of the runs that start beside it.
constexpr double kBeside = 1e-6;
// In units of Plant::work().
constexpr std::int64_t kWorkAtRest = 500'000'000;

bool HasTimedEvents(const engine::System& system) {
  return std::ranges::any_of(system.events,
                             [&](const engine::Event& each) { return IsTimed(system, each); });
}

// The common period, or about the model's shortest time scale at the point.
double FirstLeg(const Subject& subject, const Vector& point) {
  if (subject.period.length > 0) return subject.period.last_beat;
  if (const auto& beats = subject.statics.beats; !beats.empty())
    return std::ranges::max(beats, {}, &Statics::Beat::period).period;
  const Matrix a = subject.plant->Jacobian(point, subject.plant->state_count());
  const double time = a.allFinite() ? 1 / Rescaled(a, Balance(a)).stableNorm() : 1;
  return std::isfinite(time) && time > 0 ? time : 1;
}

// The rate at which the fastest growing mode at the point grows, or 0.
double GrowthAt(const Subject& subject, const Vector& point) {
  if (subject.statics.is_hybrid()) return 0;  // The plant's rates are not its dynamics.
  const Matrix a = subject.plant->Jacobian(point, subject.plant->state_count());
  if (!a.allFinite()) return 0;
  const std::vector<Complex> values = Eigenvalues(a);
  double growth = 0;
  double largest = 0;
  for (const Complex value : values) {
    const double period = subject.period.length;
    growth = std::max(growth, period > 0 ? std::log(std::abs(1.0 + value)) / period : value.real());
    largest = std::max(largest, period > 0 ? 1e3 / period : std::abs(value));
  }
  return growth > kSingular * largest ? growth : 0;
}

}  // namespace

Settling::Settling(const Subject& subject, const Engine& engine)
    : subject_(subject),
      plant_(*subject.plant),
      flow_(subject.system, engine, kRunRtol, subject.statics.leaves),
      run_{flow_, plant_.start().head(plant_.state_count()), FirstLeg(subject, plant_.start()),
           HasTimedEvents(subject.system)} {}

std::optional<Vector> Settling::Settle(const Matrix& totals) {
  std::vector<Newton> newtons = {Newton(plant_, totals)};
  if (totals.rows() > 0) newtons.emplace_back(plant_, Matrix(0, totals.cols()));
  const std::int64_t begun = plant_.work();
  std::optional<Vector> root;
  double least_time = 0;
  for (Vector before = run_.leg.end; run_.Extend(); before = run_.leg.end) {
    const Leg& leg = run_.leg;
    const Vector largest = run_.high.cwiseMax(-run_.low);
    const auto is_reached = [&](const Vector& x) {
      const Vector sizes = (x.array() == 0).select(largest, x.cwiseAbs() + kAtRest * largest);
      return ((leg.end - x).array().abs() <= kAtRest * sizes.array()).all();
    };
    if (root && !is_reached(*root)) root.reset();
    // Under periodic events the state moves within each period, and rests only from one to the
    // next.
    const Vector moved =
        subject_.period.length > 0 ? Vector(leg.end - before) : Vector(leg.high - leg.low);
    if ((moved.array().abs() > kAtRest * largest.array()).any()) continue;
    for (Newton& newton : newtons) {
      if (root || newton.work() - begun > kWorkAtRest) break;
      root = newton.Solve(leg.end);
      if (root) root = newton.Tidied(*std::move(root));
      // A state that has never left zero picks up only the rounding of the others.
      if (root) root = Vector((largest.array() == 0).select(0, *root));
      if (root && !(is_reached(*root) && newton.IsRoot(*root))) root.reset();
      if (!root) continue;
      const double growth = GrowthAt(subject_, plant_.PointOf(*root));
      least_time = growth > 0 ? run_.elapsed + kTimeToGrow / growth : 0;
    }
    if (root && run_.elapsed >= least_time && run_.has_waited()) break;
  }
  if (!root || run_.elapsed < least_time) return std::nullopt;
  return plant_.PointOf(*root);
}

bool Settling::IsBeyondPole(const Vector& point) {
  const expr::Graph& graph = plant_.system().graph;
  std::vector<NodeId> divisors;
  for (const NodeId id :
       expr::NodesNeededBy(graph, OfEachVariable(plant_.system(), &engine::Variable::rate))) {
    const Op op = graph[id].op;
    const bool is_inverse =
        op == Op::kPower && graph.AsConstant(graph.operand(id, 1)).value_or(0) < 0;
    if (op != Op::kDivide && !is_inverse) continue;
    const NodeId divisor = graph.operand(id, is_inverse ? 0 : 1);
    divisors.push_back(graph[divisor].op == Op::kPower ? graph.operand(divisor, 0) : divisor);
  }
  const auto signs_at = [&](const Vector& at) {
    plant_.Plant::RatesAt(at);
    std::vector<double> signs;
    for (const NodeId id : divisors) {
      for (const double value : plant_.ValuesOf(id)) signs.push_back(expr::Apply(Op::kSign, value));
    }
    return signs;
  };
  // A run passes a singularity that is removable, or in a branch that is not taken.
  const std::vector<double> start = signs_at(plant_.start());
  const std::vector<double> low = signs_at(plant_.PointOf(run_.low));
  const std::vector<double> high = signs_at(plant_.PointOf(run_.high));
  const std::vector<double> there = signs_at(point);
  for (std::size_t i = 0; i < start.size(); ++i) {
    if (start[i] * there[i] < 0 && low[i] == start[i] && high[i] == start[i]) return true;
  }
  return false;
}

bool Settling::IsBeyondFace(const Vector& point) {
  if (run_.outcome != Leg::Outcome::kOutOfSteps) return false;
  for (Index i = 0; i < plant_.state_count(); ++i) {
    const double side = expr::Apply(Op::kSign, point[i]);
    if (side == 0 || side * run_.low[i] > 0 || side * run_.high[i] > 0) continue;
    const auto holds_back = [&](Vector corner) {
      corner[i] = 0;
      return side * plant_.RatesAt(plant_.PointOf(corner)).values[i] <= 0;
    };
    if (holds_back(run_.low) && holds_back(run_.high)) return true;
  }
  return false;
}

absl::StatusOr<bool> SurvivesEvents(const Subject& subject, const engine::System& system,
                                    const Engine& engine, const Vector& point, double decay) {
  const auto is_conditional = [](const engine::Event& each) { return each.when != expr::kNoNode; };
  const auto count = std::ranges::count_if(system.events, is_conditional);
  if (count == 0) return true;
  const Index n = subject.plant->state_count();
  const Vector rest = point.head(n);
  const Vector start = subject.plant->start().head(n);
  const Vector sizes = SizesOrOnes((rest.array() == 0).select(start, rest));
  const bool is_timed = HasTimedEvents(system);
  const double first_leg = subject.period.length > 0
                               ? subject.period.last_beat
                               : std::min(FirstLeg(subject, point), 1 / decay);
  Flow flow(system, engine, kRunRtol, subject.statics.leaves);
  // Events may also send a run elsewhere once and for all. That tells of the point only if the run
  // began beside it, and they were not waiting for a time.
  const auto is_upset = [&](const Vector& from, bool is_beside) {
    const auto distance = [&](const Vector& x) {
      return (x - rest).cwiseQuotient(sizes).cwiseAbs().maxCoeff();
    };
    Trajectory run{flow, from, first_leg, is_timed};
    while ((run.elapsed < kTimeToDecay / decay || !run.has_waited()) && run.Extend()) {
    }
    if (!run.has_fired) return false;
    if (run.outcome == Leg::Outcome::kFailed) return true;
    // A run that was cut short has not had time to come back, and may first stray further.
    const double allowed = distance(from) * std::max(0.1, 100 * std::exp(-decay * run.elapsed));
    return distance(run.leg.end) > (is_beside ? allowed : kAtRest) &&
           (run.leg.events > 0 || (is_beside && !is_timed));
  };
  // No two coordinates move alike, so no difference of them stands still.
  Vector offset(n);
  for (Index i = 0; i < n; ++i)
    offset[i] = kBeside * sizes[i] * (1 + std::sin(static_cast<double>((i + 1) * (i + 2))) / 2);
  if (!is_upset(rest + offset, true) && !is_upset(rest - offset, true))
    return !is_upset(start, false);
  return absl::FailedPreconditionError(
      expr::Cat("runs that start beside the equilibrium are driven away by ",
                std::ranges::find_if(system.events, is_conditional)->path,
                count > 1 ? " or another event" : "",
                ", so no linearisation describes it. An event that repeats can be linearised if it "
                "is written with `every`"));
}

engine::System ClosedLoop(const Subject& subject, const Vector& point, const Matrix& gain) {
  engine::System system = subject.system;
  expr::Graph& graph = system.graph;
  const auto numbers = [&](const Vector& values, int size) {
    system.parameters.push_back({"the feedback", {values.begin(), values.end()}});
    return Expr{&graph, graph.Parameter(static_cast<int>(system.parameters.size()) - 1, size)};
  };
  expr::NodeMap laws;
  for (Index j = 0; const PlantInput& input : subject.plant->inputs()) {
    Expr feedback{&graph, graph.Constant(0)};
    for (int v = 0, first = 0; v < std::ssize(system.variables); ++v) {
      const int size = system.variables[v].size;
      const int count = expr::ElementCount(size);
      const Expr away =
          Expr{&graph, graph.State(v, size)} - numbers(point.segment(first, count), size);
      feedback = feedback + Call(Op::kSum, numbers(gain.row(j).segment(first, count), size) * away);
      first += count;
    }
    const NodeId leaf = graph.Parameter(input.parameter, input.size);
    NodeId& law = laws.try_emplace(leaf, leaf).first->second;
    law = Expr{&graph, law} - AtElement(feedback, input);
    ++j;
  }
  for (engine::Variable& variable : system.variables)
    variable.rate = expr::Substitute(graph, variable.rate, laws);
  for (engine::Event& event : system.events) {
    event.when = expr::Substitute(graph, event.when, laws);
    for (engine::Assignment& each : event.set)
      each.value = expr::Substitute(graph, each.value, laws);
  }
  return system;
}

}  // namespace malkus::control
