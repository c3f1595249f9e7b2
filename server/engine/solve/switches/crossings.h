#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "server/engine/solve/state/workspace.h"
#include "server/engine/solve/switches/first_root.h"
#include "server/engine/solve/switches/guard_history.h"
#include "server/engine/solve/switches/modes.h"

namespace malkus::solve {

// A guard that leaves its region.
struct Crossing {
  enum class Kind : std::uint8_t {
    kLocated,    // Within the step. The other kinds are at its start:
    kOnBorder,   // it is on a border and moves outwards;
    kOutside,    // it has jumped out;
    kAtRest,     // it rests on a border that belongs to another region;
    kUndefined,  // it is not a number.
  };

  Kind kind = Kind::kLocated;
  std::int64_t place = 0;
  int direction = 0;  // 1 through the upper bound, -1 through the lower.
  double value = 0;   // Of the guard, unless it is located.
  double speed = 0;   // Outwards.
  double noise = 0;   // The rounding error of its polynomial there.
};

// Finds the first crossings of a step from the guards' polynomials.
class CrossingFinder {
 public:
  CrossingFinder(const Modes& modes, std::vector<GuardHistory>& histories)
      : modes_(modes), histories_(histories) {}

  // Returns how much of the proposed step h may be taken, which is 0 if crossings are due at once.
  // A guard that reaches its border with the first, to within its error, crosses with it. So does
  // one that reaches it at h, if the step `ends_on_time`, as at a periodic event.
  // `located_count` counts the instants with located crossings or events so far.
  [[gnu::always_inline]] double Find(Workspace& workspace, double h, bool ends_on_time,
                                     std::int64_t located_count) {
    crossings_.clear();
    if (!workspace.has_guards()) return h;
    const double window = SameInstant(workspace.point().elapsed() + h);
    if (workspace.Screen(h + window)) return h;
    if (const double end = FindSteady(workspace, h, window); end > 0) return end;
    return FindAny(workspace, h, window, ends_on_time, located_count);
  }

  std::span<const Crossing> crossings() const { return crossings_; }
  void Clear() { crossings_.clear(); }

 private:
  struct Candidate : RootSearch {
    std::int64_t place = 0;
    int direction = 0;
    int deflation = 0;  // The power of t that has been divided out of g,
    double unit = 1;    // as has this.
  };

  std::span<Candidate> candidates() { return {candidates_.data(), candidate_count_}; }
  // For a sole suspect that is steady: see steady_root.h. 0 if there is no such.
  double FindSteady(const Workspace& workspace, double h, double window);
  double FindAny(const Workspace& workspace, double h, double window, bool ends_on_time,
                 std::int64_t located_count);
  void ExamineSuspects(const Workspace& workspace, double h, std::int64_t located_count);
  void Examine(const Workspace& workspace, std::int64_t place, double h,
               std::int64_t located_count);
  // Whether it leaves the border inwards, and so remains a candidate.
  bool ExamineBorder(Candidate& candidate, double value, double band, double h, bool may_rest);
  // Shortens h to the first root, and returns whose it is, if anyone's.
  const Candidate* Locate(double& h, double least_step);
  void CrossTogether(const Candidate* first, double h, double window, bool truncated);

  const Modes& modes_;
  std::vector<GuardHistory>& histories_;
  std::vector<Candidate> candidates_;  // Those past the count are spares, which need no clearing.
  std::size_t candidate_count_ = 0;
  std::vector<Crossing> crossings_;
};

}  // namespace malkus::solve
