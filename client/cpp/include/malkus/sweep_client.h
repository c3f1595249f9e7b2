#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "malkus/connection.h"
#include "malkus/simulation_client.h"
#include "malkus/v1/sweep.pb.h"

namespace malkus::client {

// Takes a sweep as it arrives, on the calling thread. Any function may be left empty. An error from
// one cancels the sweep, and is the result of the call. Arguments last until the function returns.
struct SweepObserver {
  // Once, with every name.
  std::function<absl::Status(const v1::SweepHeader&)> on_header;
  // If trajectories were asked for: the next rows of the run whose result comes next. `first_row`
  // is 0 again if the run's server was lost and another begins it anew.
  std::function<absl::Status(std::uint64_t run, std::uint64_t first_row, const RowBlock&)> on_rows;
  // Once for each run, in the order of their indices, with its parts joined and without its rows.
  std::function<absl::Status(const v1::RunResult&)> on_result;
  // After the results that came together, and about ten times a second.
  std::function<absl::Status(std::uint64_t runs_ended)> on_progress;
  // One of several servers has failed or fallen silent, and the others take over its runs.
  std::function<void(const std::string& address, const absl::Status& why)> on_server_lost;
  // If bands were asked for: each of their rows, after the last result. See SweepResponse.bands.
  std::function<absl::Status(std::span<const double> row)> on_bands;
};

// Calls SimulationService.Sweep, in memory that does not grow with the number of runs. Thread-safe.
//
// If the connection has several servers, batches of runs are dealt among them, and those of a
// server that fails are redone by the others. On like CPUs the results are those of one server, bit
// for bit. The sweep fails only if the request is at fault, or no server is left. A sweep with
// bands is done by one of the servers, which must see all its rows.
class SweepClient {
 public:
  explicit SweepClient(Connection connection) : connection_(std::move(connection)) {}

  // A run that fails is a result, and no error. The summary's statistics leave out the batches that
  // a server began and did not finish.
  absl::StatusOr<v1::SweepSummary> Sweep(v1::SweepRequest request,
                                         const SweepObserver& observer) const;

 private:
  Connection connection_;
};

}  // namespace malkus::client
