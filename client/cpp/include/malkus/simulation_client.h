#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/connection.h"
#include "malkus/v1/simulation.pb.h"

namespace malkus::client {

// Whole rows of a trajectory, column by column. Column 0 is t. It does not own the values.
class RowBlock {
 public:
  RowBlock(std::span<const double> values, std::size_t column_count, double t_reached)
      : values_(values), column_count_(column_count), t_reached_(t_reached) {}

  // 0 if a slow run only reports its progress.
  std::size_t row_count() const { return values_.size() / column_count_; }
  std::size_t column_count() const { return column_count_; }
  std::span<const double> column(std::size_t c) const {
    return values_.subspan(c * row_count(), row_count());
  }
  // The time that the solver has reached.
  double t_reached() const { return t_reached_; }

 private:
  std::span<const double> values_;
  std::size_t column_count_;
  double t_reached_;
};

// Takes a trajectory as it arrives, on the calling thread. Either function may be left empty. An
// error from one cancels the run, and is the result of the call.
struct TrajectoryObserver {
  // Once, with every column's name.
  std::function<absl::Status(const v1::TrajectoryHeader&)> on_header;
  // The block is valid until the function returns.
  std::function<absl::Status(const RowBlock&)> on_rows;
};

// A whole run, in memory.
struct Trajectory {
  std::vector<std::string> names;  // The first is "t".
  std::vector<std::vector<double>> columns;
  v1::RunSummary summary;

  // Empty if no column has that name.
  std::span<const double> column(std::string_view name) const;
  // Fills in the names and the columns. It keeps the rows of a run that fails, too.
  TrajectoryObserver Collector();
};

// Calls SimulationService. Thread-safe.
class SimulationClient {
 public:
  explicit SimulationClient(Connection connection) : connection_(std::move(connection)) {}

  absl::StatusOr<v1::ListModelsResponse> ListModels() const;
  absl::StatusOr<v1::CheckModelResponse> CheckModel(const v1::CheckModelRequest& request) const;
  absl::StatusOr<v1::ExportModelResponse> ExportModel(const v1::ExportModelRequest& request) const;

  // Streams a run, in constant memory. Whatever spans messages arrives joined. If the run fails,
  // the status is ABORTED, with a v1::RunFailure, and the observer has had the rows before.
  absl::StatusOr<v1::RunSummary> Simulate(const v1::SimulateRequest& request,
                                          const TrajectoryObserver& observer) const;
  // Collects a run.
  absl::StatusOr<Trajectory> Simulate(const v1::SimulateRequest& request) const;

 private:
  Connection connection_;
};

}  // namespace malkus::client
