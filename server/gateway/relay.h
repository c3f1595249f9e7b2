#pragma once

#include <condition_variable>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "server/gateway/backend.h"
#include "server/gateway/http/message.h"
#include "server/runtime/worker_pool.h"

namespace malkus::gateway {

// Turns HTTP requests into calls of the backend, which cannot tell them from any others. It knows
// the methods only by their descriptors.
class Relay {
 public:
  explicit Relay(const Backend& backend);
  // Waits for the calls to end, so their connections must have been closed.
  ~Relay();

  // Nothing if the path names no method.
  std::optional<Reply> Handle(const Request& request);

 private:
  class Call;

  // Converting JSON takes about 100 ms a megabyte. With a pool for each order of size, a message
  // waits only behind its like.
  runtime::WorkerPool& ConverterFor(std::size_t bytes);

  const Backend& backend_;
  std::map<std::string, const google::protobuf::MethodDescriptor*> methods_;  // By path.
  std::mutex mutex_;
  std::condition_variable no_calls_;
  std::size_t calls_ = 0;
  runtime::WorkerPool small_{1, "malkus-json"};
  runtime::WorkerPool medium_{2, "malkus-json"};
  runtime::WorkerPool large_{2, "malkus-json"};
};

}  // namespace malkus::gateway
