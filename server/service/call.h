#pragma once

#include <coroutine>
#include <cstddef>

#include "server/runtime/cancellation.h"
#include "server/service/resources.h"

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
// coroutine is destroyed, and its locals with it. Only long stretches between two co_awaits need
// to poll cancellation().
class Call {
 public:
  struct [[nodiscard]] Pause {
    bool await_ready() const { return false; }
    void await_suspend(std::coroutine_handle<> handler) const { call.Suspend(handler, lane, into); }
    bool await_resume() const { return call.read_message(); }

    Call& call;
    Lane lane;
    google::protobuf::Message* into;
  };

  // Goes on in that lane, after the work that waits there, and once the client has taken all but
  // the last message sent. That is the backpressure.
  Pause Yield(Lane lane) { return {*this, lane, nullptr}; }

  // Waits for the client's next message. Gives false after the last.
  Pause Read(google::protobuf::Message& request) { return {*this, lane(), &request}; }

  // Queues a message and never blocks, so Yield() between large ones. Thread-safe.
  virtual void Send(const google::protobuf::Message& response) = 0;

  // Adds to the times in the request's log line.
  virtual void AddTimes(double compile_seconds, double solve_seconds) = 0;

  // Requested when the client cancels or vanishes, its deadline passes, the server stops, or the
  // request has used up its compute time.
  virtual const runtime::Cancellation& cancellation() const = 0;
  virtual Resources& server() const = 0;
  const runtime::Limits& limits() const { return server().limits; }

 protected:
  ~Call() = default;

 private:
  virtual void Suspend(std::coroutine_handle<> handler, Lane lane,
                       google::protobuf::Message* into) = 0;
  virtual Lane lane() const = 0;
  virtual bool read_message() const = 0;
};

}  // namespace malkus::service
