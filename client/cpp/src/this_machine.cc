#include "client/cpp/src/this_machine.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cpp/src/addresses.h"

namespace malkus::client {
namespace {

// An IPv6 address. One of IPv4 is held as ::ffff:A.B.C.D.
using Ip = std::array<std::uint8_t, 16>;

constexpr Ip kAnyIpv4 = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr Ip kLoopbackIpv6 = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};

std::optional<Ip> IpOf(const sockaddr* address) {
  if (address == nullptr) return std::nullopt;
  if (address->sa_family == AF_INET6) {
    return std::to_array(reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr.s6_addr);
  }
  if (address->sa_family != AF_INET) return std::nullopt;
  const in_addr& ipv4 = reinterpret_cast<const sockaddr_in*>(address)->sin_addr;
  Ip ip = kAnyIpv4;
  std::copy_n(reinterpret_cast<const std::uint8_t*>(&ipv4), sizeof ipv4, ip.end() - sizeof ipv4);
  return ip;
}

std::optional<Ip> ParseIp(const std::string& text) {
  const addrinfo numeric{.ai_flags = AI_NUMERICHOST};
  addrinfo* found = nullptr;
  const std::string without_zone = text.substr(0, text.find('%'));
  if (getaddrinfo(without_zone.c_str(), nullptr, &numeric, &found) != 0) return std::nullopt;
  const std::optional<Ip> ip = IpOf(found->ai_addr);
  freeaddrinfo(found);
  return ip;
}

bool IsOwnIp(const Ip& ip) {
  // A connection to 0.0.0.0 or to :: also stays on the machine.
  if (ip == kLoopbackIpv6 || ip == kAnyIpv4 || ip == Ip{}) return true;
  if (std::equal(ip.begin(), ip.begin() + 12, kAnyIpv4.begin()) && ip[12] == 127) return true;
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return false;
  const ifaddrs* each = interfaces;
  while (each != nullptr && IpOf(each->ifa_addr) != ip) each = each->ifa_next;
  const bool found = each != nullptr;
  freeifaddrs(interfaces);
  return found;
}

bool IsOwnName(const std::string& name) {
  // RFC 6761, 6.3.
  if (name == "localhost" || name.ends_with(".localhost")) return true;
  std::ifstream hosts("/etc/hosts");
  for (std::string line; std::getline(hosts, line);) {
    const std::vector<std::string> words =
        absl::StrSplit(absl::AsciiStrToLower(line.substr(0, line.find('#'))),
                       absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (std::ranges::find(words, name) == words.end()) continue;
    if (const std::optional<Ip> ip = ParseIp(words[0]); ip && IsOwnIp(*ip)) return true;
  }
  return false;
}

}  // namespace

bool IsOnThisMachine(const std::string& address) {
  if (address.starts_with("unix:") || address.starts_with("unix-abstract:")) return true;
  const std::string host = HostOf(address);
  if (const std::optional<Ip> ip = ParseIp(host)) return IsOwnIp(*ip);
  return IsOwnName(absl::AsciiStrToLower(absl::StripSuffix(host, ".")));
}

}  // namespace malkus::client
