#include "server/engine/codegen/lanes/whole_run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/engine/codegen/lanes/arrange.h"
#include "server/engine/codegen/lanes/instants.h"
#include "server/engine/codegen/lanes/sampling.h"
#include "server/engine/codegen/rewrite/algebra.h"

namespace malkus::codegen::lanes {
namespace {

using Care = Lowering::Care;

// Stiffness costs lanes little until it has lasted for some hundreds of steps.
constexpr double kStepsBetweenReviews = 128;
constexpr double kStiffReviews = 3;
// A round is *idle* if its step is so far below the mean. A run with so many in a row is left to a
// solver whose watchdog can judge it. Steps that grow from 1e-100 of the span need 200.
constexpr double kIdleSlowdown = 1e6;
constexpr double kMostIdleRounds = 256;
// The same holds for a run whose pace over so many steps is hopeless: it would need more further
// steps than the first limit, and has slowed down to a share of its mean, or more than the second.
constexpr double kStepsForPace = 64 * kStepsBetweenReviews;
constexpr double kMostSlowedSteps = 1e7;
constexpr double kSlowedShare = 0.25;
constexpr double kMostSteps = 1e12;

class RunWriter {
 public:
  RunWriter(SmoothSystem& system, const SeriesTable& table, const Step& step, const Start& start,
            const Setup& setup)
      : step_(step),
        start_(start),
        c_(system, table, setup),
        report_(setup.report),
        instants_(c_, switching_, start.clocks),
        sampling_(c_, setup, step.accurate, step.columns_are_defined) {
    FindCalls();
  }

  WholeRun Write() && {
    Builder& b = c_.b;
    b.If(b.Is(Status::kNew), [&] { Begin(); });
    b.While([&] { return b.Is(Status::kRunning) && !sampling_.IsFull(); }, [&] { Round(); },
            Routine::Scope::Kind::kRounds);
    b.If(b.Is(Status::kAtEnd) && !sampling_.IsFull(), [&] { End(); });
    Routine routine = Arrange(std::move(b).Finish());
    routine.sizes.scalar_uniforms = static_cast<std::int32_t>(c_.model.uniforms().scalars.size());
    return {std::move(routine), c_.model.uniforms()};
  }

 private:
  // The end of one step is the start of the next, so a function that no instant changes is called
  // once for both.
  void FindCalls() {
    const SmoothSystem& system = c_.system;
    std::vector<NodeId> roots;
    for (const Store& store : step_.expand[0]) roots.push_back(store.value);
    expr::NodeSet set;
    for (const engine::Event& event : system.events) {
      for (const engine::Assignment& each : event.set) set.insert(system.states[each.variable]);
    }
    const expr::NodeSet jumping = expr::Dependents(system.graph, roots, [&](NodeId id) {
      return system.graph[id].op == Op::kInput && (!system.IsMovingLeaf(id) || set.contains(id));
    });
    for (const NodeId id : expr::NodesNeededBy(system.graph, roots)) {
      const expr::Node node = system.graph[id];
      if (!node.varies || !expr::IsSmoothFunction(node.op) || jumping.contains(id)) continue;
      calls_.push_back(id);
      for (int i = 0; i < expr::ElementCount(node.size); ++i) results_.push_back(c_.b.New());
    }
  }

  void MakeCalls() {
    for (auto result = results_.begin(); const Elements& call : c_.model.Of(calls_)) {
      for (const Expr value : call) (result++)->Set(value);
    }
  }

  Lowering::Given ResultsOfCalls() const {
    Lowering::Given given;
    for (auto result = results_.begin(); const NodeId id : calls_) {
      for (int i = 0; i < expr::ElementCount(c_.system.graph.size(id)); ++i)
        given[id].push_back(**result++);
    }
    return given;
  }

  void SetStatus(Expr is_at_end) {
    Builder& b = c_.b;
    b.status().Set(Select(*c_.gives_up, b.Number(Status::kEnded),
                          Select(is_at_end, b.Number(Status::kAtEnd), b.Number(Status::kRunning))));
  }

  void Begin() {
    const PointLayout& point = c_.system.point;
    const auto place = [&](NodeId node, std::int64_t offset) {
      for (const Expr value : c_.model.Of(node)) {
        c_.GiveUpIf(!IsFinite(value));
        c_.InPoint(offset++).Set(value);
      }
    };
    for (std::size_t i = 0; i < start_.states.size(); ++i)
      place(start_.states[i], PointLayout::kState + point.variables[i].offset);
    for (std::size_t i = 0; i < start_.held.size(); ++i)
      place(start_.held[i], point.held[i].offset);
    point.state.ForEach([&](std::int64_t i) {
      c_.model.At(point.Floors() + i).Set(c_.model.Setting(codegen::Setting::kAtol));
    });
    instants_.Open();
    sampling_.Open();
    MakeCalls();
    ceiling_.Set(kFirstStepShare * instants_.NextStop());
    SetStatus(c_.b.Number(0.0));
  }

  // All that a step changes is undone unless it is accepted and its rows have been taken.
  void Round() {
    c_.gives_up.Set(0.0);
    const Expr start = *c_.elapsed;
    const Expr span = c_.model.Setting(Setting::kSpan);
    const std::vector<Builder::Change> changes = c_.b.ChangesOf([&] { TryStep(); });
    const Expr end = *c_.elapsed;
    const Expr is_accepted = error_ <= 1.0;
    const Expr counts =
        is_accepted &&
        !sampling_.Take(is_accepted, start, Select(end < span, end - crossings_.blur, span));
    c_.b.If(counts && (crossings_.any || instants_.AnyBeat()), [&] { instants_.Pass(); });

    const Expr root = Call(Op::kRoughRoot, error_, c_.b.Number(c_.table.order + 1.0));
    const Expr shorter = h_ * Min(Max(0.8 * root, root.Literal(0.1)), root.Literal(0.6));
    c_.GiveUpIf(!is_accepted &&
                !(shorter > Max((2 * kSameInstant) * start, root.Literal(kShortestStep))));
    SetStatus(counts && (end >= span || instants_.stopped()));
    for (const auto& [variable, before] : changes) variable.SetIf(!counts, before);
    ceiling_.SetIf(!is_accepted, shorter);
  }

  // As TaylorIntegrator, with the choices of StepSizes.
  void TryStep() {
    const Expr t = *c_.elapsed;
    const Expr stop = instants_.NextStop();
    c_.At(Slot::kStepStart).Set(t);
    c_.model.Run(step_.expand, Care::kExact, ResultsOfCalls());
    c_.At(Slot::kStep).Set(*ceiling_);
    c_.model.Run(step_.measure, Care::kRough);
    const Expr radius = *c_.At(Slot::kRadius);
    c_.GiveUpIf(!(radius > Max(kSameInstant * t, t.Literal(kShortestStep))));
    const Expr longest = Min(radius, Max(*ceiling_, (2 * kSameInstant) * t));
    const Expr proposed = Select(longest < stop - t, (t + longest) - t, stop - t);
    h_ = switching_.Limit(proposed, step_.screen, step_.margins);
    Every(kStepsBetweenReviews, [&] {
      ReviewStiffness(radius);
      Every(kStepsForPace, [&] { ReviewPace(); });
    });

    c_.At(Slot::kStep).Set(h_);
    c_.model.Run(step_.advance, Care::kRough);
    c_.elapsed.Set(Select(t + h_ < (1 - kSameInstant) * stop, t + h_, stop));
    MakeCalls();
    c_.model.Run(step_.probe, Care::kExact);
    // A step of no length says nothing of the rates' noise, nor of the next step.
    const bool may_be_empty = !c_.system.switches.empty();
    for (const auto& [variable, before] : c_.b.ChangesOf([&] { Check(proposed); })) {
      if (may_be_empty) variable.SetIf(Equal(h_, 0.0), before);
    }
    crossings_ = switching_.Cross(h_);
    instants_.CheckContacts();
    steps_.Add(may_be_empty ? h_ > 0.0 : t.Literal(1));
    idle_rounds_.Set(
        Select((kIdleSlowdown * h_) * *steps_ <= t, 1.0 + *idle_rounds_, t.Literal(0)));
    c_.GiveUpIf(*idle_rounds_ > kMostIdleRounds);
  }

  // Sets the step's error, and the ceiling for the next.
  void Check(Expr proposed) {
    c_.model.Run(step_.check, Care::kRough);
    const Expr doubt = Doubt();
    error_ = Select(AllIsFinite(), Max(doubt, *c_.At(Slot::kError)), h_.Literal(kNever));
    ceiling_.Set(Select(h_ < proposed, Max(kLookAhead * h_, (1 / kLookAhead) * proposed),
                        Max(kStepGrowth * h_, 0.5 * *ceiling_)));
  }

  // The rough formulas may have lost a NaN.
  Expr AllIsFinite() {
    const SmoothSystem& system = c_.system;
    Graph& graph = c_.system.graph;
    std::vector<NodeId> nodes = system.states;
    nodes.insert(nodes.end(), system.rates.begin(), system.rates.end());
    for (const Block& block : c_.table.states.blocks) {
      if (system.relative)
        nodes.push_back(Load(graph, system.point.Floors() + block.offset, block.size));
    }
    for (const Block& block : c_.table.sources.blocks)
      nodes.push_back(c_.SeriesOf(block).Value(Load(graph, AddressOf(Slot::kStep))));
    for (const SeriesTable::Entry& guard : c_.table.guards.entries) nodes.push_back(guard.form);
    std::vector<NodeId> terms;
    for (const Elements& each : c_.model.Of(nodes))
      terms.insert(terms.end(), each.begin(), each.end());
    return IsFinite({&c_.b.graph(), c_.b.graph().AddAll(terms)});
  }

  // What may hide within the step counts as an error of 2.
  Expr Doubt() {
    const Variable doubt = c_.b.New(c_.b.Number(0.0));
    if (step_.survey.empty()) return *doubt;
    c_.model.Run(step_.survey, Care::kRough);
    const SeriesTable::Section& operands = c_.table.operands;
    const auto for_each_operand = [&](const auto& visit) {
      for (const Block& block : operands.blocks) {
        for (std::int64_t i = block.offset; i < block.offset + block.count(); ++i)
          visit(c_.model.At(step_.starts + (i - operands.begin)),
                c_.model.At(step_.reaches + (i - operands.begin)),
                c_.model.At(step_.tangents + (i - operands.begin)));
      }
    };
    Expr all_reaches = *doubt;
    for_each_operand(
        [&](Variable, Variable reach, Variable) { all_reaches = all_reaches + *reach; });
    c_.b.If(!(*c_.At(Slot::kUnresolved) <= 0.0 && all_reaches < step_.unbounded), [&] {
      for_each_operand([&](Variable start, Variable reach, Variable tangent) {
        const Expr has_no_series = !(Abs(*start) + *reach < step_.unbounded);
        start.SetIf(has_no_series, h_.Literal(0));
        tangent.SetIf(has_no_series, h_.Literal(0));
        reach.SetIf(has_no_series, h_.Literal(step_.unbounded));
      });
      c_.model.Run(step_.bound, Care::kExact);
      doubt.Set(2.0 * !(*c_.At(Slot::kDoubtOfRates) <= 1.0 && *c_.At(Slot::kDoubtOfGuards) <= 1.0));
    });
    return *doubt;
  }

  void Every(double steps, Builder::Body review) {
    const Expr reviews = (1 / steps) * (1.0 + *steps_);
    c_.b.If(Equal(Floor(reviews), reviews) && h_ > 0.0, review);
  }

  void ReviewPace() {
    const Expr t = *c_.elapsed;
    const Expr h = (1 / kStepsForPace) * (t - *paced_at_);
    const Expr most =
        Select(h * *steps_ < kSlowedShare * t, h.Literal(kMostSlowedSteps), h.Literal(kMostSteps));
    c_.GiveUpIf(c_.model.Setting(Setting::kSpan) - t > most * h);
    paced_at_.Set(t);
  }

  // As StepSizes::LooksStiff().
  void ReviewStiffness(Expr radius) {
    const auto terms_stay_below = [&](double tolerances, int k, Expr h) {
      Expr all = h.Literal(1);
      for (const Block& block : c_.table.states.blocks) {
        const Series series = c_.SeriesOf(block);
        const auto c = c_.model.Of(std::array{series.Coefficient(0).id, series.Coefficient(k).id});
        for (int i = 0; i < block.count(); ++i) {
          const Expr tolerance =
              FusedAdd(*c_.model.At(c_.system.point.Floors() + (block.offset + i)),
                       c_.model.Setting(codegen::Setting::kRtol) * Abs(c[0][i]));
          all = all && Abs(c[1][i]) * WholePower(h, k) <= tolerances * tolerance;
        }
      }
      return all;
    };
    const int middle = c_.table.order / 2;
    const double z = StabilityLimit(c_.table.order);
    const double most = 0.5 * std::exp(z) / std::sqrt(z);
    const Expr left = c_.model.Setting(Setting::kSpan) - *c_.elapsed;
    const Expr is_limited = kStepGrowth * h_ > radius;
    const Expr is_stiff =
        is_limited && ((left > kStepsAtRest * h_ && terms_stay_below(1, 1, h_)) ||
                       (left > kStepsWorthSaving * h_ && terms_stay_below(most, middle, radius) &&
                        terms_stay_below(most, middle + 1, radius)));
    stiff_reviews_.Set(Select(is_stiff, 1.0 + *stiff_reviews_, h_.Literal(0)));
    c_.GiveUpIf(*stiff_reviews_ >= kStiffReviews);
  }

  void End() {
    Builder& b = c_.b;
    c_.gives_up.Set(0.0);
    const Expr t = sampling_.Finish();
    b.Put(Report::kSteps, Select(*c_.gives_up, t.Literal(0), Max(*steps_, t.Literal(1))));
    if (report_.switches >= 0) b.Put(report_.switches, switching_.count());
    if (report_.events >= 0) b.Put(report_.events, instants_.count());
    if (report_.stop >= 0)
      b.Put(report_.stop,
            Select(*c_.elapsed < c_.model.Setting(Setting::kSpan), t, t.Literal(kNever)));
    b.status().Set(b.Number(Status::kEnded));
  }

  const Step& step_;
  const Start& start_;
  Context c_;
  Report report_;
  Switching switching_{c_};
  Instants instants_;
  Sampling sampling_;
  std::vector<NodeId> calls_;
  std::vector<Variable> results_;  // Of their elements.
  Variable ceiling_ = c_.b.New();  // For the next step.
  Variable steps_ = c_.b.New();
  Variable idle_rounds_ = c_.b.New();
  Variable stiff_reviews_ = c_.b.New();  // In a row.
  Variable paced_at_ = c_.b.New();
  // Of the step at hand.
  Expr h_ = c_.b.Number(0.0);
  Expr error_ = h_;
  Switching::Crossings crossings_{h_, h_};
};

}  // namespace

WholeRun WriteWholeRun(SmoothSystem& system, const SeriesTable& table, const Step& step,
                       const Start& start, const Setup& setup) {
  return RunWriter(system, table, step, start, setup).Write();
}

}  // namespace malkus::codegen::lanes
