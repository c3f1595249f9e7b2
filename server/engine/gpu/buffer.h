#pragma once

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"

namespace malkus::gpu {

// Memory that the server shares with its helper, and that the GPU reads and writes directly. It is
// a System V segment, which has a number to send and, unlike /dev/shm, no small limit in
// containers.
class Buffer {
 public:
  // Enough to fill a large GPU with runs of a hundred results.
  static constexpr std::size_t kBytes = std::size_t{32} << 20;

  // It lasts until no process has it.
  static absl::StatusOr<std::unique_ptr<Buffer>> Create();
  static absl::StatusOr<std::unique_ptr<Buffer>> Attach(int id);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  int id() const { return id_; }
  double* numbers() const { return numbers_; }
  // Whether another process has it too.
  bool is_shared() const;

 private:
  Buffer(int id, double* numbers) : id_(id), numbers_(numbers) {}

  int id_;
  double* numbers_;
};

}  // namespace malkus::gpu
