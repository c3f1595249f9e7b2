#pragma once

#include <functional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "malkus/connection.h"
#include "malkus/v1/calibration.pb.h"

namespace malkus::client {

// Is told how far the search has come, on the calling thread. An error from it cancels the call,
// and is the call's result.
using CalibrationObserver = std::function<absl::Status(const v1::CalibrationProgress&)>;

// Estimates a model's parameters from measurements. Any number of threads may call at once.
//
//   v1::CalibrateRequest request;
//   *request.mutable_model() = *LoadModelSource("model.yaml");
//   *request.add_data() = *LoadDataset("day1.csv");
//   request.add_estimate()->set_path("beta");
//   const auto result = CalibrationClient(connection).Calibrate(request);
class CalibrationClient {
 public:
  explicit CalibrationClient(Connection connection) : connection_(std::move(connection)) {}

  // A search that does not converge is no error, so look at the result's `converged`.
  absl::StatusOr<v1::CalibrationResult> Calibrate(const v1::CalibrateRequest& request,
                                                  const CalibrationObserver& observer = {}) const;

 private:
  Connection connection_;
};

// A data file's name and bytes. "-" is standard input.
absl::StatusOr<v1::Dataset> LoadDataset(const std::string& path);

}  // namespace malkus::client
