#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "server/engine/codegen/rewrite/lanes.h"
#include "server/engine/solve/batch/batch.h"
#include "server/engine/solve/integrators/step_sizes.h"
#include "server/engine/solve/switches/modes.h"

namespace malkus::solve {

// Advances several runs at once by the Taylor method, one in each lane of the same vectors. Each
// has steps of its own, and a lane takes the next run as soon as it is free.
//
// Lanes do only what is plain. A run that meets anything else, such as a guard's border, stiffness
// or a number that is not finite, is given up, for a Run to do again from its start.
class Lanes {
 public:
  struct Hooks {
    // Puts that run's values into the problem's system.
    std::function<void(std::size_t run)> select;
    std::function<void(std::size_t run)> give_up;
  };

  // Rows before `first_row` are not computed.
  Lanes(std::shared_ptr<const codegen::Program> program, const Problem& problem,
        std::int64_t first_row, Hooks hooks);

  void Start(std::size_t runs) {
    runs_ = runs;
    next_run_ = 0;
  }
  bool finished() const { return busy_ == 0 && next_run_ == runs_; }
  // Makes a step, or writes a row, in every lane.
  void Round(Batch::Observer& observer);

 private:
  static constexpr int kLanes = codegen::kRunsAtOnce;
  using Values = std::span<double, kLanes>;

  struct Lane {
    bool busy = false;
    std::size_t run = 0;
    StepSizes sizes;
    std::int64_t steps = 0;
    int stiff_reviews = 0;  // In a row.
    std::int64_t next_row = 0;
    std::int64_t rows_due = 0;
  };

  Values At(codegen::Address address) const;
  Values operator[](codegen::Slot slot) const { return At(codegen::AddressOf(slot)); }
  Values elapsed() const { return At({codegen::Buffer::kPoint, codegen::PointLayout::kElapsed}); }
  Values state(std::int64_t offset) const {
    return At({codegen::Buffer::kPoint, codegen::PointLayout::kState + offset});
  }
  void Call(codegen::Kernel kernel) const { kernel(points_.data(), work_.data(), nullptr); }

  void Fill();
  bool Begin(int lane, std::size_t run);
  void Step(Batch::Observer& observer);
  void AddDoubts(Values error);
  // These return false for a run that is to be given up.
  bool Accept(int lane);
  bool Reject(int lane);
  bool WriteLastRow(int lane);
  void CopyRow(int lane);
  void WriteRows(Batch::Observer& observer);
  void EndIfDone(int lane, Batch::Observer& observer);
  void GiveUp(int lane, Batch::Observer& observer);

  std::shared_ptr<const codegen::Program> program_;
  const Problem& problem_;
  std::int64_t first_row_;
  Hooks hooks_;
  AlignedBuffer points_;
  AlignedBuffer work_;
  // One run's point, on its way into a lane or out of one.
  Point point_;
  Cells cells_;
  expr::Evaluator::Leaves parameters_;
  expr::Evaluator::Leaves leaves_;
  expr::Evaluator start_values_;
  expr::Evaluator run_constants_;  // And the guards.
  expr::Evaluator columns_;

  std::array<Lane, kLanes> lanes_;
  std::vector<const double*> row_values_;  // For each column.
  std::vector<Rows> rows_;                 // For each lane.
  std::size_t runs_ = 0;
  std::size_t next_run_ = 0;
  int busy_ = 0;
  bool has_rows_due_ = false;
};

}  // namespace malkus::solve
