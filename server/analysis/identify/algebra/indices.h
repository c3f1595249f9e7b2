#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace malkus::identify {

// Those of 0, 1, ..., count - 1 that pass the test.
template <typename Test>
std::vector<int> IndicesWhere(std::size_t count, const Test& test) {
  std::vector<int> indices;
  for (int i = 0; std::cmp_less(i, count); ++i) {
    if (test(i)) indices.push_back(i);
  }
  return indices;
}

inline std::vector<int> Indices(std::size_t count) {
  return IndicesWhere(count, [](int) { return true; });
}

// The list's elements at those indices.
inline std::vector<int> Gather(std::span<const int> list, std::vector<int> indices) {
  for (int& index : indices) index = list[index];
  return indices;
}

// `count` numbers: the values at those indices, and otherwise 0.
inline std::vector<double> Scatter(std::span<const double> values, std::span<const int> indices,
                                   std::size_t count) {
  std::vector<double> all(count);
  for (std::size_t i = 0; i < indices.size(); ++i) all[indices[i]] = values[i];
  return all;
}

}  // namespace malkus::identify
