#pragma once

#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "server/engine/expr/op.h"

namespace malkus::engine {

// alpha + beta x + gamma cos(w x) + delta sin(w x), from a border to the next.
struct Piece {
  double alpha = 0;
  double beta = 0;
  double gamma = 0;
  double delta = 0;
  double w = 0;
  double size = 0;   // Of the terms of which alpha is the sum.
  double from = 0;   // The border,
  double doubt = 0;  // its rounding error,
  double at = 0;     // and the value on it.

  bool is_constant() const { return beta == 0 && w == 0; }
  double Value(double x) const;
  // Whether the formula has that value at x, to within rounding.
  bool Reaches(double x, double value) const;
};

// A function of x. The first piece starts where the domain does.
using Piecewise = absl::InlinedVector<Piece, 3>;

// Computes with such functions, over one period or over all numbers.
class PiecewiseAlgebra {
 public:
  // A period of 0 stands for none.
  explicit PiecewiseAlgebra(double period);

  double low() const { return low_; }
  double high() const { return high_; }
  // A result was of no such form, or the pieces have become too many. Results then mean nothing.
  bool has_failed() const { return has_failed_; }
  // If not, all borders and values are exact.
  bool has_rounded() const { return has_rounded_; }

  Piecewise Constant(double value) const;
  Piecewise Identity() const { return {{.beta = 1, .from = low_}}; }
  // Any element-wise operation but a table.
  Piecewise Apply(expr::Op op, std::span<const Piecewise* const> operands);

 private:
  double Plus(double a, double b);
  double Times(double a, double b);
  double Over(double a, double b);
  Piece OnPieces(expr::Op op, Piece a, const Piece& b, const Piece& c);
  void Append(Piecewise& f, const Piece& piece);
  Piecewise Combine(expr::Op op, const Piecewise& a, const Piecewise* b = nullptr,
                    const Piecewise* c = nullptr);
  // Calls steps(piece, cut) for each piece that is not constant. That calls cut(x, doubt, value at
  // x, value above x) for ascending x, from below the piece, until it returns false.
  Piecewise Cut(const Piecewise& f, const auto& of_value, const auto& steps);
  Piecewise Sign(const Piecewise& f);
  Piecewise Quotient(const Piecewise& f, double unit);

  double period_;
  double low_;
  double high_;
  std::int64_t work_ = 0;
  bool has_failed_ = false;
  bool has_rounded_ = false;
};

}  // namespace malkus::engine
