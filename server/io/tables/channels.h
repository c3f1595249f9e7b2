#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/io/tables/table.h"

// A long table has a row for each measurement: its time, its channel and its value. A wide table
// has a row for each instant, and a column for each channel.
namespace malkus::tables {

// The labels of text columns are kept only within these bounds, which limits their memory.
inline constexpr std::size_t kWidestLongTable = 32;
inline constexpr std::size_t kMostChannels = 10'000;

// The number of each row's channel. Empty unless the table is long.
std::vector<double> ChannelOfEachRow(const Table& table);

// Makes a long table wide, in the order of time. A channel has NaN at the times of only the others.
// Any other table is returned as it is.
//
// With `input`, the path of an input, the result has only time and that input's channel. More
// tables then count as long, since the input must not get the values of several channels.
absl::StatusOr<Table> Widen(Table table, std::string_view input = {});

}  // namespace malkus::tables
