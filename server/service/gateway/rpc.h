#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"

namespace grpc {
class Channel;
}

namespace malkus::gateway {

// The metadata key that marks such a call. gRPC's transport within a process drops a message that
// is sent together with the status, so the server must send them one after the other.
inline constexpr const char* kInProcessKey = "malkus-in-process";

// A gRPC call of any method, in bytes: one request, and responses as they are asked for.
class Rpc {
 public:
  // Called on any thread, but never twice at once.
  class Observer {
   public:
    // Nothing more is read until `read_next` is called. To drop it uncalled, Cancel() the call.
    virtual void OnMessage(std::string message, std::function<void()> read_next) = 0;
    // Comes last. `details` is a google.rpc.Status, or empty.
    virtual void OnEnd(const absl::Status& status, const std::string& details) = 0;

   protected:
    ~Observer() = default;
  };

  // The timeout runs from now.
  Rpc(const std::string& authorization, std::optional<std::chrono::microseconds> timeout);
  ~Rpc();

  // The observer is kept until its OnEnd(), and this must last as long.
  void Start(const std::shared_ptr<grpc::Channel>& channel, const std::string& path,
             std::string request, std::shared_ptr<Observer> observer);

  // From any thread, and also before Start().
  void Cancel();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace malkus::gateway
