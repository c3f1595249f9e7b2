#include "server/solve/switches.h"

#include <algorithm>
#include <cmath>

#include "server/solve/rounding.h"

namespace malkus::solve {
namespace {

using Role = codegen::Switch::Role;
using Kind = Crossing::Kind;

// A sliding guard that has drifted by this many tolerances is let go, and finds its way back. No
// guard is forgiven more than this either.
constexpr double kMostDrift = 10;
// Sliding ends at a tangency, where the sign of the guard's slope is noise. The dip that follows is
// of second order in the tolerance, so this share of it hides the dip.
constexpr double kTangentSlack = 1e-4;
// So many returns to a border from excursions within the solver's error are chatter, if at their
// pace the run would need more than kHopeless of them.
constexpr int kManySmallReturns = 2000;
constexpr int kFewSmallReturns = 16;
constexpr double kSmallExcursion = 100;  // Tolerances.
constexpr double kHopeless = 1e7;
// So many returns within the rounding of the time are a pile-up.
constexpr int kManyInstantReturns = 8;
// Intervals between events that have shrunk by this factor are on their way to one.
constexpr double kShrunken = 1e-2;
// A watch's window is 10 to 60 wide. Steps that move the argument by this much resolve it.
constexpr double kWatchedChange = 1;
// No whole number of such steps ends on the pole itself.
constexpr double kShareOfWayToPole = 0.29;

}  // namespace

Switches::Switches(const codegen::SmoothSystem& system, const Problem& problem, Point& point)
    : switches_(system.switches),
      problem_(problem),
      point_(point),
      sliding_(point.guards(Point::PerGuard::kSliding)),
      values_(point.guards(Point::PerGuard::kValue)),
      magnitudes_(point.guards(Point::PerGuard::kMagnitude)),
      cells_(system, problem, point),
      histories_(values_.size()),
      finder_(problem, cells_, histories_),
      before_jump_(values_.size(), std::nan("")) {}

Fault Switches::FaultAt(Fault::Kind kind, std::int64_t place) const {
  return {kind, cells_.SwitchAt(place), place % point_.layout().guards.size() - Of(place).offset};
}

Switches::Outcome Switches::Cross(const Workspace& workspace) {
  Outcome outcome{.longest_step = kInfinity};
  passed_zero_.clear();
  const Crossing* new_leader = nullptr;
  // Which way a condition leaves its border is known only once the rates are settled.
  const bool unsettled = std::ranges::any_of(finder_.crossings(), [&](const Crossing& crossing) {
    return crossing.kind != Kind::kLocated && Of(crossing.place).role == Role::kJump;
  });
  for (const Crossing& crossing : finder_.crossings()) {
    const Role role = Of(crossing.place).role;
    outcome.is_clean = outcome.is_clean && crossing.kind == Kind::kLocated &&
                       (role == Role::kJump || role == Role::kKink || role == Role::kEvent) &&
                       Of(crossing.place).cells != Cells::Kind::kRoot;
    if (unsettled && role == Role::kEvent) continue;
    if (crossing.kind == Kind::kLocated) ++located_count_;
    // Of the elements that overtake an array's leader, the fastest leads.
    if (Of(crossing.place).cells == Cells::Kind::kLeader) {
      if (new_leader != nullptr && &Of(new_leader->place) == &Of(crossing.place) &&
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

void Switches::CrossOne(const Workspace& workspace, const Crossing& crossing, Outcome& outcome) {
  const std::int64_t place = crossing.place;
  const std::int64_t guards = point_.layout().guards.size();
  const codegen::Switch& each = Of(place);
  if (crossing.kind == Kind::kUndefined) {
    outcome.at_edge = workspace.is_taylor();
    if (!outcome.at_edge) outcome.fault = Fault{};
  } else if (crossing.kind == Kind::kAhead) {
    outcome.longest_step = std::min(outcome.longest_step, kShareOfWayToPole / crossing.speed);
  } else if (crossing.kind == Kind::kTrapped) {
    outcome.fault = FaultAt(Fault::Kind::kPileUp, place);
  } else if (place >= guards) {
    if (sliding_[place - guards] == 0) return;
    const bool at_once = histories_[place - guards].flipped_at == point_.elapsed();
    if (at_once && !WidenSlack(place - guards)) outcome.fault = Blame();
    StopSliding(place - guards, crossing.direction);
  } else if (sliding_[place] != 0) {
    StopSliding(place, crossing.direction);
    histories_[place].slack = 0;
  } else if (each.cells == Cells::Kind::kRoot) {
    outcome.at_edge = histories_[place].landed = workspace.is_taylor();
    if (outcome.at_edge) return;
    if (crossing.kind == Kind::kLocated && cells_.Bound(place, -1) < 0) {
      // CVODE may have drifted here. The rates themselves decide, at the start of the next step.
      histories_[place].slack = -1e-3 * cells_.Bound(place, -1);
      return;
    }
    outcome.fault = MeetEdge(place);
  } else if (each.cells == Cells::Kind::kLeader) {
    const double miss = crossing.kind == Kind::kLocated ? values_[place] : 0;
    const auto old_leader = static_cast<std::int64_t>(cells_.mode(each.offset));
    histories_[each.offset + old_leader].slack = 2 * std::abs(miss) + crossing.noise;
    cells_.Enter(place, static_cast<double>(place - each.offset));
    Count();
  } else {
    CrossBorder(workspace, crossing, outcome);
  }
}

void Switches::CrossBorder(const Workspace& workspace, const Crossing& crossing, Outcome& outcome) {
  const std::int64_t place = crossing.place;
  const int direction = crossing.direction;
  const codegen::Switch& each = Of(place);
  GuardHistory& history = histories_[place];
  const double border = cells_.Bound(place, direction);
  double mode = cells_.Beyond(place, direction);
  if (each.role == Role::kWatch && crossing.speed > 0) {
    outcome.longest_step = std::min(outcome.longest_step, kWatchedChange / crossing.speed);
  }
  const bool arrives = crossing.kind == Kind::kLocated ||
                       (crossing.kind == Kind::kOnBorder && history.flipped_at != point_.elapsed());
  if (arrives && each.role == Role::kEvent && each.cells == Cells::Kind::kSign &&
      cells_.mode(place) != 0) {
    passed_zero_.push_back(place);
  }
  if (arrives) outcome.fault = NoteReturn(crossing, workspace.is_taylor());
  // abs(x) seems to run on below zero where x crosses. A condition must not see that, so it goes
  // only as far as the border, and the next step decides.
  const bool may_turn =
      !each.reads.empty() && std::ranges::any_of(finder_.crossings(), [&](const Crossing& other) {
        return std::ranges::count(each.reads, cells_.SwitchAt(other.place)) > 0;
      });
  const bool leaves_zero = each.may_stick && cells_.mode(place) == 0;
  switch (crossing.kind) {
    case Kind::kLocated:
      if (each.may_stick || may_turn) mode = cells_.CellOf(place, border, 0);
      history.slack = 2 * std::abs(values_[place] - border) + crossing.noise;
      history.reversals = 0;
      break;
    case Kind::kOnBorder:
      if (cells_.CellOf(place, border, 0) == cells_.mode(place)) {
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
      mode = cells_.CellOf(place, crossing.value, 0);
      break;
    default:
      mode = cells_.CellOf(place, border, 0);
      break;
  }
  const bool on_a_side = crossing.kind == Kind::kLocated || crossing.kind == Kind::kOnBorder;
  history.bounced = history.fired && crossing.kind == Kind::kOnBorder;
  Flip(place, mode, on_a_side ? direction : 0);
  // A kink that the solver's own error keeps crossing gets that much hysteresis.
  if (each.role == Role::kKink && history.small_returns >= kFewSmallReturns && on_a_side) {
    cells_.Bound(place, -direction) -= direction * Tolerance(place);
  }
  history.fired = each.role == Role::kEvent &&
                  (each.may_stick ? leaves_zero : crossing.kind == Kind::kLocated && !may_turn);
  if (history.fired) finder_.Recheck(place);
}

std::optional<Fault> Switches::NoteReturn(const Crossing& crossing, bool taylor) {
  GuardHistory& history = histories_[crossing.place];
  const double t = point_.elapsed();
  const double away = t - history.flipped_at;
  const bool returns = crossing.direction == -history.direction;
  const bool small = returns && crossing.speed * away < kSmallExcursion * Tolerance(crossing.place);
  history.instant_returns =
      returns && away < 256 * SameInstant(t) ? history.instant_returns + 1 : 0;
  history.small_returns = small ? history.small_returns + 1 : 0;
  if (history.small_returns <= 1) history.small_since = t;
  bool endless = history.instant_returns >= kManyInstantReturns;
  if (history.small_returns >= kManySmallReturns) {
    const double pace = (t - history.small_since) / kManySmallReturns;
    endless = endless || problem_.grid().span - t > kHopeless * pace;
    history.small_returns = 0;
  }
  const Role role = Of(crossing.place).role;
  // A Taylor step resolves a bounce however small. CVODE resolves nothing below the tolerance, and
  // might turn the ball the wrong way.
  history.longest_away = std::max(history.longest_away, away);
  const bool resolved = taylor && crossing.kind == Kind::kLocated;
  if (!resolved && history.bounced && small && away < kShrunken * history.longest_away) {
    endless = true;
  }
  // What is continuous across a switch is no less so for chatter in its rounding errors.
  if (!endless || (role != Role::kJump && role != Role::kEvent)) return std::nullopt;
  return FaultAt(role == Role::kEvent ? Fault::Kind::kPileUp : Fault::Kind::kChatter,
                 crossing.place);
}

void Switches::Flip(std::int64_t place, double mode, int direction) {
  const Role role = Of(place).role;
  if (role == Role::kJump || role == Role::kKink) Count();
  cells_.Enter(place, mode);
  histories_[place].direction = static_cast<std::int8_t>(direction);
  histories_[place].flipped_at = point_.elapsed();
  if (!std::exchange(histories_[place].on_border, true)) on_border_.push_back(place);
}

void Switches::Count() {
  if (std::exchange(counted_at_, point_.elapsed()) != point_.elapsed()) ++count_;
}

// Each side has sent the guard to the other.
void Switches::ResolveConflict(const Workspace& workspace, const Crossing& crossing,
                               Outcome& outcome) {
  const std::int64_t place = crossing.place;
  const codegen::Program& program = workspace.program();
  GuardHistory& history = histories_[place];
  history.reversals = 1;
  if (Of(place).role == Role::kJump && !program.variant.sliding) {
    outcome.needs_sliding = true;
    return;
  }
  history.reversals = 0;
  if (program.system.switches[cells_.SwitchAt(place)].mix == expr::kNoNode) {
    // Only noise can do that to a switch that does not steer its own guard.
    if (!WidenSlack(place)) outcome.fault = Blame();
    return;
  }
  history.border = cells_.Bound(place, crossing.direction);
  Flip(place, std::max(cells_.mode(place), cells_.Beyond(place, crossing.direction)), 0);
  sliding_[place] = 1;
  const double drift = kMostDrift * Tolerance(place) + 2 * history.slack;
  for (const int side : {-1, 1}) cells_.Bound(place, side) = history.border + side * drift;
  SnapState(place, history.border);
}

bool Switches::WidenSlack(std::int64_t place) {
  double& slack = histories_[place].slack;
  slack = std::max(8 * slack, kTangentSlack * Tolerance(place));
  return slack <= kMostDrift * Tolerance(place);
}

void Switches::StopSliding(std::int64_t place, int direction) {
  GuardHistory& history = histories_[place];
  sliding_[place] = 0;
  Flip(place, direction > 0 ? cells_.mode(place) : cells_.Beyond(place, -1), direction);
  history.slack = std::max({history.slack, 2 * std::abs(values_[place] - history.border),
                            kTangentSlack * Tolerance(place)});
  history.reversals = 0;
}

// A variable that is itself the guard is put exactly on the border, so that it reads 0, not 1e-17.
void Switches::SnapState(std::int64_t place, double value) {
  const codegen::Switch& each = Of(place);
  if (each.state_offset >= 0) point_.state()[each.state_offset + place - each.offset] = value;
}

// The root is clamped, so its base may stray below zero by the solver's error, but no further.
std::optional<Fault> Switches::MeetEdge(std::int64_t place) {
  double allowed = codegen::kTolerancesBelowEdge * Tolerance(place);
  if (std::exchange(histories_[place].landed, false)) {
    allowed = std::max(allowed, -4 * values_[place]);
  }
  if (values_[place] < -allowed / 2) return FaultAt(Fault::Kind::kOutsideRoot, place);
  if (cells_.Bound(place, -1) == 0) at_edge_.push_back(place);
  cells_.Bound(place, -1) = -allowed;
  if (values_[place] < allowed) SnapState(place, 0);
  return std::nullopt;
}

// A base that is well clear of zero again is watched for its next arrival there.
void Switches::LeaveEdges() {
  std::erase_if(at_edge_, [&](std::int64_t place) {
    const bool clear = values_[place] > -cells_.Bound(place, -1);
    if (clear) cells_.Bound(place, -1) = histories_[place].slack = 0;
    return clear;
  });
}

// Slack is for the crossing just made, and must not blur the next.
void Switches::LeaveBorders() {
  std::erase_if(on_border_, [&](std::int64_t place) {
    GuardHistory& history = histories_[place];
    const double depth =
        std::min(values_[place] - cells_.Bound(place, -1), cells_.Bound(place, 1) - values_[place]);
    if (history.on_border && sliding_[place] == 0 && depth > Band(place)) {
      history.slack = 0;
      history.on_border = false;
    }
    return !history.on_border;
  });
}

void Switches::BeforeJump(Workspace& workspace, bool by_event) {
  if (!workspace.has_guards()) return;
  workspace.Probe();
  std::ranges::copy(values_, before_jump_.begin());
  if (!by_event) return;
  ++located_count_;
  counted_at_ = point_.elapsed();
  point_.layout().guards.ForEach([&](std::int64_t place) {
    if (sliding_[place] != 0) StopSliding(place, 1);
    histories_[place].reversals = 0;
  });
}

// A guard reads only earlier modes, so each round settles at least one more switch.
std::optional<Fault> Switches::Place(Workspace& workspace) {
  std::optional<Fault> fault;
  bool changed = workspace.has_guards();
  for (std::size_t round = 0; changed && round <= 2 * switches_.size(); ++round) {
    workspace.Probe();
    fault.reset();  // One that was due to a wrong mode is gone in the last round.
    changed = false;
    for (const codegen::Switch& each : switches_) {
      changed = PlaceSwitch(each, workspace.is_taylor(), fault) || changed;
    }
  }
  std::ranges::copy(values_, before_jump_.begin());
  return fault;
}

bool Switches::PlaceSwitch(const codegen::Switch& each, bool taylor, std::optional<Fault>& fault) {
  if (each.cells == Cells::Kind::kLeader) return PlaceLeader(each);
  bool changed = false;
  for (std::int64_t place = each.offset; place < each.offset + expr::ElementCount(each.size);
       ++place) {
    GuardHistory& history = histories_[place];
    const double value = values_[place];
    if (!std::isfinite(value)) {
      fault = Fault{};
    } else if (each.cells == Cells::Kind::kRoot) {
      if (taylor || (!history.landed && value >= cells_.Bound(place, -1) - history.slack)) continue;
      if (std::optional<Fault> outside = MeetEdge(place)) fault = outside;
    } else {
      const double band = Band(place);
      const bool outside =
          value < cells_.Bound(place, -1) - band || value > cells_.Bound(place, 1) + band;
      const bool jumped = sliding_[place] == 0 && !(std::abs(value - before_jump_[place]) <= band);
      if (!outside && !jumped) continue;
      history = {.flipped_at = point_.elapsed()};
      const double mode = cells_.CellOf(place, value, Band(place));
      changed = changed || mode != cells_.mode(place) || sliding_[place] != 0;
      sliding_[place] = 0;
      cells_.Enter(place, mode);
    }
  }
  return changed;
}

bool Switches::PlaceLeader(const codegen::Switch& each) {
  const auto leads = values_.subspan(each.offset, each.size);
  const std::int64_t ahead = std::ranges::min_element(leads) - leads.begin();
  if (!(leads[ahead] < -Band(each.offset + ahead))) return false;
  cells_.Enter(each.offset, static_cast<double>(ahead));
  return true;
}

std::vector<double> Switches::Save(Workspace& workspace) {
  BeforeJump(workspace, /*by_event=*/true);
  std::vector<double> saved;
  point_.layout().guards.ForEach([&](std::int64_t place) {
    const bool shares_mode = Of(place).cells == Cells::Kind::kLeader;
    saved.insert(saved.end(), {cells_.mode(shares_mode ? Of(place).offset : place),
                               histories_[place].slack, values_[place]});
  });
  return saved;
}

bool Switches::Restore(std::span<const double> saved) {
  bool valid = std::ssize(saved) == 3 * point_.layout().guards.element_count();
  point_.layout().guards.ForEach([&](std::int64_t place) {
    valid = valid && cells_.IsMode(place, saved[0]) && saved[1] >= 0;
    if (!valid) return;
    cells_.Enter(place, saved[0]);
    histories_[place] = {.slack = saved[1], .flipped_at = point_.elapsed()};
    before_jump_[place] = saved[2];
    saved = saved.subspan(3);
  });
  return valid;
}

}  // namespace malkus::solve
