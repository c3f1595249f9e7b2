// For a build without the dashboard.

#include "server/service/gateway/web_files.h"

namespace malkus::gateway {

std::span<const WebFile> WebFiles() { return {}; }

}  // namespace malkus::gateway
