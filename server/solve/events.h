#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "server/codegen/smooth_system.h"
#include "server/solve/fault.h"
#include "server/solve/point.h"
#include "server/solve/problem.h"

namespace malkus::solve {

// Decides which events fire at an instant, and applies them. Conditions are functions of the
// switches' modes, so they change only where the solver has stopped.
class Events {
 public:
  // The system must outlive this. Periodic events up to the point's time count as done.
  Events(const codegen::SmoothSystem& system, const Problem& problem, Point& point);

  bool has_conditions() const { return has_conditions_; }
  // The time since the start of the next periodic event, or infinity.
  double next_beat() const { return next_beat_; }

  bool IsBeatDue() const;

  // Takes the conditions as they stand, and fires nothing.
  void Begin();
  // Notes the events that are due: those whose beat is now, and those whose conditions have turned
  // true, also if only on the way, with the signs at `passed_zero` being 0. True if there are any.
  bool Detect(std::span<const std::int64_t> passed_zero);
  // Applies them all, with values from the state before any.
  std::optional<Fault> Fire();

  bool stopped() const { return stopped_; }
  std::int64_t count() const { return count_; }
  Fault Blame() const { return {Fault::Kind::kCascade, last_.event, last_.element}; }

 private:
  struct Instance {
    int event = 0;
    int element = 0;
  };
  struct Write {
    std::int64_t offset;  // In the state.
    double value;
    Fault blame;
  };
  struct Status {
    std::vector<bool> held;  // For `when`: each element's condition when last looked at.
    std::vector<double> periods;
    std::vector<double> beats;  // For `every`: the number of each element's next beat.
    expr::Evaluator values;
  };

  void DetectConditions(std::span<const std::int64_t> passed_zero);
  void DetectBeats(bool fire);
  void CollectWrites(Instance instance);

  const codegen::SmoothSystem& system_;
  Point& point_;
  expr::Evaluator::Leaves leaves_;
  expr::Evaluator conditions_;
  std::vector<Status> statuses_;
  bool has_conditions_ = false;
  double next_beat_ = 0;
  std::vector<Instance> due_;
  std::vector<Write> writes_;
  Instance last_;
  bool stopped_ = false;
  std::int64_t count_ = 0;
};

}  // namespace malkus::solve
