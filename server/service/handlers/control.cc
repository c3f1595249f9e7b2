#include "server/service/handlers/control.h"

#include <utility>

#include "server/analysis/control/control.h"
#include "server/io/convert/runs.h"

namespace malkus::service {
namespace {

template <typename Response>
absl::Status Answer(absl::StatusOr<Response> result, Response& response) {
  if (!result.ok()) return result.status();
  response = *std::move(result);
  return absl::OkStatus();
}

control::Engine EngineOf(Call& call) {
  return {call.server().cache, {&call.server().workers, &call.server().compilers}};
}

}  // namespace

absl::Status Linearize(Call& call, const v1::LinearizeRequest& request,
                       v1::LinearizeResponse& response) {
  if (absl::Status status = convert::CheckRowsAreEven(request.options()); !status.ok())
    return status;
  return Answer(control::Linearize(request, call.limits(), EngineOf(call)), response);
}

absl::Status DesignLqr(Call& call, const v1::DesignLqrRequest& request,
                       v1::DesignLqrResponse& response) {
  if (absl::Status status = convert::CheckRowsAreEven(request.options()); !status.ok())
    return status;
  return Answer(control::DesignLqr(request, call.limits(), EngineOf(call)), response);
}

}  // namespace malkus::service
