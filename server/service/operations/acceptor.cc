#include "server/service/operations/acceptor.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "server/service/rpc/log.h"

namespace malkus::service {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

absl::Status SocketError(int error) {
  return {error == EADDRINUSE ? absl::StatusCode::kAlreadyExists : absl::StatusCode::kUnavailable,
          std::strerror(error)};
}

void SetOption(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

// In network order. Both families keep it in the same place.
in_port_t& PortOf(sockaddr& address) { return reinterpret_cast<sockaddr_in&>(address).sin_port; }

// A socket file outlasts a server that was killed.
bool IsAbandoned(const sockaddr_un& address) {
  if (std::error_code ignored; !std::filesystem::is_socket(address.sun_path, ignored)) return false;
  const int probe = socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0);
  const absl::Cleanup end = [probe] { close(probe); };
  return connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
         errno == ECONNREFUSED;
}

bool IsFromOwnUser(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

// A new file gets the lowest free number. So those from this one up stay free for the compilers and
// for probes.
rlim_t FirstReservedFile() {
  rlimit files{.rlim_cur = RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur - files.rlim_cur / 8;
}

// Returns when the listeners are shut down.
void AcceptAll(const std::vector<int>& listeners, const std::function<void(int)>& take) {
  std::vector<pollfd> wanted;
  for (const int listener : listeners) wanted.push_back({listener, POLLIN | POLLRDHUP});
  std::chrono::steady_clock::time_point next_complaint;
  while (true) {
    if (poll(wanted.data(), wanted.size(), -1) <= 0) continue;
    for (const pollfd& listener : wanted) {
      if (listener.revents == 0) continue;
      if (listener.revents != POLLIN) return;
      const int socket = accept4(listener.fd, nullptr, nullptr, kSocketFlags);
      if (socket < 0) {
        // The process may be out of files or memory. To try again at once would spin.
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      } else if (std::cmp_less(socket, FirstReservedFile())) {
        take(socket);
      } else {
        close(socket);
        const auto now = std::chrono::steady_clock::now();
        if (now < next_complaint) continue;
        next_complaint = now + std::chrono::minutes(1);
        LogError("refusing connections: the server is near its limit of open files (ulimit -Hn)");
      }
    }
  }
}

}  // namespace

absl::Status Acceptor::Listen(const std::string& address) {
  address_ = address;
  absl::string_view path = address;
  const std::size_t colon = address.rfind(':');
  const absl::Status status =
      absl::ConsumePrefix(&path, "unix://") || absl::ConsumePrefix(&path, "unix:")
          ? BindPath(std::string(path))
          : BindHost(address.substr(0, colon), address.substr(colon + 1));
  if (status.ok()) return status;
  return absl::InvalidArgumentError(
      absl::StrCat("--listen: cannot listen on ", address, ": ", status.message()));
}

void Acceptor::Adopt(int listener) {
  fcntl(listener, F_SETFL, O_NONBLOCK);
  listeners_.push_back(listener);
  own_user_only_ = true;
}

Acceptor::~Acceptor() {
  if (!path_.empty()) unlink(path_.c_str());
  for (const int listener : listeners_) shutdown(listener, SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
  for (const int listener : listeners_) close(listener);
}

void Acceptor::Serve(std::chrono::milliseconds patience, std::function<void(int socket)> take) {
  thread_ = std::thread([this, patience, take = std::move(take)] {
    AcceptAll(listeners_, [&](int socket) {
      if (own_user_only_ && !IsFromOwnUser(socket)) {
        close(socket);
        return;
      }
      SetOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
      SetOption(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(patience.count()));
      take(socket);
    });
  });
  pthread_setname_np(thread_.native_handle(), "malkus-accept");
}

absl::Status Acceptor::Bind(const sockaddr& address, std::size_t size) {
  const int listener = socket(address.sa_family, SOCK_STREAM | kSocketFlags, 0);
  if (listener < 0) return SocketError(errno);
  SetOption(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  SetOption(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(listener, &address, size) == 0 && listen(listener, SOMAXCONN) == 0) {
    listeners_.push_back(listener);
    return absl::OkStatus();
  }
  const int error = errno;
  close(listener);
  return SocketError(error);
}

absl::Status Acceptor::BindPath(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty()) return SocketError(ENOENT);
  if (path.size() >= sizeof address.sun_path) return SocketError(ENAMETOOLONG);
  std::ranges::copy(path, address.sun_path);
  if (IsAbandoned(address)) unlink(address.sun_path);
  absl::Status status = Bind(reinterpret_cast<const sockaddr&>(address), sizeof address);
  if (status.ok()) path_ = path;
  return status;
}

// On every address of the host that the machine has, unless one of them is in use.
absl::Status Acceptor::BindHost(const std::string& host, const std::string& port) {
  const std::string name(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
  // Either wildcard stands for both families. That of IPv6 takes both, if the machine has it.
  const bool wildcard = name == "0.0.0.0" || name == "::";
  const addrinfo hints{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error =
          getaddrinfo(wildcard ? nullptr : name.c_str(), port.c_str(), &hints, &first))
    return absl::NotFoundError(gai_strerror(error));
  const absl::Cleanup release = [first] { freeaddrinfo(first); };
  std::vector<const addrinfo*> found;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) found.push_back(each);
  std::ranges::stable_partition(found, [](auto* each) { return each->ai_family == AF_INET6; });

  absl::Status status;
  in_port_t taken = PortOf(*first->ai_addr);
  for (const addrinfo* each : found) {
    const auto is_same = [each](const addrinfo* other) {
      return other->ai_addrlen == each->ai_addrlen &&
             std::memcmp(other->ai_addr, each->ai_addr, each->ai_addrlen) == 0;
    };
    PortOf(*each->ai_addr) = taken;
    if (*std::ranges::find_if(found, is_same) != each) continue;  // /etc/hosts may repeat one.
    status = Bind(*each->ai_addr, each->ai_addrlen);
    if (absl::IsAlreadyExists(status)) return status;
    if (!status.ok()) continue;
    socklen_t size = each->ai_addrlen;
    getsockname(listeners_.back(), each->ai_addr, &size);
    taken = PortOf(*each->ai_addr);
    if (wildcard) break;
  }
  address_ = absl::StrCat(host, ":", ntohs(taken));
  return listeners_.empty() ? status : absl::OkStatus();
}

}  // namespace malkus::service
