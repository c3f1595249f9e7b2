#include "server/service/gateway/http/listener.h"

// Asio 1.74 uses std::exchange and does not include it.
// clang-format off
#include <utility>
// clang-format on

#include <netinet/tcp.h>
#include <pthread.h>

#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <future>
#include <optional>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "server/service/gateway/http/connection.h"
#include "server/service/gateway/http/tls.h"

namespace malkus::gateway {
namespace {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using SystemError = boost::system::error_code;
// One type for every completion, so that Asio's templates are compiled once.
using Completion = std::function<void(const SystemError&, std::size_t)>;

void SetSocketOptions(int socket, const ListenerOptions& options) {
  const auto set = [socket](int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // Or the kernel would keep megabytes for a client that does not read.
  set(IPPROTO_TCP, TCP_NOTSENT_LOWAT, 128 << 10);
  // A peer that has vanished is found as a write that it does not take would be.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT,
      static_cast<int>(options.write_timeout() / std::chrono::milliseconds(1)));
}

// Carries a Connection's bytes, with or without TLS. Whatever is pending keeps it alive.
class TcpSocket final : public Socket, public std::enable_shared_from_this<TcpSocket> {
 public:
  TcpSocket(asio::io_context& io, Tcp::socket socket, const ListenerOptions& options,
            std::function<void(TcpSocket*)> on_close)
      : io_(io),
        socket_(std::move(socket)),
        timer_(io),
        on_close_(std::move(on_close)),
        connection_(*this, options) {
    SetSocketOptions(socket_.native_handle(), options);
  }

  void Open(asio::ssl::context* tls) {
    connection_.OnOpen();
    if (tls == nullptr) return Read();
    tls_.emplace(socket_, *tls);
    tls_->async_handshake(asio::ssl::stream_base::server,
                          [this, self = shared_from_this()](const SystemError& error) {
                            if (!closed_) error ? connection_.Close() : Read();
                          });
  }

  Connection& connection() { return connection_; }

 private:
  void Read() {
    Completion done = [this, self = shared_from_this()](const SystemError& error, std::size_t n) {
      if (closed_) return;
      if (error) return connection_.OnEndOfInput();
      connection_.OnRead({buffer_.data(), n});
      if (!closed_) Read();
    };
    const asio::mutable_buffer buffer(buffer_.data(), buffer_.size());
    tls_ ? tls_->async_read_some(buffer, std::move(done))
         : socket_.async_read_some(buffer, std::move(done));
  }

  void Write(std::array<std::string_view, 3> pieces) override {
    Completion done = [this, self = shared_from_this()](const SystemError& error, std::size_t) {
      if (!closed_) error ? connection_.Close() : connection_.OnWritten();
    };
    std::array<asio::const_buffer, 3> buffers;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      buffers[i] = {pieces[i].data(), pieces[i].size()};
    }
    tls_ ? asio::async_write(*tls_, buffers, std::move(done))
         : asio::async_write(socket_, buffers, std::move(done));
  }

  void SetDeadline(Clock::time_point deadline) override {
    timer_.expires_at(deadline);
    if (deadline == Clock::time_point::max()) return;
    timer_.async_wait([this, self = shared_from_this()](const SystemError& error) {
      // A wait that had just ended could not be cancelled.
      if (!error && !closed_ && timer_.expiry() <= Clock::now()) connection_.OnTimeout();
    });
  }

  void EndWrites() override {
    SystemError ignored;
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
  }

  void Close() override {
    closed_ = true;
    SystemError ignored;
    socket_.close(ignored);
    timer_.cancel();
    on_close_(this);
  }

  bool CertificateHasExpired() override { return tls_ && PeerHasExpired(tls_->native_handle()); }

  Post poster() override {
    return [&io = io_, weak = weak_from_this()](std::function<void()> job) {
      asio::post(io, [weak, job = std::move(job)] {
        if (const auto self = weak.lock(); self != nullptr && !self->closed_) job();
      });
    };
  }

  asio::io_context& io_;
  Tcp::socket socket_;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  asio::steady_timer timer_;
  std::function<void(TcpSocket*)> on_close_;
  bool closed_ = false;
  std::array<char, std::size_t{16} << 10> buffer_;  // One TLS record.
  Connection connection_;
};

}  // namespace

class Listener::Impl {
 public:
  explicit Impl(ListenerOptions options) : options_(std::move(options)) {}

  ~Impl() {
    if (!thread_.joinable()) return;
    Close();
    work_.reset();
    thread_.join();
  }

  absl::Status Listen() {
    if (!options_.tls.certificate.empty()) {
      absl::StatusOr<TlsContext> context = MakeTlsContext(options_.tls);
      if (!context.ok()) return context.status();
      tls_.emplace(context->release());
    }
    if (const SystemError error = Bind()) {
      return {error == asio::error::address_in_use ? absl::StatusCode::kUnavailable
                                                   : absl::StatusCode::kInvalidArgument,
              absl::StrCat("cannot listen on ", options_.address, ": ", error.message())};
    }
    thread_ = std::thread([this] { io_.run(); });
    pthread_setname_np(thread_.native_handle(), "malkus-http");
    return absl::OkStatus();
  }

  void Serve() {
    Run([this] { Accept(); });
  }

  void EndKeepAlive() {
    Run([this] {
      keep_alive_ = false;
      for (TcpSocket* socket : std::set(sockets_)) {
        socket->shared_from_this()->connection().EndKeepAlive();
      }
    });
  }

  bool Busy() {
    bool busy = false;
    Run([&] {
      for (TcpSocket* socket : sockets_) busy = busy || socket->connection().busy();
    });
    return busy;
  }

  void Close() {
    Run([this] {
      SystemError ignored;
      acceptor_.close(ignored);
      while (!sockets_.empty()) (*sockets_.begin())->shared_from_this()->connection().Close();
    });
  }

  Tcp::endpoint endpoint;
  std::atomic<std::size_t> connections = 0;

 private:
  SystemError Bind() {
    const std::size_t colon = options_.address.rfind(':');
    std::string host = options_.address.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    if (host == "localhost") host = "127.0.0.1";  // Clients try both, and every machine has this.
    SystemError error;
    const auto found = Tcp::resolver(io_).resolve(host, options_.address.substr(colon + 1),
                                                  Tcp::resolver::numeric_service, error);
    if (!error) acceptor_.open(found.begin()->endpoint().protocol(), error);
    if (!error) acceptor_.set_option(Tcp::acceptor::reuse_address(true), error);
    if (!error) acceptor_.bind(found.begin()->endpoint(), error);
    if (!error) acceptor_.listen(Tcp::acceptor::max_listen_connections, error);
    if (!error) endpoint = acceptor_.local_endpoint(error);
    return error;
  }

  // Runs a job on the listener's thread, and waits for it.
  void Run(const std::function<void()>& job) {
    std::packaged_task<void()> task(job);
    const std::future<void> done = task.get_future();
    asio::post(io_, [task = std::make_shared<decltype(task)>(std::move(task))] { (*task)(); });
    done.wait();
  }

  void Accept() {
    acceptor_.async_accept([this](const SystemError& error, Tcp::socket socket) {
      if (!acceptor_.is_open()) return;
      if (!error) {
        if (sockets_.size() < options_.max_connections || MakeRoom()) Open(std::move(socket));
        return Accept();
      }
      // The process is out of file descriptors or memory. To try again at once would spin.
      pause_.expires_after(std::chrono::milliseconds(MakeRoom() ? 0 : 50));
      pause_.async_wait([this](const SystemError&) { Accept(); });
    });
  }

  void Open(Tcp::socket accepted) {
    const auto forget = [this](TcpSocket* socket) { connections -= sockets_.erase(socket); };
    const auto socket = std::make_shared<TcpSocket>(io_, std::move(accepted), options_, forget);
    sockets_.insert(socket.get());
    ++connections;
    if (!keep_alive_) socket->connection().EndKeepAlive();
    socket->Open(tls_ ? &*tls_ : nullptr);
  }

  bool MakeRoom() {
    TcpSocket* oldest = nullptr;
    for (TcpSocket* socket : sockets_) {
      const Connection& connection = socket->connection();
      if (connection.busy()) continue;
      if (oldest == nullptr || connection.idle_since() < oldest->connection().idle_since()) {
        oldest = socket;
      }
    }
    if (oldest != nullptr) oldest->shared_from_this()->connection().Close();
    return oldest != nullptr;
  }

  const ListenerOptions options_;
  std::optional<asio::ssl::context> tls_;
  asio::io_context io_{1};
  asio::executor_work_guard<asio::io_context::executor_type> work_{io_.get_executor()};
  Tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::set<TcpSocket*> sockets_;  // Each open one has a read or a write pending.
  bool keep_alive_ = true;
  std::thread thread_;
};

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(ListenerOptions options) {
  auto impl = std::make_unique<Impl>(std::move(options));
  if (const absl::Status status = impl->Listen(); !status.ok()) return status;
  return std::unique_ptr<Listener>(new Listener(std::move(impl)));
}

Listener::Listener(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Listener::~Listener() = default;

int Listener::port() const { return impl_->endpoint.port(); }
bool Listener::on_loopback() const { return impl_->endpoint.address().is_loopback(); }
std::size_t Listener::connections() const { return impl_->connections; }

void Listener::Serve() { impl_->Serve(); }

void Listener::EndKeepAlive() { impl_->EndKeepAlive(); }

void Listener::AwaitResponses(std::chrono::steady_clock::time_point deadline) {
  while (impl_->Busy() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void Listener::Close() { impl_->Close(); }

}  // namespace malkus::gateway
