#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <memory>
#include <span>

#include "server/base/poll.h"
#include "server/engine/codegen/rewrite/smooth_system.h"
#include "server/engine/solve/state/checkpoint.h"

namespace malkus::solve {

// Zeroed doubles, aligned as kernels need them. Pages that are never touched cost nothing.
class AlignedBuffer {
 public:
  explicit AlignedBuffer(std::int64_t size) : memory_(nullptr, &std::free) {
    base::NeedMemory(size * sizeof(double));
    memory_.reset(std::calloc(size + codegen::kPadding, sizeof(double)));
    if (memory_ == nullptr) throw std::bad_alloc();
    void* start = memory_.get();
    std::size_t room = (size + codegen::kPadding) * sizeof(double);
    data_ = static_cast<double*>(
        std::align(codegen::kPadding * sizeof(double), size * sizeof(double), start, room));
  }

  double* data() const { return data_; }

 private:
  std::unique_ptr<void, decltype(&std::free)> memory_;
  double* data_ = nullptr;
};

// Where a run stands: the contents of codegen::Buffer::kPoint.
class Point {
 public:
  using PerGuard = codegen::PointLayout::PerGuard;

  Point(const codegen::PointLayout& layout, double floor)
      : layout_(layout), buffer_(layout.size()) {
    std::ranges::fill(floors(), floor);
  }

  const codegen::PointLayout& layout() const { return layout_; }
  double* data() const { return buffer_.data(); }
  // The time since the start.
  double& elapsed() const { return data()[codegen::PointLayout::kElapsed]; }
  // With its padding.
  std::span<double> state() const {
    return {data() + codegen::PointLayout::kState, static_cast<std::size_t>(layout_.state.size())};
  }
  std::span<double> floors() const { return {data() + layout_.Floors().offset, state().size()}; }
  // The largest sizes so far, where a tolerance depends on them, and else 0.
  std::span<double> peaks() const { return {data() + layout_.Peaks().offset, state().size()}; }
  std::span<double> variable(std::size_t i) const {
    return state().subspan(layout_.variables[i].offset, layout_.variables[i].count());
  }
  std::span<double> guards(PerGuard which) const {
    return {data() + layout_.Of(which).offset, static_cast<std::size_t>(layout_.guard_places())};
  }

  std::span<double> At(codegen::Block block) const {
    return {data() + block.offset, static_cast<std::size_t>(block.count())};
  }

  void RestoreHeldAndUnknowns(const Checkpoint& from) const {
    for (const auto& [blocks, values] :
         {std::pair(&layout_.held, from.held.data()),
          std::pair(&layout_.unknown_values, from.unknowns.data())}) {
      for (const double* next = values; const codegen::Block& each : *blocks) {
        std::copy_n(next, each.count(), At(each).begin());
        next += each.count();
      }
    }
  }

  // These copy all but the modes and the histories. A system with no variables has a stand-in here.
  void Restore(const Checkpoint& from) const {
    elapsed() = from.elapsed;
    RestoreHeldAndUnknowns(from);
    for (std::int64_t i = 0; const codegen::Block& each : layout_.variables) {
      if (i == std::ssize(from.state)) break;
      std::copy_n(&from.state[i], each.count(), &state()[each.offset]);
      std::copy_n(&from.peaks[i], each.count(), &peaks()[each.offset]);
      i += each.count();
    }
  }
  void Save(std::size_t variables, Checkpoint& to) const {
    to.elapsed = elapsed();
    for (const codegen::Block& each : layout_.held)
      std::ranges::copy(At(each), std::back_inserter(to.held));
    for (const codegen::Block& each : layout_.unknown_values)
      std::ranges::copy(At(each), std::back_inserter(to.unknowns));
    for (const codegen::Block& each : std::span(layout_.variables).first(variables)) {
      std::copy_n(&state()[each.offset], each.count(), std::back_inserter(to.state));
      std::copy_n(&peaks()[each.offset], each.count(), std::back_inserter(to.peaks));
    }
  }

 private:
  codegen::PointLayout layout_;
  AlignedBuffer buffer_;
};

}  // namespace malkus::solve
