#pragma once

#include <cstdint>
#include <vector>

#include "server/engine/codegen/kernel.h"

namespace malkus::codegen {

// Elements with no padding between them.
struct Block {
  std::int64_t offset = 0;
  int size = kScalar;

  int count() const { return expr::ElementCount(size); }
};

// Places scalars and arrays side by side in a padded vector.
class Layout {
 public:
  std::int64_t Add(int size) {
    const std::int64_t offset = allocator_.Allocate(size);
    if (size == kScalar && !runs_.empty() && runs_.back().of_scalars) {
      ++runs_.back().block.size;
    } else {
      runs_.push_back({{offset, expr::ElementCount(size)}, size == kScalar});
    }
    element_count_ += expr::ElementCount(size);
    return offset;
  }

  // Covers every element, for work that treats them all alike. Adjacent scalars are one array.
  std::vector<Block> Blocks() const {
    std::vector<Block> blocks;
    for (const auto& [block, of_scalars] : runs_) {
      blocks.push_back({block.offset, of_scalars && block.size == 1 ? kScalar : block.size});
    }
    return blocks;
  }

  // Calls visit(offset) for every element, in ascending order.
  template <class Visit>
  void ForEach(const Visit& visit) const {
    for (const Run& run : runs_) {
      for (int i = 0; i < run.block.size; ++i) visit(run.block.offset + i);
    }
  }

  std::int64_t size() const { return allocator_.size(); }
  std::int64_t element_count() const { return element_count_; }

 private:
  struct Run {
    Block block;
    bool of_scalars;
  };

  Allocator allocator_;
  std::vector<Run> runs_;
  std::int64_t element_count_ = 0;
};

}  // namespace malkus::codegen
