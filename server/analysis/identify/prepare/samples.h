#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/analysis/identify/prepare/pieces.h"
#include "server/io/tables/table.h"

namespace malkus::identify {

// Rows that a fit left out.
struct UnusedSpan {
  enum class Cause : std::uint8_t { kGap, kGlitch, kOtherLaw };
  int trajectory = 0;
  double t_first = 0;
  double t_last = 0;
  Cause cause = Cause::kGap;
};

// What a fit has to tell its user besides the equations.
struct Remarks {
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  // Warnings that are grave enough to deny the verdict `good`.
  std::vector<std::string> doubts;
  std::vector<UnusedSpan> unused;
};

// A variable that no column of the data holds. Its rows are computed from those of its source.
struct Unmeasured {
  enum class Kind : std::uint8_t { kRate, kLag, kDeadTime };
  Kind kind = Kind::kRate;
  std::string name;
  std::string source;
  double time = 0;  // The time constant, or the dead time.
  // By trajectory, where it was fitted: its value at the first row that is used.
  std::map<int, double> starts;
  // Its start value if the measured states are at rest, as an expression of theirs.
  std::string at_rest = "0";
};

// The data of a fit: the rows of all trajectories, one after the other. All values are finite.
struct Samples {
  std::vector<std::string> names;  // Of the variables: the states, then the inputs.
  std::vector<std::string> units;
  int states = 0;
  std::string time_name = "t";       // In expressions.
  std::vector<std::string> sources;  // Of each trajectory.
  std::vector<double> t;
  std::vector<std::vector<double>> x;  // For each variable.
  std::vector<Piece> pieces;           // They cover all rows, in order.
  // By name: the noise of columns that were interpolated, which their rows no longer show.
  std::map<std::string, double> hidden_noise;
  // Rates and lags are the last of the states, and dead times the last of the inputs.
  std::vector<Unmeasured> unmeasured;
  std::string time_unit = {};

  int variables() const { return static_cast<int>(names.size()); }
  int VariableNamed(const std::string& name) const;
  const Unmeasured* FindUnmeasured(int variable) const;  // Null if it is measured.
  bool IsMeasured(int variable) const { return FindUnmeasured(variable) == nullptr; }
  int MeasuredStates() const;
  // Whether the piece's times lie on a grid, but for the rounding of a file's digits.
  bool IsEven(const Piece& piece) const;
  // Whether an input keeps each value up to the next row: most of its changes border on a repeat.
  bool IsHeld(int variable) const;
  // A cut before each row, within a piece, at which a held input has a new value.
  std::vector<Cut> ChangesOfHeldInputs(std::span<const Piece> within) const;
};

struct ColumnRoles {
  std::vector<std::string> states;  // `COLUMN`, or `NAME=COLUMN`.
  std::vector<std::string> inputs;
  std::string time;
};

// Takes each table as a trajectory, less its rows before `after`. It is split where a value is
// missing, unless its sensors have different rates. The tables' memory is reused.
absl::StatusOr<Samples> CollectSamples(std::vector<tables::Table> tables, const ColumnRoles& roles,
                                       std::optional<double> after, Remarks& remarks);

}  // namespace malkus::identify
