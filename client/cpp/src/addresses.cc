#include "client/cpp/src/addresses.h"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace malkus::client {

std::vector<std::string> SplitAddresses(const std::string& list) {
  std::vector<std::string> addresses;
  for (const absl::string_view part : absl::StrSplit(list, ',')) {
    // A socket's path may hold a comma.
    if (!addresses.empty() && addresses.back().starts_with("unix:") &&
        part.find(':') == part.npos) {
      absl::StrAppend(&addresses.back(), ",", part);
    } else {
      addresses.emplace_back(absl::StripAsciiWhitespace(part));
    }
  }
  return addresses;
}

absl::Status CheckScheme(const std::string& address) {
  const std::size_t colon = address.find(':');
  if (colon == std::string::npos || address.compare(colon, 3, "://") != 0) return absl::OkStatus();
  const std::string scheme = address.substr(0, colon);
  for (const char* known : {"dns", "unix", "unix-abstract", "ipv4", "ipv6", "xds"}) {
    if (scheme == known) return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("a server's address cannot begin with ", scheme,
                   "://; give its gRPC address, as HOST:PORT, unix:PATH or dns:///HOST:PORT"));
}

std::string HostOf(const std::string& address) {
  absl::string_view rest = address;
  for (const char* scheme : {"dns:", "ipv4:", "ipv6:"}) absl::ConsumePrefix(&rest, scheme);
  rest = rest.substr(rest.rfind('/') + 1);  // What stands before is a name server.
  if (absl::ConsumePrefix(&rest, "[")) return std::string(rest.substr(0, rest.find(']')));
  // Several colons make an IPv6 address with no port.
  return std::string(std::ranges::count(rest, ':') == 1 ? rest.substr(0, rest.find(':')) : rest);
}

bool IsListedAsNoProxy(const std::string& address) {
  const char* list = std::getenv("no_grpc_proxy");
  if (list == nullptr) list = std::getenv("no_proxy");
  if (list == nullptr) return false;
  const std::vector<std::string> endings = absl::StrSplit(list, ',', absl::SkipEmpty());
  return std::ranges::any_of(endings, [host = HostOf(address)](const std::string& ending) {
    return absl::EndsWithIgnoreCase(host, ending);
  });
}

ResolvedName ResolveName(const std::string& address) {
  constexpr std::string_view kScheme = "dns:///";
  if (!address.starts_with(kScheme)) return {};
  const std::string authority = address.substr(kScheme.size());
  const std::size_t colon = authority.rfind(':');
  const std::string host = authority.substr(0, colon);
  const std::string port = colon == std::string::npos ? "443" : authority.substr(colon + 1);

  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), port.c_str(), &wanted, &found) != 0) return {};
  std::set<std::string> addresses;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> ip{};
    if (getnameinfo(each->ai_addr, each->ai_addrlen, ip.data(), ip.size(), nullptr, 0,
                    NI_NUMERICHOST) != 0)
      continue;
    addresses.insert(each->ai_family == AF_INET6 ? absl::StrCat("[", ip.data(), "]:", port)
                                                 : absl::StrCat(ip.data(), ":", port));
  }
  freeaddrinfo(found);
  return {authority, {addresses.begin(), addresses.end()}};
}

}  // namespace malkus::client
