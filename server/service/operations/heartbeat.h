#pragma once

#include <memory>
#include <thread>

namespace grpc {
class Channel;
}

namespace malkus::service {

// Keeps gRPC's callback threads awake. In gRPC 1.51, each that has had no event for a second sleeps
// for 100 ms, during which a new request or a cancellation would wait. So this checks the server's
// health more often than that, through a channel within the process.
std::jthread StartHeartbeat(std::shared_ptr<grpc::Channel> channel);

}  // namespace malkus::service
