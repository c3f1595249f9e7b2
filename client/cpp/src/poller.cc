#include "client/cpp/src/poller.h"

#include <grpcpp/completion_queue.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace malkus::client {
namespace {

// On Linux all of gRPC's sockets are in one epoll set, so to wait on any queue serves them all.
// This thread waits there only now and then. Otherwise it would get every call's bytes first, and
// have to wake the caller's thread for them.
void PollUntil(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kPause(50);
  constexpr std::chrono::milliseconds kPoll(1);
  grpc::CompletionQueue queue;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  while (!timer.wait_for(lock, stop, kPause, [&] { return stop.stop_requested(); })) {
    void* tag = nullptr;
    bool ok = false;
    queue.AsyncNext(&tag, &ok, std::chrono::system_clock::now() + kPoll);
  }
}

}  // namespace

std::shared_ptr<const void> KeepPolling() {
  static std::mutex mutex;
  static auto& shared = *new std::weak_ptr<std::jthread>;
  const std::lock_guard lock(mutex);
  std::shared_ptr<std::jthread> thread = shared.lock();
  if (thread == nullptr) shared = thread = std::make_shared<std::jthread>(PollUntil);
  return thread;
}

}  // namespace malkus::client
