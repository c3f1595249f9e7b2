#pragma once

#include <span>
#include <string_view>

namespace malkus::gateway {

struct WebFile {
  std::string_view name;  // Such as "index.html".
  std::string_view content;
};

// The dashboard's files, which are built into the program.
std::span<const WebFile> WebFiles();

}  // namespace malkus::gateway
