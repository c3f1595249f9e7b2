#include <chrono>
#include <utility>

#include "server/analysis/calibrate/calibrate.h"
#include "server/base/poll.h"
#include "server/service/handlers/fit_data.h"
#include "server/service/handlers/handlers.h"

namespace malkus::service {

Task Calibrate(Call& call, const v1::CalibrateRequest& request) {
  FitData data(call);
  for (const v1::Dataset& each : request.data()) {
    if (absl::Status status = data.Add(each, /*continues=*/false); !status.ok()) co_return status;
  }
  const absl::StatusOr<std::vector<tables::Table>> tables = data.Finish();
  if (!tables.ok()) co_return tables.status();
  co_await call.Yield(Lane::kFitting);
  const base::Executor executor(&call.server().workers, &call.server().compilers);
  const auto report = [&call](const v1::CalibrationProgress& progress) {
    v1::CalibrateResponse response;
    *response.mutable_progress() = progress;
    call.Send(response);
  };
  absl::StatusOr<v1::CalibrationResult> result =
      calibrate::Calibrate(request, *tables, call.limits(), call.server().cache, executor, report);
  base::Poll();
  if (!result.ok()) co_return result.status();
  call.AddTimes(result->statistics().compile_seconds(), result->statistics().solve_seconds());
  v1::CalibrateResponse response;
  *response.mutable_result() = *std::move(result);
  call.Send(response);
  co_return absl::OkStatus();
}

}  // namespace malkus::service
