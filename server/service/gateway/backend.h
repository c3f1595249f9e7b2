#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "server/base/memory_budget.h"

namespace grpc {
class Channel;
}
namespace google::protobuf {
class MethodDescriptor;
}

namespace malkus::gateway {

// What the gateway knows of the server behind it. The functions are called on any thread.
struct Backend {
  std::shared_ptr<grpc::Channel> channel;
  std::vector<const google::protobuf::MethodDescriptor*> methods;
  std::int64_t max_request_bytes = 0;
  // Bodies and large responses are charged to this.
  base::MemoryBudget* memory = nullptr;

  // Judges the value of an Authorization header.
  std::function<absl::Status(std::string_view)> authorize;
  std::function<bool()> serving;
  // In Prometheus's text format.
  std::function<std::string(std::size_t http_connections)> metrics;
  // A call that ended in the gateway, and so never reached the server.
  std::function<void(std::string_view method, absl::StatusCode)> on_refusal;
  std::function<void(int http_status)> on_response;
};

}  // namespace malkus::gateway
