#include "server/service/operations/heartbeat.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>
#include <utility>

namespace malkus::service {
namespace {

void Beat(grpc::GenericStub& stub) {
  grpc::ClientContext context;
  const grpc::Slice nothing;
  const grpc::ByteBuffer request(&nothing, 1);
  grpc::ByteBuffer response;
  const auto done = std::make_shared<std::promise<void>>();
  stub.UnaryCall(&context, "/grpc.health.v1.Health/Check", {}, &request, &response,
                 [done](const grpc::Status&) { done->set_value(); });
  done->get_future().wait();
}

}  // namespace

std::jthread StartHeartbeat(std::shared_ptr<grpc::Channel> channel) {
  return std::jthread(
      [stub = grpc::GenericStub(std::move(channel))](const std::stop_token& stop) mutable {
        constexpr std::chrono::milliseconds kBeatPeriod(600);
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any timer;
        while (!timer.wait_for(lock, stop, kBeatPeriod, [&] { return stop.stop_requested(); })) {
          Beat(stub);
        }
      });
}

}  // namespace malkus::service
