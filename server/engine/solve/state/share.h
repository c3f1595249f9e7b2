#pragma once

#include <algorithm>
#include <cstdint>

namespace malkus::solve {

// Which copies of a larger system a block holds: see blocks.h. By default a system stands for
// itself.
struct Share {
  int size = -1;  // Of the arrays that hold copies. The block has no other array of this size.
  int first = 0;
  int count = 0;  // Elements beyond these are padding, and repeat the last copy.

  bool is_block() const { return size > 0; }
  // The number in the whole system of an element of an array of that size.
  std::int64_t InWhole(int array_size, std::int64_t element) const {
    return array_size == size ? first + std::min<std::int64_t>(element, count - 1) : element;
  }
  // Whether this block speaks for the element. What all blocks repeat is left to the first.
  bool Owns(int array_size, int element) const {
    return array_size == size ? element < count : first == 0;
  }
};

}  // namespace malkus::solve
