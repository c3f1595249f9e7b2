#pragma once

#include <optional>

#include "server/service/gateway/http/message.h"

namespace malkus::gateway {

// A file of the dashboard, from memory, or nothing if the path names none. A path is only ever a
// key, so no request can reach the disk.
std::optional<Response> PageFile(const Request& request);

}  // namespace malkus::gateway
