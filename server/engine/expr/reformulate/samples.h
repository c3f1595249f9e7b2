#pragma once

#include <array>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/engine/expr/graph.h"

namespace malkus::expr {

// Identity testing: a formula of analytic functions that is zero at a few random points is zero
// everywhere. These are its values at such points, which differ in scale and sign.
struct Samples {
  struct Point {
    double value = 0;  // NaN if it is undefined there, or beyond the range of doubles.
    double error = 0;  // Several times a bound on its rounding error.
  };

  // The unknown of that number. It has the same values in every run.
  static Samples Unknown(int number);
  // An unknown whole number.
  static Samples Whole();
  // A number that was written in decimals.
  static Samples Of(double value);
  // An arithmetic operation or a smooth function. `b` is ignored if it has one operand.
  static Samples Of(Op op, const Samples& a, const Samples& b);

  // The first point at which it is defined, or -1.
  int FirstDefined() const;
  // Whether it is defined somewhere, and zero wherever it is.
  bool Vanishes() const;

  std::array<Point, 4> points;
};

// Whether Samples::Of() takes the operation.
bool IsAnalytic(Op op);

// The nodes nearest below the roots, up to about `most`, in ascending order. `parts` appends a
// node's operands, if they are of interest. A node whose operands are left out counts as an
// unknown, which can hide an identity but never invent one.
struct Nearby {
  NodeId id;
  bool is_unknown;
};
std::vector<Nearby> NodesNear(std::vector<NodeId> roots, int most,
                              absl::FunctionRef<void(NodeId, std::vector<NodeId>&)> parts);

// The position of a node in such a list, or -1.
int PositionOf(const std::vector<Nearby>& nodes, NodeId id);

}  // namespace malkus::expr
