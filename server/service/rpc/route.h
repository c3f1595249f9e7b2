#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/service/rpc/call.h"
#include "server/service/rpc/task.h"

namespace google::protobuf {
class Descriptor;
}

namespace malkus::service {

// Joins an RPC to its handler.
struct Route {
  std::string method;  // Such as "SimulationService.Simulate".
  const google::protobuf::Descriptor* request;
  Lane lane;  // Where the handler starts.
  std::function<Task(Call&)> handler;
  bool in_parts = false;  // Each response goes out as a series of v1::ReplyPart.
};

// Every RPC of the server.
std::vector<Route> Routes();

namespace route_internal {

template <typename Request, typename Handler>
Task ReadThenHandle(Call& call, Handler handler) {
  Request request;
  const bool received = co_await call.Read(request);
  if (!received) co_return absl::InvalidArgumentError("the call has no request message");
  co_return co_await handler(call, request);
}

template <typename Request, typename Response>
Task Respond(Call& call, const Request& request,
             absl::Status (*handler)(Call&, const Request&, Response&)) {
  Response response;
  const absl::Status status = handler(call, request, response);
  if (status.ok()) call.Send(response);
  co_return status;
}

}  // namespace route_internal

// One request, then as many responses as the handler sends.
template <typename Request>
Route MakeRoute(const char* method, Lane lane, Task (*handler)(Call&, const Request&)) {
  return {method, Request::descriptor(), lane,
          [handler](Call& call) { return route_internal::ReadThenHandle<Request>(call, handler); }};
}

// One request and one response, from a plain function that keeps its thread until it returns.
template <typename Request, typename Response>
Route MakeRoute(const char* method, Lane lane,
                absl::Status (*handler)(Call&, const Request&, Response&)) {
  const auto respond = [handler](Call& call, const Request& request) {
    return route_internal::Respond(call, request, handler);
  };
  return {method, Request::descriptor(), lane,
          [respond](Call& call) { return route_internal::ReadThenHandle<Request>(call, respond); }};
}

// Many requests, which the handler reads itself: MakeRoute<FitStreamRequest>(...).
template <typename Request>
Route MakeRoute(const char* method, Lane lane, Task (*handler)(Call&)) {
  return {method, Request::descriptor(), lane, handler};
}

}  // namespace malkus::service
