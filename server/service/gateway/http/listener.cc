#include "server/service/gateway/http/listener.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "server/service/gateway/http/connection.h"

namespace malkus::gateway {
namespace {

class AsioListener final : public Listener {
 public:
  explicit AsioListener(ListenerOptions options) : options_(std::move(options)) {}

  ~AsioListener() override {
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

  int port() const override { return endpoint_.port(); }
  bool on_loopback() const override { return endpoint_.address().is_loopback(); }
  std::size_t connections() const override { return count_; }

  void Serve() override {
    Run([this] { Accept(); });
  }

  void EndKeepAlive() override {
    Run([this] {
      keep_alive_ = false;
      for (Connection* each : std::set(open_)) each->EndKeepAlive();
    });
  }

  bool Busy() override {
    bool busy = false;
    Run([&] { busy = std::ranges::any_of(open_, &Connection::busy); });
    return busy;
  }

  void Close() override {
    Run([this] {
      SystemError ignored;
      acceptor_.close(ignored);
      while (!open_.empty()) (*open_.begin())->Close();
    });
  }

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
    if (!error) endpoint_ = acceptor_.local_endpoint(error);
    return error;
  }

  // Runs a job on the listener's thread, and waits for it.
  void Run(const std::function<void()>& job) {
    absl::Notification done;
    asio::post(io_, [&] {
      job();
      done.Notify();
    });
    done.WaitForNotification();
  }

  void Accept() {
    acceptor_.async_accept([this](const SystemError& error, Tcp::socket socket) {
      if (!acceptor_.is_open()) return;
      if (!error) {
        if (open_.size() < options_.max_connections || MakeRoom()) Open(std::move(socket));
        return Accept();
      }
      // The process is out of file descriptors or memory. To try again at once would spin.
      pause_.expires_after(std::chrono::milliseconds(MakeRoom() ? 0 : 50));
      pause_.async_wait([this](const SystemError&) { Accept(); });
    });
  }

  void Open(Tcp::socket socket) {
    const auto forget = [this](Connection* closed) { count_ -= open_.erase(closed); };
    const auto connection = std::make_shared<Connection>(io_, std::move(socket), options_, forget);
    open_.insert(connection.get());
    ++count_;
    if (!keep_alive_) connection->EndKeepAlive();
    connection->Open(tls_ ? &*tls_ : nullptr);
  }

  bool MakeRoom() {
    const auto oldest = std::ranges::min_element(
        open_, {}, [](Connection* each) { return std::pair(each->busy(), each->idle_since()); });
    if (oldest == open_.end() || (*oldest)->busy()) return false;
    (*oldest)->Close();
    return true;
  }

  const ListenerOptions options_;
  std::optional<asio::ssl::context> tls_;
  asio::io_context io_{1};
  asio::executor_work_guard<asio::io_context::executor_type> work_{io_.get_executor()};
  Tcp::acceptor acceptor_{io_};
  Tcp::endpoint endpoint_;
  asio::steady_timer pause_{io_};
  std::set<Connection*> open_;
  std::atomic<std::size_t> count_ = 0;  // Of those, for other threads.
  bool keep_alive_ = true;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(ListenerOptions options) {
  auto listener = std::make_unique<AsioListener>(std::move(options));
  if (const absl::Status status = listener->Listen(); !status.ok()) return status;
  return listener;
}

}  // namespace malkus::gateway
