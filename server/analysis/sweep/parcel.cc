#include "server/analysis/sweep/parcel.h"

#include <algorithm>
#include <utility>

namespace malkus::sweep {
namespace {

constexpr std::size_t kTagAndLengthBytes = 4;
// That leaves room for the fields of fixed size.
constexpr int kNumbersInPart = Parcel::kMostBytes / sizeof(double) - 8;

// False if it is too large.
bool PackWhole(v1::RunResult& result, std::vector<Parcel>& parcels) {
  const std::size_t bytes = result.ByteSizeLong() + kTagAndLengthBytes;
  if (bytes > Parcel::kMostBytes) return false;
  if (parcels.empty() || parcels.back().bytes + bytes > Parcel::kMostBytes) parcels.emplace_back();
  parcels.back().results.push_back(std::move(result));
  parcels.back().bytes += bytes;
  return true;
}

}  // namespace

void Pack(v1::RunResult& result, std::vector<Parcel>& parcels) {
  if (PackWhole(result, parcels)) return;
  v1::RunResult part;
  const auto pack_part = [&] {
    part.set_run(result.run());
    part.set_continued(true);
    PackWhole(part, parcels);
    part.Clear();
  };
  for (const auto field : {&v1::RunResult::mutable_values, &v1::RunResult::mutable_rows,
                           &v1::RunResult::mutable_statistics}) {
    google::protobuf::RepeatedField<double> numbers;
    numbers.Swap((result.*field)());
    for (int first = 0; first < numbers.size(); first += kNumbersInPart) {
      (part.*field)()->Add(numbers.begin() + first,
                           numbers.begin() + std::min(first + kNumbersInPart, numbers.size()));
      pack_part();
    }
  }
  for (v1::LocalMaxima& maxima : *result.mutable_maxima()) {
    *part.add_maxima() = std::move(maxima);
    pack_part();
  }
  result.clear_maxima();
  PackWhole(result, parcels);
}

void Pack(const PlainResults& plain, bool packed, std::vector<Parcel>& parcels) {
  if (plain.runs.count == 0) return;
  const std::size_t values = plain.values.size() / plain.runs.count;
  const std::size_t statistics = plain.statistics.size() / plain.runs.count;
  const std::size_t together = packed ? kNumbersInPart / (values + statistics + 1) : 0;
  for (std::size_t first = 0; first < plain.runs.count;) {
    const std::size_t count = std::clamp<std::size_t>(together, 1, plain.runs.count - first);
    const auto copy = [&](std::span<const double> all, std::size_t each, auto& field) {
      const std::span<const double> numbers = all.subspan(first * each, count * each);
      field.Add(numbers.begin(), numbers.end());
    };
    v1::RunResult result;
    result.set_run(plain.runs[first]);
    if (count > 1) result.set_count(count);
    result.set_stopped(plain.stopped);
    copy(plain.values, values, *result.mutable_values());
    copy(plain.statistics, statistics, *result.mutable_statistics());
    Pack(result, parcels);
    first += count;
  }
}

}  // namespace malkus::sweep
