#pragma once

#include <cstddef>
#include <memory>

namespace malkus::codegen {

// Compiled models, shared by all runs and bounded in bytes. Thread-safe.
class Cache {
 public:
  explicit Cache(std::size_t capacity_bytes = std::size_t{256} << 20);
  ~Cache();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace malkus::codegen
