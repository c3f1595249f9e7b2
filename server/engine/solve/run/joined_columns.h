#pragma once

#include <optional>
#include <span>
#include <vector>

#include "server/engine/solve/state/fault.h"
#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/rows.h"
#include "server/engine/solve/state/share.h"

namespace malkus::solve {

// Makes the rows of a whole system from those of its blocks. The blocks record the *parts*: the
// largest pieces of the columns that need only one copy, and their sums, minima and maxima over the
// block. What is left, such as a difference of two copies, is computed here.
class JoinedColumns {
 public:
  // The problem must outlive this.
  JoinedColumns(const Problem& whole, int copies);
  JoinedColumns(const JoinedColumns&) = delete;

  // Nodes of the whole system.
  const std::vector<engine::Named>& parts() const { return parts_; }

  // Takes the blocks' rows in order. The time, and what the copies share, is taken if the block
  // `leads`.
  void Take(const Rows& row, Share share, bool leads);
  // Once every block's has been taken. There must be room.
  std::optional<Fault> Write(Rows& rows);

 private:
  void FindParts();

  const Problem& whole_;
  int copies_;
  std::vector<engine::Named> parts_;
  std::vector<std::optional<expr::Op>> folds_;  // What joins the blocks' sums or extremes.
  double t_ = 0;
  std::vector<std::vector<double>> values_;  // Of each part.
  std::vector<std::vector<double>> peaks_;   // Their largest sizes in the rows so far.
  expr::Graph graph_;  // Its kInput leaves are each part's value and peak in turn.
  std::vector<expr::NodeId> columns_;
  std::optional<expr::Evaluator> evaluator_;
};

}  // namespace malkus::solve
