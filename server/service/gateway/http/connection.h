#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "server/service/gateway/http/message.h"
#include "server/service/gateway/http/options.h"
#include "server/service/gateway/http/wire.h"

namespace malkus::gateway {

// What a Connection needs of its transport. No method calls back before it returns.
class Socket {
 public:
  using Clock = std::chrono::steady_clock;
  using Post = std::function<void(std::function<void()>)>;

  // One at a time. The bytes stay put until OnWritten().
  virtual void Write(std::array<std::string_view, 3> pieces) = 0;
  // Replaces the time of OnTimeout().
  virtual void SetDeadline(Clock::time_point deadline) = 0;
  virtual void EndWrites() = 0;
  // No event follows.
  virtual void Close() = 0;
  // Of the client, which the connection can outlast.
  virtual bool CertificateHasExpired() = 0;
  // Lets any thread run a job on the listener's, unless the socket is closed by then.
  virtual Post poster() = 0;

 protected:
  ~Socket() = default;
};

// One client's requests, each read, answered and written before the next. The socket is read all
// the while, which is how a closed tab is noticed. Everything runs on the listener's thread.
class Connection {
 public:
  using Clock = Socket::Clock;

  Connection(Socket& socket, const ListenerOptions& options) : socket_(socket), options_(options) {}

  void OnOpen();
  void OnRead(std::string_view bytes);
  void OnEndOfInput();
  void OnWritten();
  void OnTimeout();
  // Closes after the response in hand or the first one, or at once if it is between requests.
  void EndKeepAlive();
  // Cancels what is under way.
  void Close();

  // A request has been accepted, and its response is not yet written.
  bool busy() const { return exchange_ != nullptr; }
  // When it opened or ended its last response.
  Clock::time_point idle_since() const { return idle_since_; }

 private:
  enum class State : std::uint8_t { kIdle, kHead, kBody, kAnswering, kClosing };

  struct Output {
    std::string before;
    Response part;
    std::string_view after;
    bool last = false;
  };

  // What is known of the request in hand.
  struct Turn {
    RequestParser parser;
    std::size_t head_bytes = 0;
    Clock::time_point body_deadline;
    Headers headers;
    bool responding = false;
    bool chunked = false;
  };

  void Parse();
  void OnHead();
  void OnBody(std::string_view bytes);
  void Send(Response part);
  std::string Head(Response& first_part);
  void Queue(Output output);
  void WriteFront();
  void EndTurn();

  Socket& socket_;
  const ListenerOptions& options_;
  State state_ = State::kIdle;
  Clock::time_point idle_since_ = Clock::now();
  bool keep_alive_ = true;
  bool has_answered_ = false;
  bool input_ended_ = false;
  std::string input_;
  std::unique_ptr<Turn> turn_;
  std::shared_ptr<Exchange> exchange_;
  std::deque<Output> outputs_;  // The front is being written.
};

}  // namespace malkus::gateway
