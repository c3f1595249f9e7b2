#pragma once

#include <condition_variable>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "server/base/worker_pool.h"
#include "server/service/gateway/backend.h"
#include "server/service/gateway/http/message.h"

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
  base::WorkerPool& ConverterFor(std::size_t bytes);

  const Backend& backend_;
  std::map<std::string, const google::protobuf::MethodDescriptor*> methods_;  // By path.
  std::mutex mutex_;
  std::condition_variable no_calls_;
  std::size_t calls_ = 0;
  base::WorkerPool small_{1, "malkus-json"};
  base::WorkerPool medium_{2, "malkus-json"};
  base::WorkerPool large_{2, "malkus-json"};
};

}  // namespace malkus::gateway
