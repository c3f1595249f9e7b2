#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace malkus::codegen {

struct Program;
struct Structure;
struct Variant;

// Compiled models, shared by all runs. The least recently used go first when the bytes run out,
// though a run keeps its own alive. Thread-safe.
class Cache {
 public:
  explicit Cache(std::size_t capacity_bytes = std::size_t{256} << 20);
  ~Cache();

  // The program if it is ready, else null. Never waits for a compilation.
  std::shared_ptr<const Program> Find(const Structure& structure, const Variant& variant);

  // Compiles the program unless it is there. Callers that want the same one at once share the work,
  // which stops when all their requests are cancelled. It may throw base::Interrupted.
  absl::StatusOr<std::shared_ptr<const Program>> Get(const Structure& structure,
                                                     const Variant& variant);

  std::size_t size() const;
  std::size_t bytes() const;
  std::size_t capacity() const;
  // Programs that were asked for and were in memory, and those that were compiled or read from
  // disk.
  std::uint64_t hits() const;
  std::uint64_t misses() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace malkus::codegen
