#include "server/analysis/sweep/parcel.h"

#include <algorithm>
#include <utility>

namespace malkus::sweep {
namespace {

constexpr std::size_t kTagAndLengthBytes = 4;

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
  constexpr int kNumbersInPart = Parcel::kMostBytes / sizeof(double) - 8;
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

}  // namespace malkus::sweep
