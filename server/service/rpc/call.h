#pragma once

#include <chrono>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "server/service/rpc/resources.h"

namespace google::protobuf {
class Message;
}

namespace malkus::service {

// The size at which whatever grows with a model is split over messages. Stock clients receive
// at most 4 MiB in one.
inline constexpr std::size_t kMessageBytes = std::size_t{256} << 10;

// One request, as its handler sees it. A streaming handler is a coroutine:
//
//   Task Count(Call& call, const CountRequest& request) {
//     for (CountResponse response; response.n() < request.n(); response.set_n(response.n() + 1)) {
//       call.Send(response);
//       co_await call.Yield(Lane::kSliced);
//     }
//     co_return absl::OkStatus();
//   }
//
// While it waits it holds no thread. If the call is cancelled, the co_await never returns: the
// coroutine is destroyed, and its locals with it. A long stretch between two co_awaits calls
// base::Poll(). What the handler allocates is charged to the server's memory budget.
class Call {
 public:
  // What a handler waits for.
  struct Wish {
    Lane lane = Lane::kSliced;
    google::protobuf::Message* read_into = nullptr;
    std::optional<std::chrono::steady_clock::time_point> until;
    bool ends_at_drain = false;
  };

  struct [[nodiscard]] Pause {
    bool await_ready() const { return false; }
    void await_suspend(std::coroutine_handle<> handler) const { call.Suspend(handler, wish); }
    bool await_resume() const { return wish.read_into != nullptr && call.read_message(); }

    Call& call;
    Wish wish;
  };

  // Goes on in that lane, after the work that waits there, and once the client has taken all but
  // the last message sent. That is the backpressure.
  Pause Yield(Lane lane) { return {*this, {.lane = lane}}; }

  // Like Yield(), but first waits until that time, or until a job has ended since the last Wait().
  Pause Wait(Lane lane, std::chrono::steady_clock::time_point until) {
    return {*this, {.lane = lane, .until = until}};
  }

  // Runs a job on the workers, on this request's accounts of memory and time. If it throws, the
  // call is cancelled for that reason. A cancelled handler is destroyed only when its jobs have
  // ended, but one that returns must not leave them its locals. Thread-safe.
  virtual void Spawn(std::function<void()> job) = 0;

  // Waits for the client's next message. Gives false after the last.
  Pause Read(google::protobuf::Message& request) {
    return {*this, {.lane = lane(), .read_into = &request}};
  }

  // The same in Lane::kSliced, but it also gives false once the server drains. No read may follow.
  Pause ReadUntilDrain(google::protobuf::Message& request) {
    return {*this, {.read_into = &request, .ends_at_drain = true}};
  }

  // Queues a message and never blocks, so Yield() between large ones. Thread-safe.
  virtual void Send(const google::protobuf::Message& response) = 0;
  // The same for a message of that many bytes, which `write` encodes.
  virtual void Send(std::size_t size, const std::function<void(std::uint8_t*)>& write) = 0;

  // Adds to the times in the request's log line.
  virtual void AddTimes(double compile_seconds, double solve_seconds) = 0;

  virtual Resources& server() const = 0;
  const base::Limits& limits() const { return server().limits; }

 protected:
  ~Call() = default;

 private:
  virtual void Suspend(std::coroutine_handle<> handler, const Wish& wish) = 0;
  virtual Lane lane() const = 0;
  virtual bool read_message() const = 0;
};

}  // namespace malkus::service
