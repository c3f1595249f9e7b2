#pragma once

#include <google/protobuf/descriptor.h>

#include <functional>
#include <string>
#include <type_traits>

#include "server/engine/expr/check.h"
#include "server/service/rpc/call.h"
#include "server/service/rpc/task.h"

namespace malkus::service {

// Joins an RPC to its handler.
struct Route {
  const google::protobuf::MethodDescriptor* method;
  Lane lane;  // Where the handler starts.
  std::function<Task(Call&)> handler;
  bool in_parts = false;  // Each response goes out as a series of v1::ReplyPart.
};

// A handler is one of these:
//
//   Task (Call&, const Request&)                      sends any number of responses
//   absl::StatusOr<Response> (Call&, const Request&)  keeps its thread until it returns the one
//   Task (Call&)                                      reads a stream of requests itself
template <typename Request, typename Handler>
Task Handle(Call& call, Handler handler) {
  if constexpr (std::is_invocable_v<Handler, Call&>) {
    co_return co_await handler(call);
  } else {
    Request request;
    const bool received = co_await call.Read(request);
    if (!received) co_return absl::InvalidArgumentError("the call has no request message");
    auto outcome = handler(call, request);
    if constexpr (std::is_same_v<decltype(outcome), Task>) {
      co_return co_await outcome;
    } else {
      if (outcome.ok()) call.Send(*outcome);
      co_return outcome.status();
    }
  }
}

// `name` is such as "SimulationService.Simulate".
template <typename Request>
Route MakeRoute(const std::string& name, Lane lane, auto handler) {
  const auto* method = Request::descriptor()->file()->pool()->FindMethodByName("malkus.v1." + name);
  MALKUS_CHECK(method != nullptr && method->input_type() == Request::descriptor());
  return {method, lane, [handler](Call& call) { return Handle<Request>(call, handler); }};
}

}  // namespace malkus::service
