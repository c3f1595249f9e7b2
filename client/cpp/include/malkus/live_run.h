#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/connection.h"
#include "malkus/v1/live.pb.h"

namespace malkus::client {

class Attempt;

// A run that stays alive on the server between your steps, and ends with this object. One thread at
// a time may use it. The connection's timeout counts for the whole run.
//
// A faulty step gives INVALID_ARGUMENT, and changes nothing. Any other error ends the run. If the
// server is shutting down, the error is UNAVAILABLE, and reply() has a checkpoint.
class LiveRun {
 public:
  using Values = std::initializer_list<std::pair<std::string_view, double>>;

  // Then row() is that of the start.
  static absl::StatusOr<LiveRun> Start(const Connection& connection, v1::LiveStart start);
  LiveRun(LiveRun&&) noexcept;
  LiveRun& operator=(LiveRun&&) noexcept;
  ~LiveRun();

  // Sets inputs, parameters or variables, and then advances by that much model time.
  absl::Status Step(double duration, Values set = {});
  // For v1::LiveStart::checkpoint.
  absl::StatusOr<std::string> Checkpoint();
  // Any request, such as one that sets an array. It waits for the reply.
  absl::Status Send(const v1::LiveRequest& request);
  // Ends the run in good order, and waits for the server to have done so.
  absl::Status Close();

  bool is_open() const { return call_ != nullptr; }
  // The first is "t".
  const std::vector<std::string>& columns() const { return columns_; }
  // The latest row.
  std::span<const double> row() const { return row_; }
  double t() const { return row_[0]; }
  // From that row. NaN if no column has the name.
  double operator[](std::string_view column) const;
  // The latest reply, with its parts joined. If the run has failed, it has the rows before that.
  const v1::LiveResponse& reply() const { return reply_; }

 private:
  LiveRun();
  absl::Status Join(absl::StatusOr<bool> has_part);
  absl::Status End();

  std::unique_ptr<Attempt> call_;
  absl::Status end_;  // Once the call is over.
  std::vector<std::string> columns_;
  std::vector<double> row_;
  v1::LiveRequest step_;
  v1::LiveResponse reply_;
};

}  // namespace malkus::client
