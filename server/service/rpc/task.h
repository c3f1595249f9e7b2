#pragma once

#include <coroutine>
#include <utility>

#include "absl/status/status.h"
#include "server/base/account.h"

namespace malkus::service {

// A coroutine that ends with a status. It starts when it is awaited, and is destroyed with its
// Task, even midway. Arguments that it takes by reference must outlive it.
class [[nodiscard]] Task {
 public:
  struct promise_type {
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void return_value(absl::Status result) { status = std::move(result); }
    // What a library throws fails one request and no other.
    void unhandled_exception() { status = base::StatusOfCurrentException(); }

    absl::Status status;
    std::coroutine_handle<> caller = std::noop_coroutine();
  };

  bool await_ready() const { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
    handle_.promise().caller = caller;
    return handle_;
  }
  absl::Status await_resume() const { return status(); }

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  // For the owner of the outermost task.
  std::coroutine_handle<> start() const { return handle_; }
  bool done() const { return handle_.done(); }
  const absl::Status& status() const { return handle_.promise().status; }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Task(Handle handle) : handle_(handle) {}
  Handle handle_;
};

}  // namespace malkus::service
