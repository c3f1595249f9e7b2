#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/identification.pb.h"
#include "server/io/tables/reader.h"
#include "server/service/rpc/call.h"

namespace malkus::service {

// Gathers a fit's trajectories from their messages, within the server's limit. A file is parsed as
// it comes, and only its numbers are kept.
class FitData {
 public:
  explicit FitData(Call& call) : call_(call) {}

  // `test` sets it aside, for TakeTests().
  absl::Status Add(const v1::Dataset& dataset, bool continues, bool test = false);
  // A wide table for each trajectory.
  absl::StatusOr<std::vector<tables::Table>> Finish();
  // After Finish().
  std::vector<tables::Table> TakeTests() { return std::move(tests_); }

 private:
  absl::Status AddBytes(std::string_view bytes);
  absl::Status AddColumns(const v1::DataColumns& columns, bool continues);
  absl::Status EndTrajectory();
  absl::Status CheckSize(std::size_t open_bytes) const;

  Call& call_;
  std::vector<tables::Table> tables_, tests_;
  std::size_t received_ = 0;
  std::size_t held_ = 0;  // By the tables.
  // The open trajectory has a name, and either a reader or columns.
  std::optional<std::string> name_;
  std::optional<double> sample_time_;
  std::string by_;
  bool is_test_ = false;
  std::unique_ptr<tables::Reader> reader_;
  std::vector<tables::Column> columns_;
};

}  // namespace malkus::service
