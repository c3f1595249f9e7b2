#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/codegen/kernels/jacobian.h"
#include "server/engine/codegen/kernels/motion_kernel.h"
#include "server/engine/codegen/llvm/machine_code.h"
#include "server/engine/codegen/rewrite/smooth_system.h"
#include "server/engine/codegen/series/series_table.h"

namespace malkus::codegen {

namespace lanes {
struct LaneCode;
struct Setup;
}  // namespace lanes

// What a structure is compiled for.
struct Variant {
  // The order of the Taylor method, or 0 for CVODE, which supplies the states' polynomials itself.
  int taylor_order = 0;
  bool sliding = false;
  // If there is one, the program is one routine for many runs at once: see lanes/whole_run.h.
  std::shared_ptr<const lanes::Setup> lanes;
  bool relative = false;  // No atol is stated: see tolerances.h.
  int history_order = 0;  // Of the polynomials that delays read.

  // Equal only for equal variants, and never a prefix of another.
  std::string Key() const;
};

// BDF methods stop at this order.
inline constexpr int kCvodeOrder = 5;
// Under CVODE, non-linear guards are expanded to this order, so that they seldom need shorter steps
// than the states do.
inline constexpr int kCvodeGuardOrder = 9;

// Enough to make the cost of taking them out small, and few enough for the CPU's first cache.
inline constexpr int kRowsInBatch = 128;

// A program's functions. "The point" is Buffer::kPoint, and h is Slot::kStep.
struct Kernels {
  // Fills the series table at the point. If the expansion is looped, next_order does the rest.
  Kernel expand = nullptr;
  Kernel next_order = nullptr;
  // Sets Slot::kRadius: the step over which the last two terms of the sources' series, and for the
  // Taylor method the states', stay within the tolerance. NaN or next to zero if one has no series.
  // h is the step expected. For the Taylor method it also updates the peaks.
  Kernel measure = nullptr;
  // See resolution.h. `survey` sets Slot::kUnresolved, which is not positive if the series of their
  // operands show all steep operations to be resolved on [0, h]. Otherwise `bound` can set the
  // doubts, in tolerances, from what `survey` found.
  Kernel survey = nullptr;
  Kernel bound = nullptr;
  // Sets each guard's margin, which is positive only if it stays inside its region on [0, h].
  Kernel screen = nullptr;
  // Sets the point's state to the polynomials' value at h.
  Kernel advance = nullptr;
  // Sets each guard's value and magnitude at the point, and keeps what `check` needs.
  Kernel probe = nullptr;
  // After advance and probe: sets Slot::kError, at most 1 if the polynomials still agree at h with
  // the model itself. For the Taylor method it also sets relative floors.
  Kernel check = nullptr;
  // With one row to a call, `rows` computes the one that Slot::kFirstRow numbers. Else `row_series`
  // evaluates the polynomials at the times in row_elapsed, and `rows` computes from their values
  // the other columns, if there are any. Both work as far into their arrays as Buffer::kWindow is
  // into the work buffer.
  Kernel rows = nullptr;
  Kernel row_series = nullptr;
  // For CVODE: the rates at the point, and the product of their Jacobian with `direction`.
  Kernel rates = nullptr;
  Kernel jacobian_product = nullptr;
  // For CVODE: updates the peaks. With a relative tolerance it then sets `noise`, and the floors
  // but for that.
  Kernel floors = nullptr;
  // The residuals at the point with their rounding errors, and their derivative along a direction
  // of the time, the state and the unknowns.
  Kernel residuals = nullptr;
  Kernel residual_product = nullptr;
  // Sets `next_held`.
  Kernel tick = nullptr;
  // Sets each delay's value, signal, magnitude and lag in the point.
  Kernel signals = nullptr;
  // With tangents: sets Program::motions, from `rates` and the unknowns' directions.
  Kernel motion = nullptr;
};

// Where the elements of the unknowns and of the residuals lie.
struct AlgebraicPlaces {
  struct Unknown {
    std::int64_t value;  // In the point, like the next.
    std::int64_t noise;
    std::int64_t series;     // Within a row of the table.
    std::int64_t direction;  // In the work buffer.
  };
  struct Residual {
    std::int64_t value;  // In the work buffer, like the next two.
    std::int64_t noise;
    std::int64_t product;
    std::int64_t series;
  };

  std::vector<Unknown> unknowns;
  std::vector<Residual> residuals;
  Address direction_of_time;
  JacobianPlan jacobian;
  bool is_linear = false;
  bool is_constant = false;  // The Jacobian is, during a run.
};

// Where a delay's series lie within a row of the table, or -1 for one that is not kept.
struct DelayPlaces {
  std::int64_t signal = -1;
  std::int64_t lag = -1;
  NodeId longest_lag = kNoNode;  // A constant that bounds it, or is no number.
};

// A predictor's kernels, which work on arrays of scalars in the work buffer.
struct PredictorCode {
  Address arguments;
  Address results;
  Kernel read = nullptr;  // Sets the given arguments from the point.
  std::array<Kernel, engine::Predictor::kFunctionCount> functions{};
};

// A compiled model. It is immutable, and each run has a work buffer of its own.
struct Program {
  Variant variant;
  SmoothSystem system;
  SeriesTable table;
  Kernels kernels;
  JacobianPlan jacobian;
  AlgebraicPlaces algebraic;
  std::vector<DelayPlaces> delays;
  Motions motions;
  std::vector<PredictorCode> predictors;

  // Places in the work buffer.
  std::int64_t work_size = 0;
  Address margins;  // Laid out as the guards are.
  // Laid out as the table's operands are: each one's value at the start of the step, how far it
  // gets from there, and the size that its tangent reaches.
  Address starts;
  Address reaches;
  Address tangents;
  Address rates;  // Laid out as the state is, like the three below.
  Address noise;  // The rounding errors of the rates.
  Address direction;
  Address product;
  std::vector<Address> unknown_directions;
  std::vector<Address> next_held;
  // The time, then each column. With several rows to a call, each is an array for a batch.
  std::vector<Block> row_values;
  int rows_per_call = 1;
  Address row_elapsed;
  // The columns read nothing that varies but the time and scalar variables, so they can wait until
  // several steps are done. The place of each such variable in the state, and of its rows.
  bool rows_can_wait = false;
  std::vector<std::pair<std::int64_t, Address>> row_states;

  std::shared_ptr<const lanes::LaneCode> lanes;  // In place of the kernels.
  std::unique_ptr<MachineCode> code;

  std::size_t bytes() const;
};

absl::StatusOr<std::shared_ptr<const Program>> Compile(const Structure& structure, Variant variant,
                                                       const Target& target = Target::Host());

}  // namespace malkus::codegen
