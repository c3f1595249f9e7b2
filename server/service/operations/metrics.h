#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "server/service/rpc/log.h"

namespace malkus::service {

struct Resources;

// What Prometheus scrapes. No label holds a client's text, so the series are few. Thread-safe.
class Metrics {
 public:
  // The state that Resources does not have.
  struct Load {
    bool serving = false;
    std::size_t requests = 0;
    std::size_t http_connections = 0;
  };

  explicit Metrics(Resources& resources);
  ~Metrics();

  // Starts a method's series at 0, or a rate would miss its first requests.
  void AddMethod(const std::string& method);
  void CountRequest(const RequestRecord& record);
  void CountHttpResponse(int status);

  std::string Text(const Load& load) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace malkus::service
