#include "server/service/gateway/origins.h"

#include <arpa/inet.h>

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "server/service/gateway/protocol.h"

namespace malkus::gateway {
namespace {

// Of "HOST", "HOST:PORT" or "SCHEME://HOST:PORT".
std::string HostName(std::string_view text) {
  if (const std::size_t scheme = text.find("://"); scheme != std::string_view::npos) {
    text.remove_prefix(scheme + 3);
  }
  const std::size_t port = text.find_last_not_of("0123456789");
  return std::string(port != std::string_view::npos && text[port] == ':' ? text.substr(0, port)
                                                                         : text);
}

std::string LowerCaseHeader(const Request& request, std::string_view name) {
  return absl::AsciiStrToLower(std::string(request.header(name)));
}

}  // namespace

bool IsLoopbackHost(const std::string& host) {
  in_addr ipv4{};
  if (inet_pton(AF_INET, host.c_str(), &ipv4) == 1) return ntohl(ipv4.s_addr) >> 24 == 127;
  return host == "localhost" || host == "[::1]";
}

absl::StatusOr<std::string> NormalOrigin(const std::string& text) {
  std::string origin = absl::AsciiStrToLower(text);
  if (origin.ends_with('/')) origin.pop_back();
  for (const auto& [scheme, port] :
       {std::pair<std::string_view, std::string_view>{"http://", ":80"}, {"https://", ":443"}}) {
    if (!origin.starts_with(scheme)) continue;
    if (origin.ends_with(port)) origin.resize(origin.size() - port.size());
    const bool plain = origin.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_:[]",
                                                scheme.size()) == std::string::npos;
    if (plain && !HostName(origin).empty()) return origin;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "--allow-origin: \"", text,
      "\" is not an origin such as https://example.com:8443, with no path and no wildcard"));
}

std::optional<Response> OriginPolicy::Intercept(const Request& request) const {
  const std::string host = LowerCaseHeader(request, "host");
  const std::string name = HostName(host);
  // Only HTTP/1.0 may leave it out, which no browser speaks.
  if (check_host && !host.empty() && !IsLoopbackHost(name) && !name.ends_with(".localhost") &&
      std::ranges::none_of(allowed, [&](const auto& origin) { return HostName(origin) == name; })) {
    return ErrorResponse(absl::PermissionDeniedError(
        "the server listens on loopback, so the Host header must name localhost, a loopback "
        "address or the host of an --allow-origin"));
  }

  const std::string origin = LowerCaseHeader(request, "origin");
  // A proxy in front may add TLS.
  const bool own = origin == "https://" + host || (!tls && origin == "http://" + host);
  if (origin.empty() || own) return std::nullopt;
  if (std::ranges::count(allowed, origin) == 0) {
    return ErrorResponse(absl::PermissionDeniedError(
        "pages of this origin may not call the server; --allow-origin names those that may"));
  }
  if (request.method != "OPTIONS") return std::nullopt;
  return Response{.status = 204,
                  .headers = {{"access-control-allow-methods", "GET, POST"},
                              {"access-control-allow-headers",
                               std::string(request.header("access-control-request-headers"))},
                              {"access-control-max-age", "600"}}};
}

Headers OriginPolicy::ResponseHeaders(const Request& request) const {
  if (allowed.empty()) return {};
  Headers headers = {{"vary", "origin"}};
  const auto origin = std::ranges::find(allowed, LowerCaseHeader(request, "origin"));
  if (origin != allowed.end()) headers.emplace_back("access-control-allow-origin", *origin);
  return headers;
}

}  // namespace malkus::gateway
