#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace malkus::client {

// The addresses in a list with commas. One that is blank comes out empty.
std::vector<std::string> SplitAddresses(const std::string& list);

// Refuses a URL such as http://HOST:PORT, all of which gRPC would look up as a host's name.
absl::Status CheckScheme(const std::string& address);

// The host in any of gRPC's forms of address, without brackets: "::1" in "dns:///[::1]:50051".
std::string HostOf(const std::string& address);

// Whether no_grpc_proxy, or else no_proxy, lists the address's host, as gRPC reads those variables.
bool IsListedAsNoProxy(const std::string& address);

// What a dns:/// name stands for.
struct ResolvedName {
  std::string authority;               // HOST:PORT, which a TLS certificate must match.
  std::vector<std::string> addresses;  // IP:PORT. Empty if it is no such name, or is unknown.
};
ResolvedName ResolveName(const std::string& address);

}  // namespace malkus::client
