#include "server/analysis/lyapunov/frame.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/engine/expr/op.h"

namespace malkus::lyapunov {
namespace {

double Dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

double Stretching::Strain() const {
  return std::max(std::log(std::max(length, 1.0) / height), std::log(length));
}

std::vector<Stretching> Orthonormalise(std::vector<Vector>& frame) {
  std::vector<Stretching> result;
  for (Vector& vector : frame) {
    const double length = std::sqrt(Dot(vector, vector));
    // The second pass removes what rounding has left of the first.
    for (int pass = 0; pass < 2; ++pass) {
      for (std::size_t j = 0; j < result.size(); ++j) {
        const double share = Dot(frame[j], vector);
        for (std::size_t i = 0; i < vector.size(); ++i) vector[i] -= share * frame[j][i];
      }
    }
    const double height = std::sqrt(Dot(vector, vector));
    for (double& each : vector) each = height > 0 ? each / height : 0;
    result.push_back({length, height});
  }
  return result;
}

Vector GenericVector(std::size_t size, int number) {
  Vector vector(size);
  for (std::size_t i = 0; i < size; ++i)
    vector[i] = expr::Apply(expr::Op::kRandom, static_cast<double>(i), number) - 0.5;
  return vector;
}

}  // namespace malkus::lyapunov
