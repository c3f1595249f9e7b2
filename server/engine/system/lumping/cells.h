#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "server/engine/system/lumping/partition.h"
#include "server/engine/system/lumping/terms.h"
#include "server/engine/system/values.h"

namespace malkus::engine {

// The nearest scalar from which an array is computed, element by element, with nothing else but
// fixed constants. kNoNode if there is none.
expr::NodeId SoleArgument(const expr::Graph& graph, Terms& terms, expr::NodeId array);

// The cell that a scalar x is in, as a formula with one switch, and tables over those cells. They
// are appended to the system's parameters.
class Cells {
 public:
  // For arrays of which x is the sole argument. They are `shown` if their values count at single
  // instants too, as a column's do. Nothing if no such formula would be right.
  static std::optional<Cells> Of(System& system, const Values& values, Terms& terms, double t_start,
                                 expr::NodeId x, std::span<const expr::NodeId> arrays, bool shown);

  // sum(weights * the array of that number), for fixed weights.
  expr::Expr Sum(std::size_t array, expr::NodeId weights);
  // Whether that is constant within a cell.
  bool IsSteady(std::size_t array) const {
    return !partition_.HasSlope(array) && partition_.FrequencyOf(array) == 0;
  }
  // The array itself, as a function of the cell. kNoNode unless it is steady, and has few borders.
  expr::NodeId Elements(std::size_t array);

 private:
  // `side` is that to which the borders belong, or 0 if they are cells of their own.
  Cells(System& system, const Values& values, Partition partition, expr::Expr x, int side);

  expr::Expr NewParameter(std::vector<double> numbers, bool is_array = true);
  expr::Expr Number(double value) { return NewParameter({value}, /*is_array=*/false); }
  // How many of the edges x has passed, within its period. Sets local_.
  expr::Expr Locate(std::vector<double> edges, int side);
  // The entry for the cell that x is in, given one for each cell of the partition.
  expr::Expr Look(const std::function<double(std::size_t)>& entry);

  System* system_;
  const Values* values_;
  Partition partition_;
  expr::Expr x_;
  expr::Expr local_;  // x, less whole periods.
  expr::Expr cell_;
  // The tables leave out so many of the partition's cells, and then take every `stride_`th.
  std::size_t skipped_ = 0;
  int stride_ = 1;
};

}  // namespace malkus::engine
