#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

// Noise that is correlated in time. It is taken as white noise plus an Ornstein-Uhlenbeck process,
//
//   Σ_ij = σ² ((1 - w) δ_ij + w exp(-|t_i - t_j|/τ)).
//
// A short record says little of τ, so no single value is picked. Each pair (w, τ) of a grid is a
// *scenario*, with its probability given the residuals. That comes from the restricted likelihood
// (Patterson and Thompson 1971), which allows for what the fit has taken out of them.
namespace malkus::calibrate {

// Residuals of one kind, in the order of time. They are weighted, so σ is near 1.
struct NoiseSeries {
  Eigen::VectorXd
      gaps;  // The time since the one before. It is infinite where an experiment begins.
  // The slopes by coordinates in which the normal matrix of all series together is the identity.
  Eigen::MatrixXd slopes;
  Eigen::VectorXd residuals;
  std::vector<Eigen::Index> rows;  // Numbered through all experiments.
};

struct Scenario {
  double probability = 0;
  double share = 0;     // w
  double memory = 0;    // τ
  double variance = 0;  // σ²
};

struct SerialNoise {
  double freedom = 0;               // Of the estimates of σ².
  std::vector<Scenario> scenarios;  // The likely ones.
};

// `others` is what all other series tell of the coordinates, as a precision.
SerialNoise InferNoise(const NoiseSeries& series, const Eigen::MatrixXd& others);

// Lets what each series shows of white noise count for the others.
void PoolEvidence(std::span<SerialNoise> all);

// slopesᵀ Σ slopes: the series' part of the coordinates' covariance, under least squares.
Eigen::MatrixXd CovarianceUnder(const NoiseSeries& series, const Scenario& scenario);

}  // namespace malkus::calibrate
