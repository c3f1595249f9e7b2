#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/connection.h"
#include "malkus/v1/identification.pb.h"

namespace malkus::client {

// Is told how far the work has come, on the calling thread. While data are being sent, the stage is
// "sending".
using FitObserver = std::function<void(const v1::FitProgress&)>;

// What else FitFiles() can send.
struct FitFileOptions {
  v1::Dataset layout;             // Its `sample_time`, `by` and `sheet` apply to every file.
  std::vector<std::string> test;  // The files of `FitRequest.test`.
};

// Learns equations from data or from a model. Any number of threads may call at once.
//
//   v1::FitOptions options;
//   options.mutable_library()->set_degree(3);
//   const auto fit = IdentificationClient(connection).FitFiles({"a.csv"}, {}, options);
class IdentificationClient {
 public:
  explicit IdentificationClient(Connection connection) : connection_(std::move(connection)) {}

  // The data may be of any size. They travel in many messages if they are large, or are observed.
  absl::StatusOr<v1::FitResult> Fit(const v1::FitRequest& request,
                                    const FitObserver& observer = {}) const;

  // Each file is one trajectory, and "-" is standard input. Only a part of one is ever in memory.
  absl::StatusOr<v1::FitResult> FitFiles(const std::vector<std::string>& paths,
                                         const v1::ColumnRoles& columns,
                                         const v1::FitOptions& options,
                                         const FitObserver& observer = {},
                                         const FitFileOptions& files = {}) const;

  // Returns the last response, which has the result and the run's statistics.
  absl::StatusOr<v1::DistillResponse> Distill(const v1::DistillRequest& request,
                                              const FitObserver& observer = {}) const;

 private:
  Connection connection_;
};

}  // namespace malkus::client
