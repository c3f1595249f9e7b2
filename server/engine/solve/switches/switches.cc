#include "server/engine/solve/switches/switches.h"

#include <algorithm>
#include <cmath>

#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

using Role = codegen::Switch::Role;
using Kind = Crossing::Kind;

// A sliding guard that has drifted by this many tolerances is let go, and finds its way back.
constexpr double kMostDrift = 10;
// Sliding ends at a tangency, where the sign of the guard's slope is noise. The dip that follows is
// of second order in the tolerance, so this share of it hides the dip.
constexpr double kTangentSlack = 1e-4;
// So many small returns to a kink are the solver's own error.
constexpr int kFewSmallReturns = 16;
// More returns in no time are a pile-up. Steps shorter than the time's rounding would follow it
// until they underflow.
constexpr int kMostInstantReturns = 2 * kFewSmallReturns;
// Rates that cancel along a border leave a rounding error, which carries the guard this share of
// the way that the lower one would, to which the mix adds. No relative tolerance is less.
constexpr double kRoundingOfTravel = 1e-13;

}  // namespace

Switches::Switches(const codegen::SmoothSystem& system, const Problem& problem, Point& point)
    : guards_(system, problem, point), finder_(guards_.modes, guards_.histories) {}

Switches::Outcome Switches::Cross(Workspace& workspace) {
  Outcome outcome;
  passed_zero_.clear();
  const Crossing* new_leader = nullptr;
  // Which way a condition leaves its border is known only once the rates are settled.
  const bool unsettled = std::ranges::any_of(finder_.crossings(), [&](const Crossing& crossing) {
    return crossing.kind != Kind::kLocated && guards_.Of(crossing.place).role == Role::kJump;
  });
  // A switch that reads another, as the clamp in clamp(sign(s), -1, 1) does, is outside its region
  // when that one has flipped. Until it has followed, the rates say nothing of any other guard.
  const auto lags = [&](const Crossing& crossing) {
    return crossing.kind == Kind::kOutside &&
           crossing.place < guards_.point.layout().guards.size() &&
           guards_.Of(crossing.place).role != Role::kEvent && guards_.sliding[crossing.place] == 0;
  };
  // A kink that follows a jump's rates back and forth is in no conflict of its own.
  const auto is_jump = [&](const Crossing& each) {
    return guards_.Of(each.place).role == Role::kJump;
  };
  if (std::ranges::any_of(finder_.crossings(), is_jump)) {
    for (const std::int64_t place : on_border_) {
      if (guards_.Of(place).role == Role::kKink) guards_.histories[place].reversals = 0;
    }
  }
  const bool any_lags = std::ranges::any_of(finder_.crossings(), lags);
  for (const Crossing& crossing : finder_.crossings()) {
    if (any_lags && !lags(crossing)) continue;
    if (unsettled && guards_.Of(crossing.place).role == Role::kEvent) continue;
    if (crossing.kind == Kind::kLocated) ++located_count_;
    // Of the elements that overtake an array's leader, the fastest leads.
    if (guards_.Of(crossing.place).kind == Modes::Kind::kLeader) {
      if (new_leader != nullptr && &guards_.Of(new_leader->place) == &guards_.Of(crossing.place) &&
          std::pair(crossing.value, -crossing.speed) >=
              std::pair(new_leader->value, -new_leader->speed)) {
        continue;
      }
      new_leader = &crossing;
    }
    last_place_ = crossing.place;
    CrossOne(workspace, crossing, outcome);
    if (outcome.fault) break;
  }
  finder_.Clear();
  return outcome;
}

void Switches::CrossOne(Workspace& workspace, const Crossing& crossing, Outcome& outcome) {
  const std::int64_t place = crossing.place;
  const std::int64_t first_mix = guards_.point.layout().guards.size();
  const codegen::Switch& each = guards_.Of(place);
  if (crossing.kind == Kind::kUndefined) {
    outcome.at_edge = workspace.is_taylor();
    if (!outcome.at_edge) outcome.fault = Fault{};
  } else if (place >= first_mix) {
    if (guards_.sliding[place - first_mix] == 0) return;
    const bool at_once = guards_.histories[place - first_mix].flipped_at == guards_.point.elapsed();
    if (at_once && !WidenSlack(place - first_mix)) outcome.fault = Blame();
    StopSliding(place - first_mix, crossing.direction);
  } else if (guards_.sliding[place] != 0) {
    StopSliding(place, crossing.direction);
    guards_.histories[place].slack = 0;
  } else if (each.kind == Modes::Kind::kRoot) {
    outcome.at_edge = guards_.histories[place].landed = workspace.is_taylor();
    if (outcome.at_edge) return;
    if (crossing.kind == Kind::kLocated && guards_.modes.Bound(place, -1) < 0) {
      // CVODE may have drifted here. The rates themselves decide, at the start of the next step.
      guards_.histories[place].slack = -1e-3 * guards_.modes.Bound(place, -1);
      return;
    }
    workspace.Probe();  // Its branch may only just have been taken.
    outcome.fault = edges_.Meet(place);
  } else if (each.kind == Modes::Kind::kLeader) {
    const double miss = crossing.kind == Kind::kLocated ? guards_.values[place] : 0;
    const auto old_leader = static_cast<std::int64_t>(guards_.modes.mode(each.offset));
    guards_.histories[each.offset + old_leader].slack = 2 * std::abs(miss) + crossing.noise;
    guards_.modes.Enter(place, static_cast<double>(place - each.offset));
    Count();
  } else {
    CrossBorder(workspace, crossing, outcome);
  }
}

void Switches::CrossBorder(const Workspace& workspace, const Crossing& crossing, Outcome& outcome) {
  const std::int64_t place = crossing.place;
  const int direction = crossing.direction;
  const codegen::Switch& each = guards_.Of(place);
  GuardHistory& history = guards_.histories[place];
  const double border = guards_.modes.Bound(place, direction);
  double mode = guards_.modes.Beyond(place, direction);
  const bool arrives =
      crossing.kind == Kind::kLocated ||
      (crossing.kind == Kind::kOnBorder && history.flipped_at != guards_.point.elapsed());
  // A slow rebound may take several steps to leave the border, and does not pass it again.
  const bool lingers = crossing.kind == Kind::kOnBorder && history.on_border;
  if (arrives && !lingers && each.role == Role::kEvent && each.kind == Modes::Kind::kSign &&
      guards_.modes.mode(place) != 0) {
    passed_zero_.push_back(place);
  }
  if (arrives) NoteArrival(crossing, outcome);
  if (direction > 0) history.speed_below = std::abs(crossing.speed);
  // abs(x) seems to run on below zero where x crosses. A condition must not see that, so it goes
  // only as far as the border, and the next step decides.
  const bool may_turn =
      !each.reads.empty() && std::ranges::any_of(finder_.crossings(), [&](const Crossing& other) {
        return std::ranges::count(each.reads, guards_.modes.SwitchAt(other.place)) > 0;
      });
  const bool leaves_zero = each.may_stick && guards_.modes.mode(place) == 0;
  switch (crossing.kind) {
    case Kind::kLocated:
      if (each.may_stick || may_turn) mode = guards_.modes.ModeOf(place, border, 0);
      history.slack = 2 * std::abs(guards_.values[place] - border) + crossing.noise;
      history.reversals = 0;
      break;
    case Kind::kOnBorder:
      // An earlier switch that flips too may yet bring this guard to rest, as in max(x, 0) != 0.
      if (guards_.modes.ModeOf(place, border, 0) == guards_.modes.mode(place) &&
          guards_.modes.SwitchAt(finder_.crossings().front().place) >=
              guards_.modes.SwitchAt(place)) {
        history.left_rest_after = located_count_;
      }
      history.slack = std::max(history.slack, 2 * std::abs(crossing.value - border));
      if (!leaves_zero && direction == -history.direction && ++history.reversals >= 2) {
        return ResolveConflict(workspace, crossing, outcome);
      }
      break;
    case Kind::kOutside:
      history.slack = 0;
      history.reversals = 0;
      mode = guards_.modes.ModeOf(place, crossing.value, 0);
      break;
    default:
      mode = guards_.modes.ModeOf(place, border, 0);
      break;
  }
  const bool on_a_side = crossing.kind == Kind::kLocated || crossing.kind == Kind::kOnBorder;
  Flip(place, mode, on_a_side ? direction : 0);
  // A kink that the solver's own error keeps crossing gets that much hysteresis. So does a jump
  // beside a root at zero, which is a kink in sign(x)*sqrt(abs(x)).
  if ((each.role == Role::kKink || (each.role == Role::kJump && edges_.any())) &&
      history.small_returns >= kFewSmallReturns && on_a_side) {
    guards_.modes.Bound(place, -direction) -= direction * guards_.Tolerance(place);
  }
}

void Switches::NoteArrival(const Crossing& crossing, Outcome& outcome) {
  GuardHistory& history = guards_.histories[crossing.place];
  const double away = guards_.point.elapsed() - history.flipped_at;
  const bool small =
      crossing.direction == -history.direction &&
      crossing.speed * away < codegen::kSmallExcursion * guards_.Tolerance(crossing.place);
  history.small_returns = small ? std::min(history.small_returns + 1, kFewSmallReturns) : 0;
  // What is continuous across a switch is no less so for chatter in its rounding errors.
  const bool chatters = small && guards_.Of(crossing.place).role != Role::kKink;
  const bool is_instant = chatters && away < SameInstant(guards_.point.elapsed());
  history.instant_returns = is_instant ? history.instant_returns + 1 : 0;
  if (!chatters) return;
  ++small_returns_;
  chattering_place_ = crossing.place;
  if (history.instant_returns > kMostInstantReturns) outcome.fault = BlameChatter();
}

void Switches::Flip(std::int64_t place, double mode, int direction) {
  const Role role = guards_.Of(place).role;
  if (role == Role::kJump || role == Role::kKink) Count();
  // Its tolerance follows its last few excursions.
  if (guards_.histories[place].flipped_at != guards_.point.elapsed() && direction != 0 &&
      !guards_.histories[place].on_border) {
    guards_.peaks[place] *= codegen::kShareOfPeak;
  }
  guards_.modes.Enter(place, mode);
  guards_.histories[place].direction = static_cast<std::int8_t>(direction);
  guards_.histories[place].flipped_at = guards_.point.elapsed();
  if (!std::exchange(guards_.histories[place].on_border, true)) on_border_.push_back(place);
}

void Switches::Count() {
  if (std::exchange(counted_at_, guards_.point.elapsed()) != guards_.point.elapsed()) ++count_;
}

// Each side has sent the guard to the other.
void Switches::ResolveConflict(const Workspace& workspace, const Crossing& crossing,
                               Outcome& outcome) {
  const std::int64_t place = crossing.place;
  const codegen::Program& program = workspace.program();
  GuardHistory& history = guards_.histories[place];
  history.reversals = 1;
  guards_.WidenTolerance(place,
                         kRoundingOfTravel * history.speed_below * guards_.problem.grid().span);
  if (guards_.Of(place).role == Role::kJump && !program.variant.sliding) {
    outcome.needs_sliding = true;
    return;
  }
  history.reversals = 0;
  if (program.system.switches[guards_.modes.SwitchAt(place)].mix == expr::kNoNode) {
    // Only noise can do that to a switch that does not steer its own guard.
    if (!WidenSlack(place)) outcome.fault = Blame();
    return;
  }
  history.border = guards_.modes.Bound(place, crossing.direction);
  Flip(place, std::max(guards_.modes.mode(place), guards_.modes.Beyond(place, crossing.direction)),
       0);
  guards_.sliding[place] = 1;
  const double drift = kMostDrift * guards_.Tolerance(place) + 2 * history.slack;
  for (const int side : {-1, 1}) guards_.modes.Bound(place, side) = history.border + side * drift;
  guards_.SnapState(place, history.border);
}

// Sliding that ends at the most drift leaves twice that as slack, so there must be room above it.
bool Switches::WidenSlack(std::int64_t place) {
  double& slack = guards_.histories[place].slack;
  const double most = 4 * kMostDrift * guards_.Tolerance(place);
  if (!(slack < most)) return false;
  slack = std::clamp(8 * slack, kTangentSlack * guards_.Tolerance(place), most);
  return true;
}

void Switches::StopSliding(std::int64_t place, int direction) {
  GuardHistory& history = guards_.histories[place];
  guards_.sliding[place] = 0;
  Flip(place, direction > 0 ? guards_.modes.mode(place) : guards_.modes.Beyond(place, -1),
       direction);
  history.slack = std::max({history.slack, 2 * std::abs(guards_.values[place] - history.border),
                            kTangentSlack * guards_.Tolerance(place)});
  history.reversals = 0;
}

// Slack is for the crossing just made, and must not blur the next.
void Switches::LeaveBorders() {
  std::erase_if(on_border_, [&](std::int64_t place) {
    GuardHistory& history = guards_.histories[place];
    const double depth = std::min(guards_.values[place] - guards_.modes.Bound(place, -1),
                                  guards_.modes.Bound(place, 1) - guards_.values[place]);
    if (history.on_border && guards_.sliding[place] == 0 && depth > guards_.Band(place)) {
      history.slack = 0;
      history.on_border = false;
    }
    return !history.on_border;
  });
}

void Switches::BeforeJump(Workspace& workspace, bool by_event) {
  if (!workspace.has_guards()) return;
  workspace.Probe();
  initial_modes_.NoteValues();
  if (!by_event) return;
  ++located_count_;
  counted_at_ = guards_.point.elapsed();
  const codegen::Layout& layout = guards_.point.layout().guards;
  slides_.clear();
  layout.ForEach([&](std::int64_t place) {
    if (guards_.sliding[place] != 0)
      slides_.push_back({place, guards_.values[place], guards_.values[place + layout.size()]});
    guards_.histories[place].reversals = 0;
  });
}

// Each new start of sliding costs some slack, so it goes on where an event has changed nothing.
std::optional<Fault> Switches::Place(Workspace& workspace) {
  if (!slides_.empty()) workspace.Call(workspace.program().kernels.probe);
  const std::int64_t first_mix = guards_.point.layout().guards.size();
  for (const auto& [place, value, mix] : std::exchange(slides_, {})) {
    const double now = std::exchange(guards_.values[place], value);
    if (now != value || guards_.values[first_mix + place] != mix) StopSliding(place, 1);
  }
  return initial_modes_.Place(workspace);
}

std::vector<double> Switches::Save(Workspace& workspace) {
  BeforeJump(workspace, /*by_event=*/true);
  for (const Slide& each : std::exchange(slides_, {})) StopSliding(each.place, 1);
  return initial_modes_.Save();
}

}  // namespace malkus::solve
