#pragma once

#include <cstdint>
#include <vector>

#include "server/engine/expr/expr.h"

namespace malkus::codegen {

using expr::Expr;
using expr::Graph;
using expr::kNoNode;
using expr::kScalar;
using expr::NodeId;
using expr::Op;

// Generated functions take three pointers to doubles. The first two are aligned for a vector.
enum class Buffer : std::uint8_t {
  kPoint,   // Where a run stands: time, state and switches. Shared by all its programs.
  kWork,    // One program's constants, series and scratch space.
  kWindow,  // A part of that which moves from call to call, such as one row of the series table.
};
using Kernel = void (*)(double* point, double* work, double* window);

// An array starts on a multiple of this many doubles and is padded to one, so that loops may read
// and write whole vectors. What the padding holds is undefined.
inline constexpr int kPadding = 8;
constexpr std::int64_t Padded(std::int64_t count) {
  return (count + kPadding - 1) / kPadding * kPadding;
}
// A *short* array fits two of the CPU's vectors. It stays in registers, and needs no loop.
constexpr int LongestShortArray(int lanes) { return 2 * lanes < kPadding ? 2 * lanes : kPadding; }
// The room for an array. One more vector follows it, in which a kernel may repeat the first, so
// that a rolled array is read without a copy. The number of cache lines is odd, so that arrays in a
// row do not compete for the same few sets of the cache.
constexpr std::int64_t Extent(std::int64_t count) { return Padded(count + kPadding) | kPadding; }

struct Address {
  Buffer buffer = Buffer::kWork;
  std::int64_t offset = 0;

  Address operator+(std::int64_t doubles) const { return {buffer, offset + doubles}; }
};

inline Expr Load(Graph& graph, Address from, int size = kScalar) {
  return {&graph, graph.Leaf(Op::kInput, from.offset * 4 + static_cast<int>(from.buffer), size)};
}
inline Address AddressOf(const expr::Node& input) {
  return {static_cast<Buffer>(input.payload % 4), input.payload / 4};
}

// Hands out the offsets of a buffer.
class Allocator {
 public:
  std::int64_t Allocate(std::int64_t size) {
    const std::int64_t offset = size == kScalar ? end_ : Padded(end_);
    end_ = offset + (size == kScalar ? 1 : Extent(size));
    return offset;
  }
  std::int64_t size() const { return Padded(end_); }

 private:
  std::int64_t end_ = 0;
};

struct Store {
  Address to;
  NodeId value = kNoNode;
};

// The stores of a stage happen in any order, so a stage loads nothing that it stores, except for
// the value of that very store. It sees what earlier stages stored.
using Stage = std::vector<Store>;
using KernelSource = std::vector<Stage>;

}  // namespace malkus::codegen
