#pragma once

#include <emmintrin.h>

#include <bit>
#include <cstdint>
#include <optional>

#include "server/engine/solve/state/fault.h"
#include "server/engine/solve/state/rows.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

// Consecutive rows in the lanes of vectors, for a program that has Kernels::row_series. Each step
// adds the values of its polynomials. The columns are computed from those for all rows at once.
class RowBatch {
 public:
  // Begins a batch of at most that many rows, from the row `first`.
  void Open(Workspace& workspace, const Grid& grid, std::int64_t first, std::int64_t most);
  bool is_open() const { return workspace_ != nullptr; }
  std::int64_t size() const { return size_; }
  std::int64_t room() const { return capacity_ - size_; }

  // A step has been proposed that would end at that time. Its rows do not wait for its true length,
  // so the CPU can compute them while it works that out.
  void Foresee(double end) {
    for (ready_ = size_; ready_ < capacity_ && elapsed_[ready_] < end; ready_ += width_)
      workspace_->Call(series_, ready_);
  }
  void Forget() { ready_ = 0; }

  // Adds the rows before that time from the present step. False if there is no room for all.
  bool AddUntil(double end) {
    for (; size_ < capacity_; size_ += width_) {
      if (size_ >= ready_) {
        if (!(elapsed_[size_] < end)) return true;
        workspace_->Call(series_, size_);
      }
      if (elapsed_[size_ + width_ - 1] < end) continue;
      size_ += CountBefore(end);
      break;
    }
    if (size_ < capacity_) return true;
    size_ = capacity_;
    return !(elapsed_[size_] < end);
  }

  // Appends the rows, up to the first with a value that is not finite, and ends the batch. After a
  // fault, size() is the number of good rows.
  std::optional<Fault> Close(Rows& rows);

 private:
  // Of the next kPadding rows. There is no branch to mispredict.
  int CountBefore(double end) const {
    unsigned mask = 0;
    for (int i = 0; i < codegen::kPadding; i += 2) {
      const __m128d pair = _mm_cmplt_pd(_mm_loadu_pd(elapsed_ + size_ + i), _mm_set1_pd(end));
      mask |= _mm_movemask_pd(pair) << i;
    }
    return std::countr_one(mask);
  }

  Workspace* workspace_ = nullptr;
  codegen::Kernel series_ = nullptr;
  const double* elapsed_ = nullptr;  // Of each row, and of kPadding more than fit.
  std::int64_t width_ = 0;           // The rows of one call.
  std::int64_t capacity_ = 0;
  std::int64_t size_ = 0;
  std::int64_t ready_ = 0;  // The present step's polynomials have been evaluated up to here.
};

}  // namespace malkus::solve
