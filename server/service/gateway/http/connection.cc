#include "server/service/gateway/http/connection.h"

#include <netinet/tcp.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/status.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "server/service/gateway/http/request_parser.h"

namespace malkus::gateway {
namespace {

// Room for the cookies that a browser has gathered from everything else on localhost.
constexpr std::size_t kMaxHeadBytes = std::size_t{32} << 10;

// The time that a transfer is allowed beyond its timeout: that of a 128 kbit/s link.
std::chrono::microseconds TransferTime(std::size_t bytes) {
  return std::chrono::microseconds(bytes * 1'000'000 / 16'000);
}

// How many timeouts a connection may wait for its next request.
constexpr int kIdleTimeouts = 6;
// The same for a write. Many, since a client may well stop reading a stream until it has dealt with
// what it has.
constexpr int kWriteTimeouts = 30;

// One type for every completion, so that Asio's templates are compiled once.
using Completion = std::function<void(const SystemError&, std::size_t)>;

// The status line and the headers, with the empty line after them.
std::string ResponseHead(int status, const Headers& headers) {
  namespace http = boost::beast::http;
  const auto reason = http::obsolete_reason(static_cast<http::status>(status));
  std::string head = absl::StrCat("HTTP/1.1 ", status, " ", std::string(reason), "\r\n");
  for (const auto& [name, value] : headers) absl::StrAppend(&head, name, ": ", value, "\r\n");
  return head + "\r\n";
}

}  // namespace

// What is known of the request in hand.
struct Connection::Turn {
  RequestParser parser;
  std::size_t head_bytes = 0;
  Clock::time_point body_deadline;
  Headers headers;
  bool responding = false;
  bool chunked = false;
};

Connection::Connection(asio::io_context& io, Tcp::socket socket, const ListenerOptions& options,
                       std::function<void(Connection*)> on_close)
    : io_(io), socket_(std::move(socket)), options_(options), on_close_(std::move(on_close)) {
  const auto set = [this](int level, int name, int value) {
    setsockopt(socket_.native_handle(), level, name, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // Or the kernel would keep megabytes for a client that does not read.
  set(IPPROTO_TCP, TCP_NOTSENT_LOWAT, 128 << 10);
  // A peer that has vanished is found as a write that it does not take would be.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT,
      static_cast<int>(kWriteTimeouts * options.timeout / std::chrono::milliseconds(1)));
}

Connection::~Connection() = default;

void Connection::Open(asio::ssl::context* tls) {
  SetDeadline(Clock::now() + options_.timeout);
  if (tls == nullptr) return Read();
  tls_.emplace(socket_, *tls);
  tls_->async_handshake(asio::ssl::stream_base::server,
                        [this, self = shared_from_this()](const SystemError& error) {
                          if (socket_.is_open()) error ? Close() : Read();
                        });
}

void Connection::SetDeadline(Clock::time_point deadline) {
  timer_.expires_at(deadline);
  if (deadline == Clock::time_point::max()) return;
  timer_.async_wait([this, self = shared_from_this()](const SystemError& error) {
    // A wait that had just ended could not be cancelled.
    if (error || !socket_.is_open() || timer_.expiry() > Clock::now()) return;
    if (state_ == State::kHead) return Refuse(408, "the request came too slowly");
    state_ == State::kBody ? Send(exchange_->TimedOut()) : Close();
  });
}

void Connection::Read() {
  Completion done = std::bind_front(&Connection::OnRead, shared_from_this());
  tls_ ? tls_->async_read_some(asio::buffer(buffer_), std::move(done))
       : socket_.async_read_some(asio::buffer(buffer_), std::move(done));
}

void Connection::OnRead(const SystemError& error, std::size_t size) {
  if (!socket_.is_open()) return;
  if (error) {
    // A client that has only closed its own half still gets a response that is already on its way.
    input_ended_ = true;
    if (outputs_.empty() || !outputs_.back().last) Close();
    return;
  }
  if (state_ == State::kAnswering) {
    // These belong to later requests. If they are too many to keep, the client must send them anew.
    keep_alive_ = keep_alive_ && input_.size() + size <= kMaxHeadBytes;
    if (keep_alive_) input_.append(buffer_.data(), size);
  } else if (state_ != State::kClosing) {
    input_.append(buffer_.data(), size);
    Parse();
  }
  Read();
}

void Connection::EndKeepAlive() {
  keep_alive_ = false;
  if (state_ == State::kIdle && has_answered_) Close();
}

void Connection::Close() {
  state_ = State::kClosing;
  SystemError ignored;
  socket_.close(ignored);
  timer_.cancel();
  on_close_(this);
  if (exchange_ != nullptr) std::exchange(exchange_, nullptr)->Cancel();
}

void Connection::Parse() {
  if (state_ == State::kIdle && !input_.empty()) {
    state_ = State::kHead;
    turn_ = std::make_unique<Turn>();
    SetDeadline(Clock::now() + options_.timeout);
  }
  std::string_view rest = input_;
  while (!rest.empty() && (state_ == State::kHead || state_ == State::kBody)) {
    std::string_view body;
    const absl::StatusOr<std::size_t> used = turn_->parser.Parse(rest, body);
    if (!used.ok()) return Refuse(400, std::string(used.status().message()));
    rest.remove_prefix(*used);
    if (state_ == State::kHead) turn_->head_bytes += *used;
    // What the parser leaves is an unfinished line, of the head or between chunks.
    if (turn_->head_bytes > kMaxHeadBytes || (*used == 0 && rest.size() > kMaxHeadBytes)) {
      return Refuse(431, absl::StrCat("the request's headers are over ", kMaxHeadBytes, " bytes"));
    }
    if (*used == 0) break;
    if (state_ == State::kHead && turn_->parser.is_header_done()) OnHead();
    if (state_ == State::kBody) OnBody(body);
  }
  input_.erase(0, input_.size() - rest.size());
}

void Connection::OnHead() {
  // A connection can outlast its certificate.
  if (tls_ && PeerHasExpired(tls_->native_handle()))
    return Refuse(401, "the client's certificate has expired");
  const Request& request = turn_->parser.request();
  Reply reply = options_.handler(request);
  turn_->headers = std::move(reply.headers);
  if (auto* response = std::get_if<Response>(&reply.answer)) return Send(std::move(*response));

  exchange_ = std::get<std::shared_ptr<Exchange>>(std::move(reply.answer));
  // It may refuse the declared length, and then the client need not send the body.
  if (std::optional<Response> refusal = exchange_->Take({})) return Send(*std::move(refusal));
  state_ = State::kBody;
  if (request.takes_chunks &&
      absl::EqualsIgnoreCase(std::string(request.header("expect")), "100-continue")) {
    Queue({.before = ResponseHead(100, {})});
  }
  turn_->body_deadline = Clock::now() + options_.timeout;
}

void Connection::OnBody(std::string_view bytes) {
  if (std::optional<Response> refusal = exchange_->Take(bytes)) return Send(*std::move(refusal));
  if (!turn_->parser.is_done()) {
    // Bytes buy time, so a trickle runs out of it. No more than one timeout can be saved up.
    turn_->body_deadline = std::min(turn_->body_deadline + TransferTime(bytes.size()),
                                    Clock::now() + options_.timeout);
    return SetDeadline(turn_->body_deadline);
  }
  state_ = State::kAnswering;
  SetDeadline(Clock::time_point::max());
  exchange_->Answer([&io = io_, weak = weak_from_this()](Response part) {
    asio::post(io, [weak, part = std::move(part)]() mutable {
      if (const auto self = weak.lock(); self && self->socket_.is_open())
        self->Send(std::move(part));
    });
  });
}

void Connection::Refuse(int status, std::string why) {
  keep_alive_ = false;
  Send(TextResponse(status, std::move(why)));
}

void Connection::Send(Response part) {
  state_ = State::kAnswering;
  Output output{.last = part.ask_for_next == nullptr};
  if (!std::exchange(turn_->responding, true)) output.before = Head(part);
  if (part.cut_short) keep_alive_ = false;
  if (turn_->chunked) {
    constexpr std::string_view kEnds = "\r\n0\r\n\r\n";  // Of a chunk, and then of the stream.
    const std::size_t from = part.body.empty() ? 2 : 0;
    const std::size_t to = output.last && !part.cut_short ? kEnds.size() : 2;
    if (from == 0) absl::StrAppend(&output.before, absl::Hex(part.body.size()), "\r\n");
    output.after = kEnds.substr(from, to - from);
  }
  output.part = std::move(part);
  Queue(std::move(output));
}

std::string Connection::Head(Response& first_part) {
  const Request& request = turn_->parser.request();
  Headers& headers = first_part.headers;
  headers.insert(headers.end(), turn_->headers.begin(), turn_->headers.end());
  // RFC 9110, 5.6.7 and 6.6.1.
  headers.emplace_back(
      "date", absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::Now(), absl::UTCTimeZone()));
  if (first_part.ask_for_next != nullptr) {
    turn_->chunked = request.takes_chunks;
    if (turn_->chunked) headers.emplace_back("transfer-encoding", "chunked");
    headers.emplace_back("x-accel-buffering", "no");  // Or nginx would hold the stream back.
  } else if (first_part.status != 204 && first_part.status != 304) {
    headers.emplace_back("content-length",
                         absl::StrCat(first_part.body.size() + first_part.constant_body.size()));
  }
  // A body that was left unread hides the start of the next request.
  keep_alive_ =
      keep_alive_ && request.takes_chunks && turn_->parser.is_done() && turn_->parser.keep_alive();
  if (!keep_alive_) headers.emplace_back("connection", "close");
  if (request.method == "HEAD") {
    first_part.body.clear();
    first_part.constant_body = {};
  }
  options_.on_response(first_part.status);
  return ResponseHead(first_part.status, headers);
}

void Connection::Queue(Output output) {
  outputs_.push_back(std::move(output));
  if (outputs_.size() == 1) WriteFront();
}

void Connection::WriteFront() {
  const Output& output = outputs_.front();
  const std::string_view body =
      output.part.body.empty() ? output.part.constant_body : output.part.body;
  SetDeadline(Clock::now() + kWriteTimeouts * options_.timeout + TransferTime(body.size()));
  const std::array<asio::const_buffer, 3> pieces = {asio::buffer(output.before), asio::buffer(body),
                                                    asio::buffer(output.after)};
  Completion done = std::bind_front(&Connection::OnWritten, shared_from_this());
  tls_ ? asio::async_write(*tls_, pieces, std::move(done))
       : asio::async_write(socket_, pieces, std::move(done));
}

void Connection::OnWritten(const SystemError& error, std::size_t /*size*/) {
  if (!socket_.is_open()) return;
  if (error) return Close();
  const Output written = std::move(outputs_.front());
  outputs_.pop_front();
  if (written.last) return EndTurn();
  if (!outputs_.empty()) {
    WriteFront();
  } else if (state_ == State::kAnswering) {
    SetDeadline(Clock::time_point::max());
  }
  if (written.part.ask_for_next != nullptr) written.part.ask_for_next();
}

void Connection::EndTurn() {
  exchange_.reset();
  turn_.reset();
  has_answered_ = true;
  idle_since_ = Clock::now();
  if (input_ended_) return Close();
  if (!keep_alive_) {
    // To close while the client still sends would reset the connection, and lose it the response.
    state_ = State::kClosing;
    SystemError ignored;
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    return SetDeadline(idle_since_ + options_.timeout);
  }
  state_ = State::kIdle;
  SetDeadline(idle_since_ + kIdleTimeouts * options_.timeout);
  Parse();
}

}  // namespace malkus::gateway
