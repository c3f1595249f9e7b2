#include "server/engine/solve/sensitivity/saltation.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "server/base/poll.h"
#include "server/engine/solve/state/rounding.h"
#include "server/engine/system/tangents.h"

namespace malkus::solve {
namespace {

using codegen::Motion;
using codegen::TangentPlaces;
using PerGuard = Point::PerGuard;

// Sliding may drift by some tens of tolerances, so a guard this near to its border is on it.
constexpr double kTolerancesOfBorder = 100;
// Two pieces of a history differ by a few tolerances, so a signal jumps only by more than this.
constexpr double kTolerancesOfJump = 16;
// A lag that varies is known to about this many tolerances where a step ends.
constexpr double kTolerancesOfLag = 1000;
// Shifts that agree so well are those of one cause, as when one bucket leaves and the next arrives.
constexpr double kSameShift = 1e-6;
// A signal's jumps are kept for this many times its longest lag so far, as its history is.
constexpr double kLagsOfJumps = 100;

// For each of the first `own` blocks. `base` is where their offsets count from.
std::vector<TangentPlaces> PlacesOfTangents(std::span<const codegen::Block> blocks, std::size_t own,
                                            int directions, std::int64_t base) {
  std::vector<TangentPlaces> places;
  for (std::size_t i = 0, k = own; i < own; ++i) {
    const int pieces = blocks[i].size == expr::kScalar ? 1 : directions;
    places.push_back(
        {base + blocks[k].offset, pieces == 1 ? 1 : blocks[k + 1].offset - blocks[k].offset});
    k += pieces;
  }
  return places;
}

bool AreAllFinite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double x) { return std::isfinite(x); });
}

bool IsNoShift(std::span<const double> shift) {
  return std::ranges::all_of(shift, [](double x) { return x == 0; });
}

double SpeedOf(const Workspace& workspace, const Motion& motion, std::int64_t element) {
  return workspace.At({})[motion.speed + (motion.size == expr::kScalar ? 0 : element)];
}

double TangentOf(const Workspace& workspace, const Motion& motion, std::int64_t element, int j) {
  if (motion.is_still) return 0;
  return workspace.At({})[motion.tangent.At(motion.size == expr::kScalar ? 0 : element, j)];
}

// Of a value that is taken at an instant with that shift.
double DerivativeOf(const Workspace& workspace, const Motion& motion, std::int64_t element, int j,
                    double shift) {
  return TangentOf(workspace, motion, element, j) +
         (shift != 0 ? SpeedOf(workspace, motion, element) * shift : 0);
}

}  // namespace

Saltation::Saltation(const Workspace& workspace, Guards& guards, const Events& events)
    : guards_(guards),
      events_(events),
      system_(guards.problem.system()),
      layout_(workspace.point().layout()),
      point_(workspace.point().data(), layout_.size()),
      directions_(system_.tangents.count()),
      variables_(PlacesOfTangents(layout_.variables, system_.tangents.variables, directions_,
                                  codegen::PointLayout::kState)),
      held_(PlacesOfTangents(layout_.held, system_.tangents.held, directions_, 0)) {
  for (std::size_t v = 0; v < variables_.size(); ++v) {
    for (int i = 0; i < layout_.variables[v].count(); ++i) {
      elements_.push_back(
          {layout_.variables[v].offset + i, {variables_[v].first + i, variables_[v].stride}});
    }
  }
  for (const auto& each : workspace.program().motions.switches)
    is_still_.push_back(each.guard.is_still);
  for (int d = 0; std::cmp_less(d, system_.tangents.delays); ++d) {
    if (system_.delays[d].lag == expr::kNoNode) continue;
    // The start of the history is a jump that nothing moves.
    for (int i = 0; i < expr::ElementCount(layout_.delays[d].size); ++i)
      taps_.push_back({d, i, 0, {{0, 1, Shift(directions_)}}});
  }
}

void Saltation::Before() {
  before_.assign(point_.begin(), point_.end());
  causes_.clear();
  if (std::exchange(elapsed_, guards_.point.elapsed()) == guards_.point.elapsed()) return;
  last_.assign(directions_, 0);
  of_row_.reset();
  of_guards_.clear();
}

void Saltation::AfterCrossing(Workspace& workspace) {
  // The instants of a table of inputs are many, and nothing moves them.
  if (!FindChangedModes() && IsNoShift(last_) && taps_.empty()) return;
  Look(workspace);
  std::erase_if(changed_, [&](std::int64_t place) {
    const std::optional<Shift> shift = ShiftOfGuard(workspace, place);
    if (shift) Add(of_guards_[place] = *shift, OffsetsOfMode(place));
    return shift.has_value();
  });
  for (const Tap& tap : taps_) {
    std::optional<Shift> shift = ShiftOfArrival(workspace, tap);
    if (!shift) continue;
    const codegen::PointLayout::Delay& at = layout_.delays[tap.delay];
    std::vector<std::int64_t> offsets = at.coefficients;
    offsets.insert(offsets.end(), {at.origin, at.is_early});
    for (std::int64_t& offset : offsets) offset += tap.element;
    Add(*std::move(shift), offsets);
  }
  Apply(workspace);
}

void Saltation::AfterEvents(Workspace& workspace) {
  FindChangedModes();
  Look(workspace);
  const std::span<const Instance> fired = events_.fired();
  std::vector<Shift> shifts;
  for (const Instance instance : fired) {
    const std::optional<EventQueue::Entry>& taken = events_.taken();
    shifts.push_back(taken ? Shift(taken->tangents.begin(), taken->tangents.begin() + directions_)
                           : ShiftOfEvent(workspace, instance));
    const engine::Event& event = system_.events[instance.event];
    if (event.stop || event.records) of_row_ = shifts.back();
    if (event.set.empty() && fired.size() == 1) last_ = shifts.back();
  }
  for (const Events::Write& write : events_.writes()) {
    const Shift& shift = shifts[std::ranges::lower_bound(fired, write.by) - fired.begin()];
    // The jump of the rates, which Apply() subtracts, turns this f⁻ into f⁺.
    const double rate = rates_before_[write.offset];
    for (int j = 0; j < directions_; ++j) {
      after_[variables_[write.blame.variable].At(write.blame.element, j)] =
          DerivativeOfWrite(workspace, write, j, shift[j]) - (shift[j] != 0 ? rate * shift[j] : 0);
    }
    const std::int64_t offset = codegen::PointLayout::kState + write.offset;
    Add(shift, {&offset, 1});
  }
  Apply(workspace);
  EndRest(workspace);
}

void Saltation::AfterTriggers(Workspace& workspace) {
  if (events_.triggered().empty()) return;
  Before();
  Levels(workspace);
  Move(workspace);
  for (EventQueue::Entry* const entry : events_.triggered()) {
    const auto [event, element] = entry->instance;
    const engine::Event& written = system_.events[event];
    const codegen::Motions::Event& motions = workspace.program().motions.events[event];
    const Shift shift = ShiftOfEvent(workspace, entry->instance);
    entry->tangents = shift;
    for (int j = 0; written.delay != expr::kNoNode && j < directions_; ++j)
      entry->tangents[j] += DerivativeOf(workspace, motions.delay, element, j, shift[j]);
    // A value has the size of the trigger, or else is written whole.
    for (const Motion& value : motions.values) {
      const bool is_own = value.size == system_.graph.size(written.when);
      for (int i = 0; i < (is_own ? 1 : expr::ElementCount(value.size)); ++i) {
        for (int j = 0; j < directions_; ++j)
          entry->tangents.push_back(
              DerivativeOf(workspace, value, is_own ? element : i, j, shift[j]));
      }
    }
  }
}

double Saltation::DerivativeOfWrite(const Workspace& workspace, const Events::Write& write, int j,
                                    double shift) const {
  const codegen::Motions::Event& motions = workspace.program().motions.events[write.by.event];
  const double of_value =
      events_.taken() && !system_.events[write.by.event].computes_late
          ? events_.taken()->tangents[(1 + write.number) * directions_ + j]
          : DerivativeOf(workspace, motions.values[write.assignment], write.element, j, shift);
  if (write.scale < 0) return of_value;
  const Motion& scale = motions.scales[write.scale];
  return of_value * workspace.At({})[scale.value + write.element] +
         write.unscaled * DerivativeOf(workspace, scale, write.element, j, shift);
}

void Saltation::AfterTick(Workspace& workspace) {
  const codegen::Motions& motions = workspace.program().motions;
  last_.assign(directions_, 0);
  if (motions.next_held.empty() && taps_.empty()) return;
  FindChangedModes();
  Look(workspace);
  for (std::size_t h = 0; h < motions.next_held.size(); ++h) {
    const int clock = system_.held[h].clock;
    for (int i = 0; i < layout_.held[h].count(); ++i) {
      const int beat = layout_.ticks[clock].count() == 1 ? 0 : i;
      if (after_[layout_.ticks[clock].offset + beat] == 0) continue;
      const Shift shift = ShiftOf(workspace, motions.clocks[clock], beat).value_or(last_);
      for (int j = 0; j < directions_; ++j)
        after_[held_[h].At(i, j)] += SpeedOf(workspace, motions.next_held[h], i) * shift[j];
      const std::int64_t offset = layout_.held[h].offset + i;
      Add(shift, {&offset, 1});
    }
  }
  Apply(workspace);
}

// True if the directions may move the border of any.
bool Saltation::FindChangedModes() {
  changed_.clear();
  bool moves = false;
  const std::int64_t modes = layout_.Of(PerGuard::kMode).offset;
  const std::int64_t sliding = layout_.Of(PerGuard::kSliding).offset;
  layout_.guards.ForEach([&](std::int64_t place) {
    const bool slides_anew = before_[sliding + place] != point_[sliding + place];
    if (!slides_anew && before_[modes + place] == point_[modes + place]) return;
    const bool has_leader = guards_.Of(place).kind == Modes::Kind::kLeader;
    changed_.push_back(place + (has_leader ? static_cast<std::int64_t>(point_[modes + place]) : 0));
    moves = moves || slides_anew || !is_still_[guards_.modes.SwitchAt(place)];
  });
  return moves;
}

// Takes the levels on both sides of the stage, and the motions before it. The point is left there.
void Saltation::Look(Workspace& workspace) {
  levels_after_ = Levels(workspace);
  after_.assign(point_.begin(), point_.end());
  std::ranges::copy(before_, point_.begin());
  levels_before_ = Levels(workspace);
  std::ranges::copy(point_, before_.begin());
  const double* const rates = workspace.At(workspace.program().rates);
  rates_before_.assign(rates, rates + layout_.state.size());
  Move(workspace);
}

// It also probes the guards.
std::vector<double> Saltation::Levels(Workspace& workspace) const {
  base::Poll();
  if (!workspace.is_taylor()) workspace.Probe();
  const double* const rates = workspace.Rates();
  std::vector<double> levels;
  levels.reserve(elements_.size() + taps_.size());
  for (const Element& each : elements_) levels.push_back(rates[each.offset]);
  if (!taps_.empty()) workspace.Call(workspace.program().kernels.signals);
  for (const Tap& tap : taps_)
    levels.push_back(point_[layout_.delays[tap.delay].signal + tap.element]);
  return levels;
}

// The rates have just been computed.
void Saltation::Move(Workspace& workspace) const {
  const codegen::Program& program = workspace.program();
  Unknowns* const unknowns = workspace.unknowns();
  if (unknowns == nullptr) return workspace.Call(program.kernels.motion);
  unknowns->Linearise();
  double* const direction = workspace.At(program.direction);
  for (const Element& each : elements_)
    direction[each.offset] = workspace.At(program.rates)[each.offset];
  FollowTime(workspace, [&] { workspace.Call(program.kernels.motion); });
}

// Nothing if it does not move with time, and so has changed only because something else has.
std::optional<Saltation::Shift> Saltation::ShiftOf(const Workspace& workspace, const Motion& motion,
                                                   std::int64_t element) const {
  Shift shift(directions_);
  for (int j = 0; j < directions_; ++j)
    shift[j] = -TangentOf(workspace, motion, element, j) / SpeedOf(workspace, motion, element);
  return AreAllFinite(shift) ? std::optional(std::move(shift)) : std::nullopt;
}

// Nothing unless the guard, or its mix, has come to its border by itself.
std::optional<Saltation::Shift> Saltation::ShiftOfGuard(const Workspace& workspace,
                                                        std::int64_t place) const {
  const auto& motions = workspace.program().motions.switches[guards_.modes.SwitchAt(place)];
  // The run has spent no time at sign(0), so its derivative is that of the side to which it goes.
  if (elapsed_ == 0 && motions.is_plain_sign && guards_.modes.mode(place) == 0)
    return Shift(directions_);
  const bool slid = guards_.sliding[place] != 0;
  const std::int64_t at = slid ? place + layout_.guards.size() : place;
  const double value = guards_.values[at];
  const double near = kTolerancesOfBorder * guards_.Tolerance(at) + guards_.Band(at);
  const double depth =
      std::min(value - guards_.modes.Bound(at, -1), guards_.modes.Bound(at, 1) - value);
  if (!(std::abs(depth) <= near)) return std::nullopt;
  return ShiftOf(workspace, slid ? motions.mix : motions.guard, place - guards_.Of(place).offset);
}

bool Saltation::Jumps(const Tap& tap, double height) const {
  const std::int64_t magnitude = layout_.delays[tap.delay].magnitude + tap.element;
  return std::abs(height) > kTolerancesOfJump * guards_.problem.rtol() *
                                std::min(before_[magnitude], after_[magnitude]);
}

// A jump that happened at u arrives where t - lag = u. Nothing if none arrives.
std::optional<Saltation::Shift> Saltation::ShiftOfArrival(const Workspace& workspace,
                                                          const Tap& tap) const {
  const codegen::PointLayout::Delay& at = layout_.delays[tap.delay];
  const double height = after_[at.value + tap.element] - before_[at.value + tap.element];
  if (!Jumps(tap, height)) return std::nullopt;
  const double lag = before_[at.lag + tap.element];
  const Motion& motion = workspace.program().motions.lags[tap.delay];
  const double speed = 1 - SpeedOf(workspace, motion, tap.element);
  const double doubt = 64 * SameInstant(elapsed_) +
                       (speed == 1 ? 0 : kTolerancesOfLag * guards_.problem.rtol() * lag);
  const auto jump =
      std::ranges::lower_bound(tap.jumps, elapsed_ - lag - doubt, {}, &Tap::Jump::elapsed);
  if (jump == tap.jumps.end() || jump->elapsed > elapsed_ - lag + doubt) return std::nullopt;
  Shift shift(directions_);
  for (int j = 0; j < directions_; ++j)
    shift[j] =
        (jump->moment[j] / jump->height + TangentOf(workspace, motion, tap.element, j)) / speed;
  return AreAllFinite(shift) ? std::optional(std::move(shift)) : std::nullopt;
}

// That of the part of its condition which has just changed.
Saltation::Shift Saltation::ShiftOfEvent(const Workspace& workspace, Instance instance) const {
  const codegen::SmoothSystem& system = workspace.program().system;
  const codegen::Motions::Event& motions = workspace.program().motions.events[instance.event];
  const expr::NodeId when = system.events[instance.event].when;
  if (when == expr::kNoNode)
    return ShiftOf(workspace, motions.phase, instance.element).value_or(last_);
  // The event's own element is the likeliest, but a condition may read any.
  for (const bool any_element : {false, true}) {
    const auto elements_of = [&](int size) {
      const int own = size == system.graph.size(when) ? instance.element : 0;
      if (any_element) return std::views::iota(0, size);
      return std::views::iota(
          own, size == expr::kScalar || size == system.graph.size(when) ? own + 1 : own);
    };
    for (const int index : motions.switches) {
      for (const int i : elements_of(system.switches[index].size)) {
        const auto noted = of_guards_.find(system.switches[index].offset + i);
        if (noted != of_guards_.end()) return noted->second;
      }
    }
    for (const Motion& each : motions.timed) {
      for (const int i : elements_of(each.size)) {
        const double ago = workspace.At({})[each.value + i] / SpeedOf(workspace, each, i);
        const double t = std::abs(guards_.problem.grid().t_start) + elapsed_;
        if (std::abs(ago) <= 64 * SameInstant(t))
          return ShiftOf(workspace, each, i).value_or(last_);
      }
    }
  }
  return last_;
}

std::vector<std::int64_t> Saltation::OffsetsOfMode(std::int64_t place) const {
  if (guards_.Of(place).kind == Modes::Kind::kLeader) place = guards_.Of(place).offset;
  return {layout_.Of(PerGuard::kMode).offset + place,
          layout_.Of(PerGuard::kSliding).offset + place};
}

void Saltation::Add(Shift shift, std::span<const std::int64_t> offsets) {
  const auto same = [](double a, double b) { return std::abs(a - b) <= kSameShift * std::abs(a); };
  auto cause = std::ranges::find_if(
      causes_, [&](const Cause& each) { return std::ranges::equal(each.shift, shift, same); });
  if (cause == causes_.end()) cause = causes_.insert(cause, {std::move(shift), {}});
  cause->offsets.insert(cause->offsets.end(), offsets.begin(), offsets.end());
}

void Saltation::Apply(Workspace& workspace) {
  if (causes_.empty()) causes_.push_back({last_, {}});
  std::ranges::copy(after_, point_.begin());
  std::vector<double> levels = levels_after_;
  for (const Cause& cause : causes_) {
    std::vector<double> earlier =
        &cause == &causes_.back() ? levels_before_ : Undo(workspace, cause);
    // Some causes make sense only together.
    if (!AreAllFinite(earlier)) continue;
    Charge(earlier, levels, cause.shift);
    levels = std::move(earlier);
  }
  last_ = causes_.back().shift;
  for (const std::int64_t place : changed_) of_guards_[place] = last_;
  std::ranges::copy(after_, point_.begin());
  if (workspace.unknowns() != nullptr) workspace.Probe();
}

// Also undoes the modes that have followed it. Returns the levels.
std::vector<double> Saltation::Undo(Workspace& workspace, const Cause& cause) {
  const auto undo = [&](std::span<const std::int64_t> offsets) {
    for (const std::int64_t offset : offsets) point_[offset] = before_[offset];
  };
  const auto follows = [&](std::int64_t place) {
    const std::int64_t at = layout_.Of(PerGuard::kValue).offset + place;
    if (!(std::abs(point_[at] - before_[at]) < std::abs(point_[at] - after_[at]))) return false;
    undo(OffsetsOfMode(place));
    of_guards_[place] = cause.shift;
    return true;
  };
  undo(cause.offsets);
  std::vector<double> levels = Levels(workspace);
  while (std::erase_if(changed_, follows) > 0) levels = Levels(workspace);
  return levels;
}

void Saltation::Charge(std::span<const double> from, std::span<const double> to,
                       const Shift& shift) {
  std::size_t i = 0;
  for (const Element& each : elements_) {
    const double height = to[i] - from[i];
    ++i;
    for (int j = 0; height != 0 && j < directions_; ++j) {
      if (shift[j] != 0) after_[each.tangent.At(0, j)] -= height * shift[j];
    }
  }
  for (Tap& tap : taps_) {
    const double height = to[i] - from[i];
    ++i;
    tap.longest_lag =
        std::max(tap.longest_lag, after_[layout_.delays[tap.delay].lag + tap.element]);
    if (!Jumps(tap, height)) continue;
    while (tap.jumps.size() > 1 &&
           tap.jumps.front().elapsed < elapsed_ - kLagsOfJumps * tap.longest_lag) {
      tap.jumps.pop_front();
    }
    if (elapsed_ == 0 && tap.jumps.size() == 1) tap.jumps.clear();
    if (tap.jumps.empty() || tap.jumps.back().elapsed < elapsed_)
      tap.jumps.push_back({elapsed_, 0, Shift(directions_)});
    tap.jumps.back().height += height;
    for (int j = 0; j < directions_; ++j) tap.jumps.back().moment[j] += height * shift[j];
  }
}

// The solver then finds that each side sends the guard to the other.
void Saltation::EndRest(Workspace& workspace) {
  const codegen::Program& program = workspace.program();
  for (std::size_t s = 0; s < program.motions.switches.size(); ++s) {
    const auto& [guard, mix, is_plain_sign] = program.motions.switches[s];
    if (!is_plain_sign || guard.is_still) continue;
    const std::int64_t first = program.system.switches[s].offset;
    std::vector<std::int64_t> held;
    for (int i = 0; i < expr::ElementCount(guard.size); ++i) {
      if (guards_.modes.mode(first + i) == 0) held.push_back(i);
    }
    if (held.empty()) continue;
    before_.assign(point_.begin(), point_.end());
    for (const int side : {-1, 1}) {
      for (const std::int64_t i : held) guards_.modes.Enter(first + i, side);
      Levels(workspace);
      Move(workspace);
      std::erase_if(held,
                    [&](std::int64_t i) { return !(side * SpeedOf(workspace, guard, i) < 0); });
      std::ranges::copy(before_, point_.begin());
    }
    for (const std::int64_t i : held) guards_.modes.Enter(first + i, 1);
  }
}

void Saltation::MoveRow(Workspace& workspace, Rows& rows) {
  if (!of_row_ || elapsed_ != guards_.point.elapsed()) return;
  Levels(workspace);
  Move(workspace);
  const std::vector<Motion>& columns = workspace.program().motions.columns;
  std::size_t column = 1;
  for (const Motion& each : columns) column += expr::ElementCount(each.size);
  for (const Motion& each : columns) {
    for (int j = 0; const engine::Tangents::Direction& direction : system_.tangents.directions) {
      const double stride =
          direction.parameter < 0
              ? 1
              : engine::StrideOf(guards_.problem.values().Of(system_, direction.parameter)[0]);
      const double shift = (*of_row_)[j++] / stride;
      for (int i = 0; i < expr::ElementCount(each.size); ++i)
        rows.end_of_column(column++)[-1] += SpeedOf(workspace, each, i) * shift;
    }
  }
}

}  // namespace malkus::solve
