#include "server/engine/solve/switches/chatter.h"

#include <algorithm>

#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// So many returns to a border from excursions within the solver's error are chatter, if at their
// pace the run would need more than kHopeless of them.
constexpr int kManySmallReturns = 2000;
constexpr double kSmallExcursion = 100;  // Tolerances.
constexpr double kHopeless = 1e7;
// So many returns within the rounding of the time are a pile-up.
constexpr int kManyInstantReturns = 8;

}  // namespace

std::optional<Fault> NoteArrival(Guards& guards, const Crossing& crossing) {
  GuardHistory& history = guards.histories[crossing.place];
  const double t = guards.point.elapsed();
  const double away = t - history.flipped_at;
  const bool returns = crossing.direction == -history.direction;
  const bool small =
      returns && crossing.speed * away < kSmallExcursion * guards.Tolerance(crossing.place);
  history.instant_returns =
      returns && away < 256 * SameInstant(t) ? history.instant_returns + 1 : 0;
  history.small_returns = small ? history.small_returns + 1 : 0;
  if (history.small_returns <= 1) history.small_since = t;
  bool endless = history.instant_returns >= kManyInstantReturns;
  if (history.small_returns >= kManySmallReturns) {
    const double pace = (t - history.small_since) / kManySmallReturns;
    endless = endless || guards.problem.grid().span - t > kHopeless * pace;
    history.small_returns = 0;
  }
  using Role = codegen::Switch::Role;
  const Role role = guards.Of(crossing.place).role;
  // What is continuous across a switch is no less so for chatter in its rounding errors.
  if (!endless || (role != Role::kJump && role != Role::kEvent)) return std::nullopt;
  return guards.FaultAt(role == Role::kEvent ? Fault::Kind::kPileUp : Fault::Kind::kChatter,
                        crossing.place);
}

}  // namespace malkus::solve
