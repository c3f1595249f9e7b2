#include "server/engine/solve/switches/initial_modes.h"

#include <algorithm>

namespace malkus::solve {

constexpr double kMagnifiedMiss = 100;  // In tolerances.

void InitialModes::NoteValues() { std::ranges::copy(guards_.values, before_jump_.begin()); }

std::optional<Fault> InitialModes::Place(Workspace& workspace) {
  std::optional<Fault> fault;
  if (workspace.unknowns() == nullptr) {
    PlaceInRounds(workspace, /*solves=*/false, fault);
  } else {
    PlaceWithUnknowns(workspace, *workspace.unknowns(), fault);
  }
  saved_ = {};
  NoteValues();
  return fault;
}

// With the unknowns fixed, a guard reads only earlier modes, so each round settles at least one
// more switch. False if they do not settle.
bool InitialModes::PlaceInRounds(Workspace& workspace, bool solves, std::optional<Fault>& fault) {
  is_solving_ = solves;
  bool changed = workspace.has_guards() || solves;
  for (std::size_t round = 0; changed && round <= 2 * guards_.switches.size(); ++round) {
    if (solves) workspace.unknowns()->Linearise();
    workspace.Call(workspace.program().kernels.probe);
    if (solves && workspace.is_unsolved()) return false;
    fault.reset();  // One that was due to a wrong mode is gone in the last round.
    changed = false;
    for (Saved& each : saved_) each.taken = 0;
    for (const codegen::Switch& each : guards_.switches) {
      changed = PlaceSwitch(each, workspace.is_taylor(), fault) || changed;
    }
  }
  return !changed;
}

// Solving and placing in turn can cycle, as in y = clamp(u - 10*y, -1, 1). The solution is then
// followed with the modes of each point on its way, which is to take the equations as written.
void InitialModes::PlaceWithUnknowns(Workspace& workspace, Unknowns& unknowns,
                                     std::optional<Fault>& fault) {
  const bool is_first = !std::exchange(has_placed_, true) || guards_.point.elapsed() == 0;
  const std::vector<double> before = unknowns.Values();
  const auto as_written = [&] { PlaceInRounds(workspace, /*solves=*/false, fault); };
  const auto settles = [&] { return PlaceInRounds(workspace, /*solves=*/true, fault); };
  if (is_first) as_written();
  bool is_solved = settles();
  if (!is_solved) {
    unknowns.Set(before);
    is_solved = (is_first ? unknowns.Search(as_written)
                          : unknowns.Settle(as_written) || unknowns.Leap(as_written)) &&
                settles();
  }
  // Equations that are not linear may be singular at single points.
  if (workspace.program().algebraic.is_linear
          ? (is_first || !is_solved) && unknowns.IsSingular()
          : is_first && is_solved && unknowns.IsSingularAround(as_written)) {
    fault = BlameUnknown(workspace, Fault::Kind::kSingular);
  } else if (!is_solved) {
    fault = BlameUnknown(workspace, Fault::Kind::kNoSolution);
  }
}

bool InitialModes::PlaceSwitch(const codegen::Switch& each, bool taylor,
                               std::optional<Fault>& fault) {
  if (each.kind == Modes::Kind::kLeader) return PlaceLeader(each);
  bool changed = false;
  for (std::int64_t place = each.offset; place < each.offset + expr::ElementCount(each.size);
       ++place) {
    GuardHistory& history = guards_.histories[place];
    const double value = guards_.values[place];
    const Saved* const saved = saved_.empty() ? nullptr : TakeSaved(place);
    if (!std::isfinite(value)) {
      fault = Fault{};
    } else if (each.kind == Modes::Kind::kRoot) {
      if (saved != nullptr) guards_.WidenTolerance(place, -value);
      if (taylor || (!history.landed && value >= guards_.modes.Bound(place, -1) - history.slack))
        continue;
      if (std::optional<Fault> outside = edges_.Meet(place)) fault = outside;
    } else if (saved != nullptr) {
      changed = changed || saved->mode != guards_.modes.mode(place);
      guards_.modes.Enter(place, saved->mode);
      history = {.slack = saved->slack, .flipped_at = guards_.point.elapsed()};
    } else {
      const double band = guards_.Band(place);
      const bool outside = value < guards_.modes.Bound(place, -1) - band ||
                           value > guards_.modes.Bound(place, 1) + band;
      const bool jumped =
          guards_.sliding[place] == 0 && !(std::abs(value - before_jump_[place]) <= band);
      if (!outside && !jumped) continue;
      // A guard that has just crossed may read its own mode through an unknown, which magnifies the
      // little by which it missed its border.
      const double change = std::abs(value - before_jump_[place]);
      if (is_solving_ && history.on_border && history.flipped_at == guards_.point.elapsed() &&
          change <= kMagnifiedMiss * guards_.Tolerance(place)) {
        history.slack = std::max(history.slack, 2 * change);
        continue;
      }
      history = {.flipped_at = guards_.point.elapsed()};
      const double mode = guards_.modes.ModeOf(place, value, guards_.Band(place));
      changed = changed || mode != guards_.modes.mode(place) || guards_.sliding[place] != 0;
      guards_.sliding[place] = 0;
      guards_.modes.Enter(place, mode);
    }
  }
  return changed;
}

bool InitialModes::PlaceLeader(const codegen::Switch& each) {
  const auto leads = guards_.values.subspan(each.offset, each.size);
  const std::int64_t ahead = std::ranges::min_element(leads) - leads.begin();
  if (!(leads[ahead] < -guards_.Band(each.offset + ahead))) return false;
  guards_.modes.Enter(each.offset, static_cast<double>(ahead));
  return true;
}

std::vector<double> InitialModes::Save() const {
  std::vector<double> saved;
  guards_.point.layout().guards.ForEach([&](std::int64_t place) {
    const bool shares_mode = guards_.Of(place).kind == Modes::Kind::kLeader;
    saved.insert(saved.end(), {guards_.modes.mode(shares_mode ? guards_.Of(place).offset : place),
                               guards_.histories[place].slack, guards_.values[place]});
  });
  return saved;
}

void InitialModes::Restore(std::span<const double> saved) {
  for (; saved.size() >= 3; saved = saved.subspan(3)) {
    if (std::isfinite(saved[2]) && saved[1] >= 0) saved_.push_back({saved[2], saved[0], saved[1]});
  }
  std::ranges::stable_sort(saved_, {}, &Saved::value);
}

// The nearest in value, if that is within rounding. Guards with equal values take theirs in turn.
const InitialModes::Saved* InitialModes::TakeSaved(std::int64_t place) {
  const double value = guards_.values[place];
  auto nearest = std::ranges::lower_bound(saved_, value, {}, &Saved::value);
  if (nearest == saved_.end() ||
      (nearest != saved_.begin() && value - nearest[-1].value < nearest->value - value)) {
    --nearest;
  }
  const auto equals = std::ranges::equal_range(saved_, nearest->value, {}, &Saved::value);
  const Saved& saved = equals[std::min(equals[0].taken++, equals.size() - 1)];
  const double band = std::max(saved.slack, kRoundings * guards_.magnitudes[place]);
  const auto mode_of = [&](double x) { return guards_.modes.ModeOf(place, x, 0); };
  const bool fits = std::abs(saved.value - value) <= band && saved.mode == std::floor(saved.mode) &&
                    saved.mode >= mode_of(std::nextafter(value - band, -kInfinity)) &&
                    saved.mode <= mode_of(std::nextafter(value + band, kInfinity));
  return fits ? &saved : nullptr;
}

}  // namespace malkus::solve
