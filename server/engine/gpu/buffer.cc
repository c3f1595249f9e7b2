#include "server/engine/gpu/buffer.h"

#include <sys/shm.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace malkus::gpu {
namespace {

absl::Status CannotShare() {
  return absl::ResourceExhaustedError(
      absl::StrCat("the server cannot share memory with the GPU: ", std::strerror(errno)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Buffer>> Buffer::Create() {
  const int id = shmget(IPC_PRIVATE, kBytes, S_IRUSR | S_IWUSR);
  if (id < 0) return CannotShare();
  absl::StatusOr<std::unique_ptr<Buffer>> buffer = Attach(id);
  // Linux lets others attach a removed segment, and frees it however its processes end.
  shmctl(id, IPC_RMID, nullptr);
  return buffer;
}

absl::StatusOr<std::unique_ptr<Buffer>> Buffer::Attach(int id) {
  void* const address = shmat(id, nullptr, 0);
  if (reinterpret_cast<std::intptr_t>(address) == -1) return CannotShare();
  return std::unique_ptr<Buffer>(new Buffer(id, static_cast<double*>(address)));
}

Buffer::~Buffer() { shmdt(numbers_); }

bool Buffer::is_shared() const {
  shmid_ds segment{};
  return shmctl(id_, IPC_STAT, &segment) == 0 && segment.shm_nattch > 1;
}

}  // namespace malkus::gpu
