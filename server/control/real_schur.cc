#include "server/control/real_schur.h"

#include <Eigen/Eigenvalues>
#include <stdexcept>

namespace malkus::control {

RealSchur::RealSchur(const Matrix& a) {
  Eigen::RealSchur<Matrix> schur;
  Matrix reflector = Matrix::Identity(a.rows(), a.rows());
  // The shifts can cycle for ever on a symmetric spectrum, as that of a Hamiltonian matrix is. A
  // change of basis with no structure breaks the cycle.
  for (int attempt = 0; attempt < 4; ++attempt) {
    Matrix turned = a;
    if (attempt > 0) {
      Vector v(a.rows());
      for (Index i = 0; i < v.size(); ++i) v[i] = std::sin(static_cast<double>(attempt + i * i));
      reflector = Matrix::Identity(a.rows(), a.rows()) - 2 / v.squaredNorm() * v * v.transpose();
      turned = reflector * a * reflector;
    }
    if (schur.compute(turned).info() != Eigen::Success) continue;
    u = attempt == 0 ? schur.matrixU() : Matrix(reflector * schur.matrixU());
    t = schur.matrixT();
    return;
  }
  throw std::runtime_error("the search for eigenvalues did not converge");
}

}  // namespace malkus::control
