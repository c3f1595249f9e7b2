#pragma once

#include <cstddef>
#include <vector>

namespace malkus::lyapunov {

using Vector = std::vector<double>;

// What a stretch of a run did to one vector of an orthonormal frame.
struct Stretching {
  double length = 0;  // Of the whole vector.
  double height = 0;  // Of its part that is square to the vectors before it: R's diagonal in QR.

  // How many powers of e the solver's error has gained on the height, or the vector has grown.
  double Strain() const;
};

// Makes the vectors orthonormal, by Gram and Schmidt's method. One with no height becomes zero.
std::vector<Stretching> Orthonormalise(std::vector<Vector>& frame);

// A vector that lies in no special subspace, and that depends only on its arguments.
Vector GenericVector(std::size_t size, int number);

}  // namespace malkus::lyapunov
