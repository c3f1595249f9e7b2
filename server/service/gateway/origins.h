#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/service/gateway/http/message.h"

namespace malkus::gateway {

// Whether the host, as a URL spells it, is one that only this machine can reach.
bool IsLoopbackHost(const std::string& host);

// An origin as a browser spells it: "https://Example.com:443/" gives "https://example.com".
absl::StatusOr<std::string> NormalOrigin(const std::string& text);

// Keeps other sites' pages from using the server through a visitor's browser.
struct OriginPolicy {
  // The answer to a request that goes no further: a refusal, or a preflight's permission.
  std::optional<Response> Intercept(const Request& request) const;
  // Lets the page read the response, if its origin is allowed.
  Headers ResponseHeaders(const Request& request) const;

  std::vector<std::string> allowed;  // Besides the server's own. From NormalOrigin().
  bool tls = false;
  // A site can point its own name at 127.0.0.1, and so become the server's origin. Its name is
  // still in the Host header.
  bool check_host = false;
};

}  // namespace malkus::gateway
