#include "server/engine/codegen/lanes/instants.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace malkus::codegen::lanes {
namespace {

// Events that fire each other more often in one instant may never end.
constexpr double kMostRoundsOfEvents = 64;

Expr Nearest(Expr x) { return Floor(0.5 + x); }

// The least power of ten that makes all the values whole, with `largest` still exact. Else 0.
Expr DecimalScale(const Elements& values, Expr largest) {
  Expr found = largest.Literal(0);
  double scale = 1e22;  // The last that is exact.
  for (int digits = 22; digits >= 0; --digits, scale /= 10) {
    Expr fits = scale * largest < 0x1p52;
    for (const Expr x : values) fits = fits && Equal(Nearest(scale * x) / x.Literal(scale), x);
    found = Select(fits, found.Literal(scale), found);
  }
  return found;
}

std::int64_t PlaceOf(const SmoothSystem& system, const engine::Assignment& assignment) {
  return PointLayout::kState + system.point.variables[assignment.variable].offset;
}

}  // namespace

Instants::Instants(Context& context, Switching& switching, std::span<const engine::Clock> clocks)
    : c_(context), switching_(switching) {
  Graph& graph = c_.system.graph;
  for (const engine::Clock& each : clocks) AddBeats({&graph, each.period}, {&graph, each.offset});
  clock_beats_ = beats_.size();
  for (const engine::Event& event : c_.system.events) {
    const bool is_periodic = event.every != kNoNode;
    const auto first_beat = static_cast<int>(beats_.size());
    if (is_periodic) AddBeats({&graph, event.every}, {&graph, graph.Constant(0)});
    for (int i = 0; i < expr::ElementCount(graph.size(is_periodic ? event.every : event.when));
         ++i) {
      triggers_.push_back({&event, i, c_.b.New(), c_.b.New(), is_periodic ? first_beat + i : -1});
    }
  }
}

// As in solve::Clocks, decimals are added as whole numbers.
void Instants::AddBeats(Expr period, Expr offset) {
  Graph& graph = c_.system.graph;
  const Expr origin = SettingOf(graph, codegen::Setting::kTimeOrigin);
  const Expr largest =
      Expr{&graph, graph.Parameter(static_cast<int>(Setting::kSpan))} + period + offset;
  const Expr with_start = DecimalScale({period, offset, origin}, largest + Abs(origin));
  const Expr scale = Select(with_start, with_start, DecimalScale({period, offset}, largest));
  const auto scaled = [&](Expr x) { return Select(scale, Nearest(x * scale), x).id; };
  const std::vector<Elements> parts =
      c_.model.Of(std::array{scaled(period), scaled(offset), Max(scale, scale.Literal(1)).id,
                             Select(with_start, Nearest(origin * scale), scale.Literal(NAN)).id});
  for (std::size_t i = 0; i < parts[0].size(); ++i)
    beats_.push_back({parts[0][i], parts[1][i], parts[2][i], parts[3][i], c_.b.New(), c_.b.New()});
}

void Instants::MoveOn(const Beat& beat, Expr if_true) {
  beat.count.Add(if_true);
  beat.time.Set((beat.offset + *beat.count * beat.spacing) / beat.scale);
}

Expr Instants::AnyTick() const {
  Expr any = c_.b.Number(0.0);
  for (std::size_t i = 0; i < clock_beats_; ++i) any = any || IsDue(beats_[i]);
  return any;
}

Expr Instants::AnyEvent() const {
  Expr any = c_.b.Number(0.0);
  for (const Trigger& each : triggers_) any = any || *each.is_due;
  return any;
}

Expr Instants::AnyBeat() {
  Expr any = c_.system.delays.empty() ? c_.b.Number(0.0) : delays_.NextArrival() <= Now();
  for (const Beat& each : beats_) any = any || IsDue(each);
  return any;
}

Expr Instants::NextStop() {
  Expr stop = c_.model.Setting(Setting::kSpan);
  for (const Beat& each : beats_) stop = Min(*each.time, stop);
  return c_.system.delays.empty() ? stop : Min(delays_.NextArrival(), stop);
}

void Instants::Open() {
  const Expr shortest = (16 * kSameInstant) * c_.model.Setting(Setting::kSpan);
  for (std::size_t i = 0; const Beat& each : beats_) {
    MoveOn(each, c_.b.Number(i++ >= clock_beats_));
    c_.GiveUpIf(
        !(each.spacing > shortest * each.scale && *each.time >= 0.0 && IsFinite(each.offset)));
  }
  delays_.Open();
  switching_.Place();
  c_.b.If(AnyTick(), [&] {
    Tick();
    delays_.Open();
    switching_.Follow(delays_.places());
  });
  delays_.Send(/*at_start=*/true);
  Look(/*remembers=*/true);
}

void Instants::Look(bool remembers) {
  for (auto trigger = triggers_.begin(); trigger != triggers_.end();) {
    if (trigger->beat >= 0) {
      ++trigger;
      continue;
    }
    for (const Expr holds : c_.model.Of(trigger->event->when)) {
      trigger->is_due.Set(*trigger->is_due || (holds > 0.0 && !*trigger->held));
      c_.GiveUpIf(!Equal(holds, holds));
      if (remembers) trigger->held.Set(holds);
      ++trigger;
    }
  }
}

void Instants::Pass() {
  for (const Trigger& each : triggers_) each.is_due.Set(0.0);
  delays_.Arrive(Now());
  switching_.Follow(delays_.places());
  // A condition such as x == 0 holds only on the way through the border.
  const std::vector<Builder::Change> on_borders = c_.b.ChangesOf([&] {
    for (const Switching::Guard& each : switching_.guards()) {
      if (each.of->role == Switch::Role::kEvent && each.of->kind == Switch::Kind::kSign)
        each.mode.SetIf(*each.passed, c_.b.Number(0.0));
    }
  });
  Look(/*remembers=*/false);
  for (const auto& [mode, before] : on_borders) mode.Set(before);
  Look(/*remembers=*/true);
  for (const Trigger& each : triggers_) {
    if (each.beat < 0) continue;
    each.is_due.Set(IsDue(beats_[each.beat]));
    MoveOn(beats_[each.beat], *each.is_due);
  }
  const Expr fired_before = *count_;
  const Variable rounds = c_.b.New(c_.b.Number(0.0));
  c_.b.While([&] { return (AnyEvent() || AnyTick()) && !*c_.gives_up; },
             [&] {
               const Expr fires = AnyEvent();
               c_.b.If(fires, [&] { Fire(); });
               c_.b.If(!fires, [&] {
                 Tick();
                 delays_.Send(/*at_start=*/false);
               });
               Look(/*remembers=*/true);
               rounds.Add(c_.b.Number(1.0));
               c_.GiveUpIf(*rounds > kMostRoundsOfEvents);
             });
  fired_together_.Set(*count_ > 1.0 + fired_before);
}

// All values are computed from the state before any is set.
void Instants::Fire() {
  struct Write {
    Expr is_made;
    Expr value;
  };
  std::map<std::int64_t, Write> writes;
  std::vector<std::int64_t> changed;
  const auto write = [&](std::int64_t place, Expr is_due, Expr value) {
    Write& all =
        writes.try_emplace(place, Write{c_.b.Number(0.0), *c_.InPoint(place)}).first->second;
    c_.GiveUpIf(is_due && (!IsFinite(value) || (all.is_made && !Equal(all.value, value))));
    all = {all.is_made || is_due, Select(is_due, value, all.value)};
  };
  for (const engine::Event& event : c_.system.events) {
    const int size = c_.system.graph.size(event.when != kNoNode ? event.when : event.every);
    const std::span triggers(std::ranges::find(triggers_, &event, &Trigger::event),
                             expr::ElementCount(size));
    for (const engine::Assignment& assignment : event.set) {
      changed.push_back(PlaceOf(c_.system, assignment));
      const Elements values = c_.model.Of(assignment.value);
      const int elements = c_.system.point.variables[assignment.variable].count();
      const int count = std::max(elements, static_cast<int>(values.size()));
      for (const Trigger& trigger : triggers) {
        for (int i = 0; i < count; ++i) {
          if (size == count && i != trigger.element) continue;
          write(changed.back() + i % elements, *trigger.is_due, values[i % values.size()]);
        }
      }
    }
  }
  for (const auto& [place, each] : writes) c_.InPoint(place).Set(each.value);
  for (const Trigger& each : triggers_) {
    count_.Add(*each.is_due);
    if (each.event->stop) stopped_.Set(*stopped_ || *each.is_due);
    each.is_due.Set(0.0);
  }
  switching_.NoteEvent();
  switching_.Follow(changed);
}

void Instants::Tick() {
  const PointLayout& point = c_.system.point;
  Expr time = c_.model.Setting(codegen::Setting::kTimeOrigin) + *c_.elapsed;
  std::vector<std::int64_t> changed;
  auto beat = beats_.begin();
  for (const Block& flags : point.ticks) {
    for (int i = 0; i < flags.count(); ++i, ++beat) {
      const Expr ticks = IsDue(*beat);
      c_.InPoint(flags.offset + i).Set(ticks);
      const Expr exact = (beat->start + beat->offset + *beat->count * beat->spacing) / beat->scale;
      time = Select(ticks && IsFinite(beat->start), exact, time);
      MoveOn(*beat, ticks);
    }
  }
  if (point.held.empty()) return;
  c_.InPoint(point.tick_time).Set(time);
  for (std::size_t h = 0; const Elements& next : c_.model.Of(c_.system.next_held)) {
    const Block held = point.held[h++];
    changed.push_back(held.offset);
    for (int i = 0; i < held.count(); ++i) {
      c_.GiveUpIf(!IsFinite(next[i % next.size()]));
      c_.InPoint(held.offset + i).Set(next[i % next.size()]);
    }
  }
  switching_.Follow(changed);
}

// Whether the event sets what the guard or its speed is made of.
bool Instants::MayTurn(const engine::Event& event, const Switch& guard) const {
  const SmoothSystem& system = c_.system;
  std::vector<NodeId> roots = {guard.guard};
  const auto is_read = [&](const std::vector<std::int64_t>& places, NodeId leaf) {
    return std::ranges::binary_search(places, AddressOf(system.graph[leaf]).offset);
  };
  const std::vector<std::int64_t> direct = c_.ReadBy(roots);
  for (std::size_t i = 0; i < system.states.size(); ++i) {
    if (is_read(direct, system.states[i])) roots.push_back(system.rates[i]);
  }
  std::vector<std::int64_t> places = c_.ReadBy(roots);
  for (auto each = system.switches.rbegin(); each != system.switches.rend(); ++each) {
    if (!is_read(places, each->mode)) continue;
    roots.push_back(each->guard);
    places = c_.ReadBy(roots);
  }
  return std::ranges::any_of(event.set, [&](const engine::Assignment& each) {
    return is_read(places, system.states[each.variable]);
  });
}

// Whether the guard reads just one variable, which the event does not set. The event is then
// neither a clamp nor a bounce off a moving floor, so it is no barrier to a guard that goes on
// after it.
bool Instants::OnlySteers(const engine::Event& event, const Switch& guard) const {
  const std::vector<std::int64_t> places = c_.ReadBy({&guard.guard, 1});
  const auto is_read = [&](Block each) {
    return each.size == kScalar && places == std::vector{PointLayout::kState + each.offset};
  };
  const std::vector<Block>& variables = c_.system.point.variables;
  return std::ranges::any_of(variables, is_read) &&
         std::ranges::none_of(event.set, [&](const engine::Assignment& each) {
           return is_read(variables[each.variable]);
         });
}

void Instants::CheckContacts() {
  for (auto trigger = triggers_.begin(); trigger != triggers_.end();) {
    if (trigger->beat >= 0) {
      ++trigger;
      continue;
    }
    const engine::Event& event = *trigger->event;
    // With ==, the condition does not say which side is the inside.
    const bool is_two_sided =
        std::ranges::any_of(expr::NodesNeededBy(c_.system.graph, {&event.when, 1}), [&](NodeId id) {
          const expr::Node node = c_.system.graph[id];
          return node.varies && (node.op == Op::kEqual || node.op == Op::kNotEqual);
        });
    absl::flat_hash_map<const Switch*, bool> may_turn;
    for (const Expr condition : c_.model.Of(event.when)) {
      const std::vector<NodeId> read = expr::NodesNeededBy(c_.b.graph(), {&condition.id, 1});
      for (const Switching::Guard& guard : switching_.guards()) {
        if (guard.of->role != Switch::Role::kEvent ||
            !std::ranges::binary_search(read, (*guard.mode).id))
          continue;
        if (!may_turn.contains(guard.of)) may_turn[guard.of] = MayTurn(event, *guard.of);
        if (!may_turn[guard.of]) continue;
        const Expr is_let_through =
            c_.b.Number(OnlySteers(event, *guard.of)) && *guard.went_on && !*fired_together_;
        c_.b.If(is_two_sided ? !*guard.rebounded : *trigger->held,
                [&] { c_.GiveUpIf(*guard.left_border && !is_let_through); });
      }
      ++trigger;
    }
  }
}

}  // namespace malkus::codegen::lanes
