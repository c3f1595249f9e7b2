#include "server/service/gateway/http/connection.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace malkus::gateway {
namespace {

// Room for the cookies that a browser has gathered from everything else on localhost.
constexpr std::size_t kMaxHeadBytes = std::size_t{32} << 10;

// The time that a transfer is allowed beyond its timeout: that of a 128 kbit/s link.
Socket::Clock::duration TransferTime(std::size_t bytes) {
  return std::chrono::microseconds(bytes * 1'000'000 / 16'000);
}

}  // namespace

void Connection::OnOpen() { socket_.SetDeadline(Clock::now() + options_.timeout); }

void Connection::OnRead(std::string_view bytes) {
  if (state_ == State::kClosing) return;
  if (state_ == State::kAnswering) {
    // These belong to later requests. If they are too many to keep, the client must send them anew.
    keep_alive_ = keep_alive_ && input_.size() + bytes.size() <= kMaxHeadBytes;
    if (keep_alive_) input_ += bytes;
    return;
  }
  input_ += bytes;
  Parse();
}

void Connection::OnEndOfInput() {
  // A client that has only closed its own half still gets a response that is already on its way.
  input_ended_ = true;
  if (outputs_.empty() || !outputs_.back().last) Close();
}

void Connection::OnTimeout() {
  if (state_ == State::kHead) return Send(TextResponse(408, "the request came too slowly"));
  if (state_ == State::kBody) return Send(exchange_->TimedOut());
  Close();
}

void Connection::EndKeepAlive() {
  keep_alive_ = false;
  if (state_ == State::kIdle && has_answered_) Close();
}

void Connection::Close() {
  state_ = State::kClosing;
  socket_.Close();
  if (exchange_ != nullptr) std::exchange(exchange_, nullptr)->Cancel();
}

void Connection::Parse() {
  if (state_ == State::kIdle && !input_.empty()) {
    state_ = State::kHead;
    turn_ = std::make_unique<Turn>();
    socket_.SetDeadline(Clock::now() + options_.timeout);
  }
  std::string_view rest = input_;
  while (!rest.empty() && (state_ == State::kHead || state_ == State::kBody)) {
    std::string_view body;
    const absl::StatusOr<std::size_t> used = turn_->parser.Parse(rest, body);
    if (!used.ok()) {
      keep_alive_ = false;
      return Send(TextResponse(400, std::string(used.status().message())));
    }
    rest.remove_prefix(*used);
    if (state_ == State::kHead) turn_->head_bytes += *used;
    // What the parser leaves is an unfinished line, of the head or between chunks.
    if (turn_->head_bytes > kMaxHeadBytes || (*used == 0 && rest.size() > kMaxHeadBytes)) {
      keep_alive_ = false;
      return Send(TextResponse(
          431, absl::StrCat("the request's headers are over ", kMaxHeadBytes, " bytes")));
    }
    if (*used == 0) break;
    if (state_ == State::kHead && turn_->parser.head_done()) OnHead();
    if (state_ == State::kBody) OnBody(body);
  }
  input_.erase(0, input_.size() - rest.size());
}

void Connection::OnHead() {
  if (socket_.CertificateHasExpired()) {
    keep_alive_ = false;
    return Send(TextResponse(401, "the client's certificate has expired"));
  }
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
  if (!turn_->parser.done()) {
    // Bytes buy time, so a trickle runs out of it. No more than one timeout can be saved up.
    turn_->body_deadline = std::min(turn_->body_deadline + TransferTime(bytes.size()),
                                    Clock::now() + options_.timeout);
    return socket_.SetDeadline(turn_->body_deadline);
  }
  state_ = State::kAnswering;
  socket_.SetDeadline(Clock::time_point::max());
  exchange_->Answer([this, post = socket_.poster()](Response part) {
    post([this, part = std::move(part)]() mutable { Send(std::move(part)); });
  });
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
  keep_alive_ = keep_alive_ && request.keep_alive && turn_->parser.done();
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
  socket_.SetDeadline(Clock::now() + options_.write_timeout() + TransferTime(body.size()));
  socket_.Write({output.before, body, output.after});
}

void Connection::OnWritten() {
  const Output written = std::move(outputs_.front());
  outputs_.pop_front();
  if (written.last) return EndTurn();
  if (!outputs_.empty()) {
    WriteFront();
  } else if (state_ == State::kAnswering) {
    socket_.SetDeadline(Clock::time_point::max());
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
    socket_.EndWrites();
    return socket_.SetDeadline(idle_since_ + options_.timeout);
  }
  state_ = State::kIdle;
  socket_.SetDeadline(idle_since_ + options_.idle_timeout());
  Parse();
}

}  // namespace malkus::gateway
