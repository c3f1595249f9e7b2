#pragma once

// Asio 1.74 uses std::exchange and does not include it.
// clang-format off
#include <utility>
// clang-format on

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>
#include <optional>

#include "server/service/gateway/http/listener.h"

namespace malkus::gateway {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using SystemError = boost::system::error_code;

// One client's requests, each read, answered and written before the next. The socket is read all
// the while, which is how a closed tab is noticed. Everything runs on the listener's thread, and
// whatever is pending keeps the connection alive.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Clock = std::chrono::steady_clock;

  Connection(asio::io_context& io, Tcp::socket socket, const ListenerOptions& options,
             std::function<void(Connection*)> on_close);
  ~Connection();

  // `tls` is null for plain text.
  void Open(asio::ssl::context* tls);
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
  struct Turn;
  struct Output {
    std::string before;
    Response part;
    std::string_view after;
    bool last = false;
  };

  void SetDeadline(Clock::time_point deadline);
  void Read();
  void OnRead(const SystemError& error, std::size_t size);
  void Parse();
  void OnHead();
  void OnBody(std::string_view bytes);
  void Refuse(int status, std::string why);
  void Send(Response part);
  std::string Head(Response& first_part);
  void Queue(Output output);
  void WriteFront();
  void OnWritten(const SystemError& error, std::size_t size);
  void EndTurn();

  asio::io_context& io_;
  Tcp::socket socket_;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  asio::steady_timer timer_{io_};
  const ListenerOptions& options_;
  const std::function<void(Connection*)> on_close_;
  std::array<char, std::size_t{16} << 10> buffer_;  // One TLS record.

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
