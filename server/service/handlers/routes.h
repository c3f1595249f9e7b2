#pragma once

#include <vector>

#include "server/service/rpc/route.h"

namespace malkus::service {

// Every RPC of the server.
std::vector<Route> Routes();

}  // namespace malkus::service
