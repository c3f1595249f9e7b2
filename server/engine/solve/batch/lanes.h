#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "server/engine/codegen/rewrite/lanes.h"
#include "server/engine/solve/batch/batch.h"
#include "server/engine/solve/run/stepper.h"

namespace malkus::solve {

// Gives the problem the values of one run.
void SetVaried(std::span<const Batch::Varied> varied, std::span<const double> values,
               Problem& problem);

// Takes the *plain* steps of several runs at once, one run in each lane of the same vectors. A step
// is plain if it is the Taylor method's, and no guard or time event can end it.
//
// Lanes know nothing of switches, events or failures. Where a step is not plain, the lane *yields*:
// its Run takes over at the start of that step, and gives the run back once its steps are plain
// again. When that happens depends on the run alone, and so do the bits of its result.
class Lanes {
 public:
  static constexpr int kCount = codegen::kRunsAtOnce;

  // Hears what becomes of the runs in the lanes.
  class Host {
   public:
    virtual void Add(int lane, const Rows& rows) = 0;
    virtual void Yield(int lane) = 0;
    // The run has ended, and needed no Run for that.
    virtual void Finish(int lane) = 0;

   protected:
    ~Host() = default;
  };

  // Rows before `first_row` are not computed.
  Lanes(std::shared_ptr<const codegen::Program> program, Problem problem,
        std::span<const Batch::Varied> varied, std::int64_t first_row, Host& host);

  // Gives an empty lane a new run with these values, which must stay where they are. False if the
  // run has to begin in a Run.
  bool Begin(int lane, std::span<const double> values);
  // Makes a step, or writes a row, in every lane that holds a run.
  void Round();

  // Lets the lane's Run go on from where the lane stands. False if the Run needs code first.
  bool HandTo(Run& run, int lane);
  // False, unless the Run has paused before a plain step.
  bool TakeFrom(Run& run, int lane);

  // Adds what was done in the lane to the statistics of its run, which has ended at that time.
  void Complete(int lane, double t, Statistics& statistics) const;

 private:
  using Values = std::span<double, kCount>;

  struct Lane {
    std::span<const double> values;
    bool holds_run = false;
    bool has_moved = false;  // Since its Run last had it.
    bool may_return = true;
    double limit = kInfinity;  // Steps that reach this time are left to the Run.
    StepSizes sizes;
    std::int64_t steps = 0;
    int stiff_reviews = 0;  // In a row.
    std::int64_t next_row = 0;
    std::int64_t rows_due = 0;
  };

  Values At(codegen::Address address) const {
    const AlignedBuffer& buffer = address.buffer == codegen::Buffer::kPoint ? points_ : work_;
    return Values(buffer.data() + address.offset * kCount, kCount);
  }
  Values operator[](codegen::Slot slot) const { return At(codegen::AddressOf(slot)); }
  Values InPoint(std::int64_t offset) const { return At({codegen::Buffer::kPoint, offset}); }
  Values elapsed() const { return InPoint(codegen::PointLayout::kElapsed); }
  void Call(codegen::Kernel kernel) const { kernel(points_.data(), work_.data(), nullptr); }

  void Select(int lane);
  bool PlaceStart();
  void Enter(int lane, const Point& point);
  void Read(int lane, const Point& point) const;
  void Step();
  void AddDoubts(Values error);
  bool IsStiffOrStalling(int lane);
  void Accept(int lane);
  void Retreat(int lane);
  void WriteRows();
  void FinishIfDone(int lane);
  void Flush(int lane);
  void Yield(int lane, bool may_return);

  std::shared_ptr<const codegen::Program> program_;
  Problem problem_;  // With the values of the run that was last selected.
  std::span<const Batch::Varied> varied_;
  std::int64_t first_row_;
  Host& host_;
  AlignedBuffer points_;
  AlignedBuffer work_;
  // For each guard and lane, its largest magnitude since the run entered.
  std::vector<double> guard_peaks_;
  // One run's point, on its way into a lane or out of one.
  Point point_;
  Modes modes_;
  expr::Evaluator::Leaves leaves_;
  expr::Evaluator start_values_;
  expr::Evaluator run_constants_;  // And the guards.
  expr::Evaluator columns_;

  std::array<Lane, kCount> lanes_;
  std::vector<const double*> row_values_;  // For each column.
  std::vector<Rows> rows_;                 // For each lane.
  bool has_rows_due_ = false;
  bool needs_probe_ = false;  // Some lane's point is not the one that was last probed.
};

}  // namespace malkus::solve
