#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "malkus/sweep_client.h"

namespace malkus::client {

inline constexpr char kSweepMethod[] = "SimulationService/Sweep";

absl::Status GarbledSweep();

// The number of runs whose results end with this one.
inline std::uint64_t RunsEndedBy(const v1::RunResult& result) {
  return result.continued() ? 0 : std::max(result.count(), 1U);
}

// Adds a part of a header. True once it is whole.
bool JoinHeader(const v1::SweepHeader& part, v1::SweepHeader& whole);

// Joins the parts of a sweep's results for an observer, and refuses a stream that does not add up.
class SweepAssembler {
 public:
  SweepAssembler(const v1::RunSelection& selection, const SweepObserver& observer);

  absl::Status Begin(const v1::SweepHeader& header);
  absl::Status Add(const v1::SweepResponse& response);
  absl::Status Report(std::uint64_t runs_ended) const;
  // Drops the parts of a run whose result has not come.
  void RestartRun();

  bool begun() const { return begun_; }
  bool complete() const { return begun_ && left_ == 0; }
  std::uint64_t failed_count() const { return failed_count_; }

 private:
  absl::Status AddPart(const v1::RunResult& part);
  absl::Status AddPacked(const v1::RunResult& packed);
  absl::Status AddRows(const v1::RunResult& part);
  absl::Status Deliver(const v1::RunResult& result);

  const SweepObserver& observer_;
  const std::uint64_t stride_;
  std::uint64_t next_run_;
  std::uint64_t left_ = 0;
  std::uint64_t failed_count_ = 0;
  bool begun_ = false;
  int varied_count_ = 0;
  int column_count_ = 0;
  int statistic_count_ = 0;
  std::size_t row_width_ = 1;

  // Of the next run.
  bool in_parts_ = false;
  v1::RunResult joined_;
  std::uint64_t rows_delivered_ = 0;
  std::vector<double> by_row_;  // What is not yet a whole row.
  std::vector<double> by_column_;
};

}  // namespace malkus::client
