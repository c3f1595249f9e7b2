#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>

#include "server/service/gateway/http/message.h"

namespace malkus::gateway {

// The contents of PEM files. With no certificate there is no TLS. A client CA makes it mutual.
struct Tls {
  std::string certificate;
  std::string key;
  std::string client_ca;
};

struct ListenerOptions {
  std::string address;  // HOST:PORT. Port 0 takes a free one.
  Tls tls;
  std::size_t max_connections = 0;
  // For the head of a request, and for a pause in its body.
  std::chrono::steady_clock::duration timeout{};
  Handler handler;
  std::function<void(int status)> on_response;

  std::chrono::steady_clock::duration idle_timeout() const { return 6 * timeout; }
  // Long, since a client may well stop reading a stream until it has dealt with what it has.
  std::chrono::steady_clock::duration write_timeout() const { return 30 * timeout; }
};

}  // namespace malkus::gateway
