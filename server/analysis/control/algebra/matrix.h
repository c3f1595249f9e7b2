#pragma once

#include <Eigen/Core>
#include <limits>

namespace malkus::control {

using Index = Eigen::Index;
using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;

inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

}  // namespace malkus::control
