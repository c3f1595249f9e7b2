#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "server/engine/solve/state/workspace.h"
#include "server/engine/solve/switches/root_edges.h"

namespace malkus::solve {

// Gives guards their modes by their values, where no crossing tells them: at the start, after a
// jump and from a checkpoint.
class InitialModes {
 public:
  InitialModes(Guards& guards, RootEdges& edges)
      : guards_(guards), edges_(edges), before_jump_(guards.values.size(), std::nan("")) {}

  // As they were last probed.
  void NoteValues();
  // Puts each guard that has jumped since, or is outside its region, in the region of its value.
  // At first every guard counts as having jumped.
  std::optional<Fault> Place(Workspace& workspace);

  // The mode, slack and value of each guard.
  std::vector<double> Save() const;
  // The next Place() gives each guard the mode of a saved one that had its value. So the guards
  // need not be those that were saved: another version of Malkus, or other equations, have others.
  void Restore(std::span<const double> saved);

 private:
  struct Saved {
    double value;
    double mode;
    double slack;
    std::size_t taken = 0;  // In this round, of those with this value, if it is the first.
  };

  const Saved* TakeSaved(std::int64_t place);
  // Whether a mode has changed.
  bool PlaceInRounds(Workspace& workspace, bool solves, std::optional<Fault>& fault);
  void PlaceWithUnknowns(Workspace& workspace, Unknowns& unknowns, std::optional<Fault>& fault);
  bool PlaceSwitch(const codegen::Switch& each, bool taylor, std::optional<Fault>& fault);
  bool PlaceLeader(const codegen::Switch& each);

  Guards& guards_;
  RootEdges& edges_;
  std::vector<Saved> saved_;         // By value, and then in the guards' order.
  std::vector<double> before_jump_;  // NaN for a guard that is to be placed afresh.
  bool is_solving_ = false;          // For the unknowns, in the rounds under way.
  bool has_placed_ = false;          // A system with unknowns.
};

}  // namespace malkus::solve
