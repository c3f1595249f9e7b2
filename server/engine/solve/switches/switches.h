#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "server/engine/solve/switches/crossings.h"
#include "server/engine/solve/switches/initial_modes.h"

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
  };

  // The system must outlive this.
  Switches(const codegen::SmoothSystem& system, const Problem& problem, Point& point);

  Guards& guards() { return guards_; }

  // See CrossingFinder::Find.
  [[gnu::always_inline]] double FindCrossings(Workspace& workspace, double h, bool ends_on_time) {
    guards_.NotePeaks();
    if (edges_.any()) edges_.Leave();
    if (!on_border_.empty()) LeaveBorders();
    return finder_.Find(workspace, h, ends_on_time, located_count_);
  }
  bool has_crossings() const { return !finder_.crossings().empty(); }
  void ForgetCrossings() { finder_.Clear(); }

  // Changes the modes of the crossings found, once the point is there.
  Outcome Cross(Workspace& workspace);
  // The places of the signs in events' conditions that the last Cross() took through zero.
  std::span<const std::int64_t> passed_zero() const { return passed_zero_; }

  // Notes the guards' values, before modes or the state jump. An event also ends the sliding
  // that it disturbs, which resumes by itself where it still holds.
  void BeforeJump(Workspace& workspace, bool by_event);
  std::optional<Fault> Place(Workspace& workspace);

  // The instants after the start at which switches changed the rates.
  std::int64_t count() const { return count_; }
  // How often jumps and events' guards have come back to their borders from within the solver's
  // own error, and the last one that did.
  std::int64_t small_returns() const { return small_returns_; }
  Fault BlameChatter() const { return guards_.FaultAt(Fault::Kind::kChatter, chattering_place_); }
  // The switch that crossed last, for when the run makes no progress.
  Fault Blame() const { return guards_.FaultAt(Fault::Kind::kChatter, last_place_); }

  // For checkpoints. Save() ends all sliding.
  std::vector<double> Save(Workspace& workspace);
  void Restore(std::span<const double> saved) { initial_modes_.Restore(saved); }

 private:
  void CrossOne(Workspace& workspace, const Crossing& crossing, Outcome& outcome);
  void CrossBorder(const Workspace& workspace, const Crossing& crossing, Outcome& outcome);
  void NoteArrival(const Crossing& crossing, Outcome& outcome);
  void Count();
  void Flip(std::int64_t place, double mode, int direction);
  void ResolveConflict(const Workspace& workspace, const Crossing& crossing, Outcome& outcome);
  bool WidenSlack(std::int64_t place);
  void StopSliding(std::int64_t place, int direction);
  void LeaveBorders();

  Guards guards_;
  CrossingFinder finder_;
  RootEdges edges_{guards_};
  InitialModes initial_modes_{guards_, edges_};
  std::vector<std::int64_t> passed_zero_;
  std::vector<std::int64_t> on_border_;  // Guards that have flipped and may still have slack.
  std::int64_t located_count_ = 0;
  std::int64_t count_ = 0;
  double counted_at_ = 0;
  std::int64_t last_place_ = 0;
  std::int64_t small_returns_ = 0;
  std::int64_t chattering_place_ = 0;
  // The guards that slid as an event fired, until the next Place().
  struct Slide {
    std::int64_t place;
    double value;
    double mix;
  };
  std::vector<Slide> slides_;
};

}  // namespace malkus::solve
