#include "server/engine/codegen/lanes/switching.h"

#include <algorithm>

#include "server/engine/codegen/rewrite/tolerances.h"

namespace malkus::codegen::lanes {
namespace {

using PerGuard = PointLayout::PerGuard;
using Kind = Switch::Kind;
using Role = Switch::Role;

// So many more small returns than others are chatter.
constexpr double kMostSmallReturns = 16;
// A guard that creeps out of its band is found by its value, up to one band for each term beyond.
constexpr double kCreep = kHighestOrder + 2;
// Ten times the share of its speed at which solve::Barriers takes a guard for stopped.
constexpr double kLeastShareOfSpeed = 1e-3;

}  // namespace

Switching::Switching(Context& context) : c_(context) {
  expr::NodeMap magnitudes;
  for (std::size_t i = 0; const Switch& each : c_.system.switches) {
    const Expr form{&c_.system.graph, c_.table.guards.entries[i++].form};
    first_guards_.push_back(guards_.size());
    reads_.push_back(c_.ReadBy({&form.id, 1}));
    is_timed_.push_back(reads_.back() == std::vector{PointLayout::kElapsed});
    magnitudes_.push_back(
        Broadcast(each.kind == Kind::kRoot ? Abs(form) : Magnitude(form, magnitudes), each.size));
    for (int e = 0; e < expr::ElementCount(each.size); ++e) {
      guards_.push_back(
          {&each, e, c_.model.At(c_.system.point.Of(PerGuard::kMode) + (each.offset + e)), c_.b});
    }
  }
}

Variable Switching::Of(const Guard& guard, PerGuard which) {
  return c_.model.At(c_.system.point.Of(which) + (guard.of->offset + guard.element));
}

std::span<const Switching::Guard> Switching::GuardsOf(std::size_t index) const {
  return guards().subspan(first_guards_[index], expr::ElementCount(c_.system.switches[index].size));
}

std::pair<Expr, Expr> Switching::Bounds(const Guard& guard) {
  const Expr mode = *guard.mode;
  const Expr zero = mode.Literal(0);
  const Expr never = mode.Literal(kNever);
  switch (guard.of->kind) {
    case Kind::kSign:
      return {Select(mode < 0.0, mode.Literal(-kNever), zero), Select(mode > 0.0, never, zero)};
    case Kind::kInteger:
      return {mode, 1.0 + mode};
    case Kind::kInterval: {
      const NodeId points = guard.of->breakpoints;
      const auto count = static_cast<double>(c_.system.graph.size(points));
      return {Select(mode > 0.0, c_.model.Gather(points, -1.0 + mode), mode.Literal(-kNever)),
              Select(mode < count, c_.model.Gather(points, mode), never)};
    }
    default:
      return {zero, never};
  }
}

Expr Switching::ModeOf(const Guard& guard, Expr value, Expr band) {
  if (guard.of->kind == Kind::kSign) return (value > band) - (value < -band);
  if (guard.of->kind == Kind::kInteger) return Floor(value + Min(band, band.Literal(0.25)));
  return c_.model.Search(guard.of->breakpoints, value + band);
}

void Switching::Place() {
  for (const Guard& guard : guards_) {
    guard.speed.Set(kNever);
    guard.left_rest_at.Set(kNever);
  }
  Settle(std::vector(reads_.size(), true), /*at_start=*/true);
}

void Switching::Follow(std::span<const std::int64_t> changed) {
  const std::int64_t first_mode = c_.system.point.Of(PerGuard::kMode).offset;
  std::vector<bool> which;
  for (const std::vector<std::int64_t>& places : reads_) {
    which.push_back(std::ranges::any_of(places, [&](std::int64_t place) {
      return place >= first_mode || std::ranges::count(changed, place) > 0;
    }));
  }
  Settle(which, /*at_start=*/false);
}

// A guard reads only earlier modes, but whether it is in force may depend on later ones.
void Switching::Settle(const std::vector<bool>& which, bool at_start) {
  const Variable has_changed = c_.b.New(c_.b.Number(1.0));
  const Variable is_defined = c_.b.New(c_.b.Number(1.0));
  bool looks_ahead = false;
  const auto pass = [&] {
    has_changed.Set(0.0);
    is_defined.Set(1.0);
    for (std::size_t i = 0; i < which.size(); ++i) {
      const Switch& each = c_.system.switches[i];
      if (!which[i] || each.kind == Kind::kRoot) continue;
      looks_ahead |= reads_[i].back() > AddressOf(c_.system.graph[each.mode]).offset;
      const auto now = c_.model.Of(std::array{c_.table.guards.entries[i].form, magnitudes_[i]});
      for (const Guard& guard : GuardsOf(i)) {
        const Expr value = now[0][guard.element];
        const Expr band = Max(*guard.slack, kRoundings * now[1][guard.element]);
        const Variable before = Of(guard, PerGuard::kValue);
        const Expr jumps =
            IsFinite(value) && (c_.b.Number(at_start) || !(Abs(value - *before) <= band));
        const Expr mode = ModeOf(guard, value, kRoundings * now[1][guard.element]);
        has_changed.Set(*has_changed || (jumps && !Equal(mode, *guard.mode)));
        is_defined.Set(*is_defined && IsFinite(value));
        guard.mode.SetIf(jumps, mode);
        guard.slack.SetIf(jumps, c_.b.Number(0.0));
        guard.passed.Set(*guard.passed && !jumps);
        guard.turned.Set(*guard.turned && !jumps);
        before.Set(value);
      }
    }
  };
  pass();
  const Variable passes = c_.b.New(c_.b.Number(static_cast<double>(which.size())));
  if (looks_ahead) {
    c_.b.While([&] { return *has_changed && *passes > 0.0; },
               [&] {
                 pass();
                 passes.Add(c_.b.Number(-1.0));
               });
  }
  c_.GiveUpIf(!*is_defined || (c_.b.Number(looks_ahead) && *has_changed));
}

Expr Switching::Limit(Expr proposed, const KernelSource& screen, Address margins) {
  const Expr horizon = FusedAdd(proposed, kSameInstant * (*c_.elapsed + proposed));
  for (const Guard& guard : guards_) {
    const auto [lower, upper] = Bounds(guard);
    Of(guard, PerGuard::kLower).Set(lower);
    Of(guard, PerGuard::kUpper).Set(upper);
  }
  c_.At(Slot::kStep).Set(horizon);
  c_.model.Run(screen, Lowering::Care::kRough);
  courses_.clear();
  exits_.clear();
  Expr h = proposed;
  for (std::size_t i = 0; i < reads_.size(); ++i) {
    const Series series = c_.SeriesOf(c_.table.guards.entries[i].place);
    std::vector<NodeId> nodes;
    for (int k = 0; k <= c_.table.order; ++k) nodes.push_back(series.Coefficient(k));
    const std::vector<Elements> coefficients = c_.model.Of(nodes);
    const Elements magnitudes = c_.model.Of(magnitudes_[i]);
    for (const Guard& guard : GuardsOf(i)) {
      Elements c;
      for (const Elements& order : coefficients) c.push_back(order[guard.element]);
      const Expr magnitude = magnitudes[guard.element];
      const Expr band = Max(*guard.slack, kRoundings * magnitude);
      const auto [lower, upper] = Bounds(guard);
      const bool truncated =
          !c_.table.sources.entries.empty() && !is_timed_[i] && guards_.size() > 1;
      // In x' = if(x > 1, 0, 1) the border's own mode sends x on, and the next one holds it. So it
      // stays in that one until something else has happened.
      const Expr may_rest = guard.of->kind == Kind::kSign && guard.of->role == Role::kJump
                                ? !Equal(*guard.left_rest_at, *counted_at_)
                                : h.Literal(1);
      courses_.push_back(
          {guard.of->kind, c, *guard.mode, lower, upper, magnitude, band, may_rest, truncated});
      const Expr is_clear = *c_.model.At(margins + (guard.of->offset + guard.element)) > 0.0;
      // A time that is given may miss the step's end, on either side, by its own rounding.
      exits_.push_back(is_timed_[i] ? FindExit(c_.b, courses_.back(), h.Literal(1),
                                               horizon + Min(band / Abs(c[1]), 1e-3 * horizon))
                                    : FindExit(c_.b, courses_.back(), !is_clear, horizon));
      const Exit& exit = exits_.back();
      const Expr depth = Min(c[0] - lower, upper - c[0]);
      c_.GiveUpIf(exit.is_unclear ||
                  depth < -FusedAdd(kCreep * band, kSmallExcursion * c_.Tolerance(magnitude)));
      const bool is_given =
          is_timed_[i] && guard.of->role == Role::kEvent && guard.of->kind == Kind::kSign;
      const Expr is_at_end = c_.b.Number(is_given) && Abs(exit.root - proposed) <= exit.doubt;
      h = Min(Select(is_at_end, proposed, exit.reach), h);
    }
  }
  return h;
}

Switching::Crossings Switching::Cross(Expr h) {
  const Expr no = h.Literal(0);
  const Expr window = kSameInstant * *c_.elapsed;
  Elements crossings;
  Expr rates_jump = no;
  for (std::size_t i = 0; i < guards_.size(); ++i) {
    crossings.push_back(exits_[i].root <= (h + window) + exits_[i].doubt);
    if (guards_[i].of->role == Role::kJump) rates_jump = rates_jump || crossings[i];
  }
  Crossings all{no, window};
  Expr switches = no;
  for (std::size_t i = 0; i < guards_.size(); ++i) {
    Expr crosses = crossings[i];
    if (guards_[i].of->role == Role::kEvent) {
      // Which way a condition leaves its border is known only once the rates are settled.
      crosses = crosses && !(rates_jump && Equal(h, 0.0));
      all.blur = Max(Select(crosses, exits_[i].doubt, no), all.blur);
    } else {
      switches = switches || crosses;
    }
    all.any = all.any || crosses;
    if (guards_[i].of->kind == Kind::kRoot) {
      c_.GiveUpIf(crosses || *Of(guards_[i], PerGuard::kValue) < 0.0);
    } else {
      Flip(i, crosses, h);
    }
  }
  count_.Add(switches && *c_.elapsed > *counted_at_);
  counted_at_.SetIf(switches, *c_.elapsed);
  c_.GiveUpIf(*small_returns_ > kMostSmallReturns);
  return all;
}

void Switching::Flip(std::size_t i, Expr crosses, Expr h) {
  const Guard& guard = guards_[i];
  const Course& g = courses_[i];
  const Exit& exit = exits_[i];
  const Expr zero = h.Literal(0);
  const Expr is_located = exit.root > 0.0;
  const Expr end = *Of(guard, PerGuard::kValue);
  const bool is_sign = g.kind == Kind::kSign;
  const Expr border = is_sign ? zero : Select(exit.direction > 0.0, g.upper, g.lower);
  const Expr travel = h * FusedAdd(Abs(g.c[1]), Abs(g.c[2]) * h);
  const Expr is_small =
      travel < Min(kSmallExcursion * c_.Tolerance(g.magnitude), 0.5 * (g.upper - g.lower));
  small_returns_.SetIf(crosses && is_located, Max(*small_returns_ + (is_small - !is_small), zero));

  guard.passed.Set(crosses && !Equal(g.mode, 0.0) && (is_located || Equal(*guard.slack, 0.0)));
  guard.peak.Set(Max(g.magnitude, *guard.peak));
  const Expr contact = g.band + c_.Tolerance(FusedAdd(g.magnitude, kShareOfPeak * *guard.peak));
  guard.left_border.Set(h > 0.0 && Min(g.c[0] - g.lower, g.upper - g.c[0]) <= contact);
  guard.went_on.Set(g.mode * g.c[1] > kLeastShareOfSpeed * *guard.speed);
  guard.speed.Set(Select(crosses && is_located, exit.speed, h.Literal(kNever)));
  guard.left_rest_at.SetIf(crosses && Equal(g.mode, 0.0), *c_.elapsed);
  guard.rebounded.Set(*guard.turned);
  guard.turned.SetIf(crosses, !*guard.passed && !*guard.turned && !Equal(g.mode, 0.0));
  const Expr slack = FusedAdd(2.0 * Abs(end - border), kRoundings * (g.magnitude + travel));
  const Expr is_clear = Min(end - g.lower, g.upper - end) > *guard.slack;
  guard.slack.Set(Select(crosses, Select(is_located, slack, Max(slack, *guard.slack)),
                         Select(is_clear, zero, *guard.slack)));
  Expr mode = is_sign ? exit.direction : g.mode + exit.direction;
  // A condition goes only as far as the border if its guard may stay there or turn back.
  const std::size_t index = guard.of - c_.system.switches.data();
  if (is_sign && !is_timed_[index] && (guard.of->may_stick || !guard.of->reads.empty()))
    mode = Select(is_located && !Equal(g.mode, 0.0), zero, mode);
  guard.mode.SetIf(crosses, mode);
}

}  // namespace malkus::codegen::lanes
