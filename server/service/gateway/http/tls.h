#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

struct ssl_ctx_st;
struct ssl_st;

namespace malkus::gateway {

// The contents of PEM files. With no certificate there is no TLS. A client CA makes it mutual.
struct Tls {
  std::string certificate;
  std::string key;
  std::string client_ca;
};

using TlsContext = std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)>;

// OpenSSL's settings for a server of TLS 1.2 and later.
absl::StatusOr<TlsContext> MakeTlsContext(const Tls& tls);

// Of the first certificate in the PEM text. False if there is none.
bool HasExpired(std::string_view certificate);
// False if the peer gave no certificate.
bool PeerHasExpired(const ssl_st* session);

}  // namespace malkus::gateway
