#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/io/tables/table.h"

// From a file's table to tables that each hold one trajectory, with a row for each instant.
namespace malkus::tables {

// Puts a column of times in front, `step` apart from 0. In a long table each channel counts its own
// rows. A column that is named as the time gives way, and one that counts the rows is marked so.
absl::StatusOr<Table> WithSampleTime(Table table, double step);

// Gives `take` a wide table for each value of the column `by`, in the order in which they first
// appear, or one for the whole table if `by` is empty. Each is as if it had been a file of its own.
absl::Status ForEachTrajectory(Table table, const std::string& by,
                               std::optional<double> sample_time,
                               const std::function<absl::Status(Table)>& take);

}  // namespace malkus::tables
