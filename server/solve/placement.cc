#include "server/solve/placement.h"

#include <algorithm>

namespace malkus::solve {

void Placement::NoteValues() { std::ranges::copy(guards_.values, before_jump_.begin()); }

// A guard reads only earlier modes, so each round settles at least one more switch.
std::optional<Fault> Placement::Place(Workspace& workspace) {
  std::optional<Fault> fault;
  bool changed = workspace.has_guards();
  for (std::size_t round = 0; changed && round <= 2 * guards_.switches.size(); ++round) {
    workspace.Probe();
    fault.reset();  // One that was due to a wrong mode is gone in the last round.
    changed = false;
    for (const codegen::Switch& each : guards_.switches) {
      changed = PlaceSwitch(each, workspace.is_taylor(), fault) || changed;
    }
  }
  NoteValues();
  return fault;
}

bool Placement::PlaceSwitch(const codegen::Switch& each, bool taylor, std::optional<Fault>& fault) {
  if (each.cells == Cells::Kind::kLeader) return PlaceLeader(each);
  bool changed = false;
  for (std::int64_t place = each.offset; place < each.offset + expr::ElementCount(each.size);
       ++place) {
    GuardHistory& history = guards_.histories[place];
    const double value = guards_.values[place];
    if (!std::isfinite(value)) {
      fault = Fault{};
    } else if (each.cells == Cells::Kind::kRoot) {
      if (taylor || (!history.landed && value >= guards_.cells.Bound(place, -1) - history.slack))
        continue;
      if (std::optional<Fault> outside = edges_.Meet(place)) fault = outside;
    } else {
      const double band = guards_.Band(place);
      const bool outside = value < guards_.cells.Bound(place, -1) - band ||
                           value > guards_.cells.Bound(place, 1) + band;
      const bool jumped =
          guards_.sliding[place] == 0 && !(std::abs(value - before_jump_[place]) <= band);
      if (!outside && !jumped) continue;
      history = {.flipped_at = guards_.point.elapsed()};
      const double mode = guards_.cells.CellOf(place, value, guards_.Band(place));
      changed = changed || mode != guards_.cells.mode(place) || guards_.sliding[place] != 0;
      guards_.sliding[place] = 0;
      guards_.cells.Enter(place, mode);
    }
  }
  return changed;
}

bool Placement::PlaceLeader(const codegen::Switch& each) {
  const auto leads = guards_.values.subspan(each.offset, each.size);
  const std::int64_t ahead = std::ranges::min_element(leads) - leads.begin();
  if (!(leads[ahead] < -guards_.Band(each.offset + ahead))) return false;
  guards_.cells.Enter(each.offset, static_cast<double>(ahead));
  return true;
}

std::vector<double> Placement::Save() const {
  std::vector<double> saved;
  guards_.point.layout().guards.ForEach([&](std::int64_t place) {
    const bool shares_mode = guards_.Of(place).cells == Cells::Kind::kLeader;
    saved.insert(saved.end(), {guards_.cells.mode(shares_mode ? guards_.Of(place).offset : place),
                               guards_.histories[place].slack, guards_.values[place]});
  });
  return saved;
}

bool Placement::Restore(std::span<const double> saved) {
  bool valid = std::ssize(saved) == 3 * guards_.point.layout().guards.element_count();
  guards_.point.layout().guards.ForEach([&](std::int64_t place) {
    valid = valid && guards_.cells.IsMode(place, saved[0]) && saved[1] >= 0;
    if (!valid) return;
    guards_.cells.Enter(place, saved[0]);
    guards_.histories[place] = {.slack = saved[1], .flipped_at = guards_.point.elapsed()};
    before_jump_[place] = saved[2];
    saved = saved.subspan(3);
  });
  return valid;
}

}  // namespace malkus::solve
