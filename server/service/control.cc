#include "server/service/control.h"

#include <utility>

#include "server/control/control.h"

namespace malkus::service {
namespace {

template <typename Response>
absl::Status Answer(absl::StatusOr<Response> result, Response& response) {
  if (!result.ok()) return result.status();
  response = *std::move(result);
  return absl::OkStatus();
}

}  // namespace

absl::Status Linearize(Call& call, const v1::LinearizeRequest& request,
                       v1::LinearizeResponse& response) {
  return Answer(control::Linearize(request, call.limits()), response);
}

absl::Status DesignLqr(Call& call, const v1::DesignLqrRequest& request,
                       v1::DesignLqrResponse& response) {
  return Answer(control::DesignLqr(request, call.limits()), response);
}

}  // namespace malkus::service
