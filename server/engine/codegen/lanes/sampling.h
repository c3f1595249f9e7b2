#pragma once

#include <span>
#include <vector>

#include "server/engine/codegen/lanes/context.h"

namespace malkus::codegen::lanes {

// Computes a run's rows, and gives them to its reducer.
class Sampling {
 public:
  // Rows are computed from the `accurate` sources too. `are_defined` holds over a step in which no
  // column can be undefined. Elsewhere even the rows that nobody needs are looked at, since a NaN
  // in one fails the run.
  Sampling(Context& context, const Setup& setup, std::span<const NodeId> accurate,
           NodeId are_defined);

  void Open();
  Expr IsFull() const { return code_.is_full ? code_.is_full() : c_.b.Number(0.0); }
  // Takes the rows that the step from `start` has before `end`, if it `counts`. The result says
  // whether some are left, for lack of fuel or of room. The next call then makes the step again.
  Expr Take(Expr counts, Expr start, Expr end);
  // Takes the row at the point, and returns its time.
  Expr Finish();

 private:
  Expr Number(codegen::Setting which) const { return c_.model.Setting(which); }
  Expr Given(Setting which, Expr row) const;
  Expr ElapsedAt(Expr row) const;
  Expr TimeAt(Expr row) const;
  Expr RowAt(Expr elapsed) const;
  void MoveTo(Expr row);
  void Add(Expr is_needed, Expr time, Lowering::Given given);

  Context& c_;
  Reducer::Code code_;
  std::vector<SeriesTable::Entry> polynomials_;
  NodeId are_defined_;
  const Setup& setup_;
  Variable row_ = c_.b.New();  // The next,
  Variable due_ = c_.b.New();  // and its time since the start. The last is never due.
};

}  // namespace malkus::codegen::lanes
