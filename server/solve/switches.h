#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "server/solve/cells.h"
#include "server/solve/crossings.h"
#include "server/solve/fault.h"

namespace malkus::solve {

// Keeps the modes of a run's switches right: at the start, at crossings and after jumps.
//
// A guard that has just crossed is on its border, where its first derivative that is not negligible
// decides the side. If each side sends it to the other, the state slides along the border until
// the mix of the two sides leaves [0, 1].
class Switches {
 public:
  struct Outcome {
    std::optional<Fault> fault;
    bool needs_sliding = false;  // The program cannot slide, and must be replaced by one that can.
    bool at_edge = false;        // A root has reached zero, where it has no series.
    bool is_clean = true;        // Only jumps, kinks and conditions were met, and each was located.
    double longest_step = 0;     // That resolves what a watch announced; infinite if there is none.
  };

  // The system must outlive this.
  Switches(const codegen::SmoothSystem& system, const Problem& problem, Point& point);

  // See CrossingFinder::Find.
  double FindCrossings(Workspace& workspace, double h, bool ends_on_time) {
    if (!at_edge_.empty()) LeaveEdges();
    if (!on_border_.empty()) LeaveBorders();
    return finder_.Find(workspace, h, ends_on_time, located_count_);
  }
  bool has_crossings() const { return !finder_.crossings().empty(); }
  void ForgetCrossings() { finder_.Clear(); }

  // Changes the modes of the crossings found, once the point is there.
  Outcome Cross(const Workspace& workspace);
  // The places of the signs in events' conditions that the last Cross() took through zero.
  std::span<const std::int64_t> passed_zero() const { return passed_zero_; }

  // Notes the guards' values, before modes or the state jump. An event also ends all sliding,
  // which resumes by itself where it still holds.
  void BeforeJump(Workspace& workspace, bool by_event);
  // Puts each guard that has jumped since, or is outside its cell, in the cell of its value.
  // At first every guard counts as having jumped.
  std::optional<Fault> Place(Workspace& workspace);

  // The instants after the start at which switches changed the rates.
  std::int64_t count() const { return count_; }
  // The switch that crossed last, for when the run makes no progress.
  Fault Blame() const { return FaultAt(Fault::Kind::kChatter, last_place_); }

  // For checkpoints: the mode and slack of each guard. Save() ends all sliding.
  std::vector<double> Save(Workspace& workspace);
  bool Restore(std::span<const double> saved);

 private:
  const codegen::Switch& Of(std::int64_t place) const { return switches_[cells_.SwitchAt(place)]; }
  Fault FaultAt(Fault::Kind kind, std::int64_t place) const;
  double Band(std::int64_t place) const { return BandOf(histories_[place], magnitudes_[place]); }
  double Tolerance(std::int64_t place) const { return problem_.Tolerance(magnitudes_[place]); }

  void CrossOne(const Workspace& workspace, const Crossing& crossing, Outcome& outcome);
  void CrossBorder(const Workspace& workspace, const Crossing& crossing, Outcome& outcome);
  std::optional<Fault> NoteReturn(const Crossing& crossing, bool taylor);
  void Count();
  void Flip(std::int64_t place, double mode, int direction);
  void ResolveConflict(const Workspace& workspace, const Crossing& crossing, Outcome& outcome);
  bool WidenSlack(std::int64_t place);
  void StopSliding(std::int64_t place, int direction);
  void SnapState(std::int64_t place, double value);
  std::optional<Fault> MeetEdge(std::int64_t place);
  void LeaveEdges();
  void LeaveBorders();
  bool PlaceSwitch(const codegen::Switch& each, bool taylor, std::optional<Fault>& fault);
  bool PlaceLeader(const codegen::Switch& each);

  const std::vector<codegen::Switch>& switches_;
  const Problem& problem_;
  Point& point_;
  std::span<double> sliding_;
  std::span<double> values_;
  std::span<double> magnitudes_;
  Cells cells_;
  std::vector<GuardHistory> histories_;
  CrossingFinder finder_;
  std::vector<double> before_jump_;  // NaN for a guard that is to be placed afresh.
  std::vector<std::int64_t> passed_zero_;
  std::vector<std::int64_t> at_edge_;
  std::vector<std::int64_t> on_border_;  // Guards that have flipped and may still have slack.
  std::int64_t located_count_ = 0;
  std::int64_t count_ = 0;
  double counted_at_ = 0;
  std::int64_t last_place_ = 0;
};

}  // namespace malkus::solve
