#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/engine/solve/delays/history.h"
#include "server/engine/solve/state/fault.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

// Gives each element of each delay the polynomial of its history that holds at u = t - lag, and
// ends steps where that stops holding. Like a mode, the polynomial is frozen over a step.
//
// Where u reaches an instant at which the signal was not smooth, that *arrives*. An arrival is an
// instant like a crossing, at which guards may jump.
class Delays {
 public:
  // With no saved histories, Begin() comes next.
  Delays(const Workspace& workspace, const Problem& problem,
         std::span<const std::vector<double>> saved);

  // Finds the signals' values at the start, which may depend on the delays' own. `settle` brings
  // the rest of the point up to date with those.
  std::optional<Fault> Begin(Workspace& workspace, absl::FunctionRef<void()> settle);
  // In its place, for a run that continues.
  void Resume(Workspace& workspace, absl::FunctionRef<void()> settle);
  std::vector<std::vector<double>> Save() const;

  // Something has jumped or kinked at the point.
  void NoteInstant() {
    smoothness_ = 1;
    is_at_instant_ = true;
  }
  // To be called before each step. If anything is to arrive, Arrive() and this must come first.
  std::optional<Fault> Follow(Workspace& workspace);
  bool has_arrival() const { return has_arrival_; }
  void Arrive();
  // The time by which the next step must end.
  double stop() const { return stop_; }

  // Lets the step be longer than a short lag, where it can. False if it cannot and the lag is zero.
  // The Taylor method calls it before it expands, and CVODE after.
  bool Overlap(Workspace& workspace, double expected, double room);
  // The part of a proposed step over which the polynomials hold.
  double Limit(const Workspace& workspace, double h);
  // Notes the step that was taken. False if CVODE took the signals for something else.
  bool Record(Workspace& workspace, double h);

  // For CVODE, whose steps pass several pieces: at a trial point, and back at the step's start.
  void LookBack(Workspace& workspace, bool is_trial);
  // Before CVODE starts. With a lag of zero it reads a stretch that has only just begun, so that
  // gets the signal's present slope.
  void Foresee(Workspace& workspace);

 private:
  struct Tap {
    int delay = 0;
    int element = 0;
    const codegen::PointLayout::Delay* places = nullptr;
    bool is_lagged = false;  // Else it keeps the signal's value at the start.
    bool needs_early = false;
    bool lag_moves = false;
    double longest_lag = 0;  // That it can ever have.
    History history;
    History::Piece piece;  // In force,
    double low = 0;        // for u from here
    double high = 0;       // to here.
    std::size_t index = 0;
    double lag = 0;
    double speed = 1;                       // Of u.
    double size = 0;                        // Of the signal,
    double end = NAN;                       // and its value as the last step left it.
    std::optional<History::Piece> assumed;  // What CVODE took for the step to come.

    bool is_held() const { return places->coefficients.size() == 1; }
    bool is_early() const { return piece.stretch < 0; }
  };

  double& At(const Tap& tap, std::int64_t place) const {
    return point_.data()[place + tap.element];
  }
  double Margin(const Tap& tap) const;
  double Tolerance(double size) const;
  History::Piece PieceAt(const Tap& tap, std::size_t index) const;
  void Write(const Tap& tap, const History::Piece& piece) const;
  void NoteSignal(Tap& tap);
  std::optional<Fault> Locate(Tap& tap, bool arrives);
  void NoteStop(const Tap& tap);
  bool Iterate(Workspace& workspace, std::span<Tap* const> taps, double reach);

  const Problem& problem_;
  Point& point_;
  std::vector<Tap> taps_;
  bool any_moves_ = false;  // A signal or a lag. Otherwise they change only at instants.
  bool is_taylor_ = true;
  int smoothness_ = 1;  // Of the state at the point.
  bool is_at_instant_ = false;
  bool has_arrival_ = false;
  double recorded_ = 0;  // The time up to which the histories reach.
  double stop_ = 0;
  int steps_until_overlap_ = 0;
};

}  // namespace malkus::solve
