// A data file is refused or read whole, and where an upload cuts it makes no difference.

#include <algorithm>
#include <bit>
#include <functional>
#include <set>

#include "server/engine/expr/check.h"
#include "server/io/tables/reader.h"
#include "server/io/tables/trajectories.h"
#include "tests/fuzz/fuzzer.h"

namespace malkus::tables {
namespace {

absl::StatusOr<Table> ReadInParts(std::string_view bytes, std::size_t part) {
  const std::unique_ptr<Reader> reader = MakeReader("data");
  for (std::size_t at = 0; at < bytes.size(); at += part) {
    if (absl::Status status = reader->Append(bytes.substr(at, part)); !status.ok()) return status;
  }
  return reader->Finish();
}

bool AreSameColumns(const Column& a, const Column& b) {
  const auto bits = [](double x) { return std::bit_cast<std::uint64_t>(x); };
  return a.name == b.name && a.kind == b.kind && a.fault == b.fault &&
         std::ranges::equal(a.values, b.values, {}, bits, bits);
}

void FuzzTable(std::string_view bytes) {
  const absl::StatusOr<Table> table = ReadTable("data", bytes);
  const absl::StatusOr<Table> cut = ReadInParts(bytes, 1 + bytes.size() % 23);
  MALKUS_CHECK(table.ok() == cut.ok());
  if (!table.ok()) {
    MALKUS_CHECK(absl::IsInvalidArgument(table.status()));
    return;
  }
  MALKUS_CHECK(std::ranges::equal(table->columns, cut->columns, AreSameColumns));
  std::set<std::string> names;
  for (const Column& column : table->columns) {
    MALKUS_CHECK(!column.fault.ok() || names.insert(column.name).second);
    MALKUS_CHECK(column.kind == Column::Kind::kText || column.values.size() == table->rows);
  }
  if (const absl::StatusOr<int> time = table->FindTime(); time.ok()) table->DataColumns(*time);
  const auto check_lengths = [](const Table& run) {
    for (const Column& column : run.columns)
      MALKUS_CHECK(column.kind == Column::Kind::kText || column.values.size() == run.rows);
    return absl::OkStatus();
  };
  for (const std::string by : {"", "run"}) {
    ForEachTrajectory(*table, by, std::nullopt, check_lengths).IgnoreError();
    ForEachTrajectory(*table, by, 0.5, check_lengths).IgnoreError();
  }
  if (const absl::StatusOr<Signal> signal = ReadSignal("data", bytes, "x"); signal.ok()) {
    MALKUS_CHECK(!signal->t.empty() && signal->t.size() == signal->values.size());
    MALKUS_CHECK(std::ranges::adjacent_find(signal->t, std::greater_equal()) == signal->t.end());
  }
}

}  // namespace
}  // namespace malkus::tables

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  malkus::tables::FuzzTable(malkus::fuzz::AsText(data, size));
  return 0;
}
