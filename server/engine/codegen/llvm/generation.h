#pragma once

#include <cstdint>

namespace malkus::codegen {

// Tells whether code was generated for this thread since the watch was made. If not, all that the
// thread asked for came from a cache, in memory or on disk. It spans no co_await.
class GenerationWatch {
 public:
  bool saw_any() const { return count != count_at_start_; }

  // Called by a thread that has generated code, or waited for that.
  static void Note() { ++count; }

 private:
  static inline thread_local std::uint64_t count = 0;
  std::uint64_t count_at_start_ = count;
};

}  // namespace malkus::codegen
