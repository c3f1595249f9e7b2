#pragma once

#include <string>

namespace malkus::client {

// Whether a gRPC address is a Unix socket, or has a host that is this machine: a loopback address
// in any spelling, the address of one of its interfaces, `localhost`, or a name that /etc/hosts
// gives to one of those. DNS is not asked, since behind a proxy it may never answer.
bool IsOnThisMachine(const std::string& address);

}  // namespace malkus::client
