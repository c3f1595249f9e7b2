#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace malkus::gateway {

// Each field is the flag named in its comment.
struct Options {
  std::string address = "off";               // --http
  bool take_any_port_if_in_use = false;      // True unless --http is given.
  std::string admin_address = "off";         // --admin
  std::vector<std::string> allowed_origins;  // --allow-origin
  std::int64_t connections = 2'048;          // --max-http-connections
  double timeout_seconds = 10;               // --http-timeout-seconds
};

}  // namespace malkus::gateway
