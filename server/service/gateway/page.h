#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "server/service/gateway/http/message.h"
#include "server/service/gateway/web_files.h"

namespace malkus::gateway {

// Serves the dashboard from memory. A path is only ever a key, so no request can reach a file.
class Page {
 public:
  explicit Page(std::span<const WebFile> files);

  bool Has(const std::string& path) const { return files_.contains(path); }
  Response Get(const Request& request) const;

 private:
  struct File {
    std::string_view content;
    std::string type;
    std::string etag;
  };
  std::map<std::string, File> files_;  // By path.
};

}  // namespace malkus::gateway
