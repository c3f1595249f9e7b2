#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "server/service/gateway/http/options.h"

struct ssl_ctx_st;
struct ssl_st;

namespace malkus::gateway {

using TlsContext = std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)>;

// OpenSSL's settings for a server of TLS 1.2 and later.
absl::StatusOr<TlsContext> MakeTlsContext(const Tls& tls);

// False if the peer gave no certificate.
bool PeerHasExpired(const ssl_st* session);

}  // namespace malkus::gateway
