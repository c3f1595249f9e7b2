#include <utility>

#include "malkus/v1/large_reply.pb.h"
#include "malkus/v1/live.pb.h"
#include "server/analysis/control/control.h"
#include "server/analysis/lyapunov/lyapunov.h"
#include "server/io/convert/runs.h"
#include "server/io/export/export.h"
#include "server/language/flatten/listing.h"
#include "server/service/handlers/handlers.h"

namespace malkus::service {
namespace {

// For a function of control.h. It cannot be sliced, so it keeps a thread.
template <typename Request, typename Result>
Route ControlRoute(const std::string& name,
                   Result (*analyse)(const Request&, const base::Limits&, const control::Engine&)) {
  return MakeRoute<Request>(
      name, Lane::kFitting, [analyse](Call& call, const Request& request) -> Result {
        if (absl::Status status = convert::CheckRowsAreEven(request.options()); !status.ok())
          return status;
        auto& server = call.server();
        return analyse(request, call.limits(),
                       {server.cache, {&server.workers, &server.compilers}});
      });
}

}  // namespace

std::vector<Route> Routes() {
  using enum Lane;
  std::vector<Route> routes = {
      MakeRoute<v1::ListModelsRequest>("SimulationService.ListModels", kReading,
                                       [](Call&, const auto&) {
                                         return absl::StatusOr<v1::ListModelsResponse>(
                                             language::ListModels());
                                       }),
      MakeRoute<v1::CheckModelRequest>("SimulationService.CheckModel", kReading,
                                       [](Call& call, const auto& request) {
                                         return absl::StatusOr<v1::CheckModelResponse>(
                                             language::Check(request, call.limits()));
                                       }),
      MakeRoute<v1::ExportModelRequest>(
          "SimulationService.ExportModel", kReading,
          [](Call& call, const auto& request) { return exporter::Export(request, call.limits()); }),
      MakeRoute<v1::SimulateRequest>("SimulationService.Simulate", kSliced, Simulate),
      MakeRoute<v1::SweepRequest>("SimulationService.Sweep", kReading, Sweep),
      MakeRoute<v1::LiveRequest>("LiveService.Live", kReading, Live),
      MakeRoute<v1::FitRequest>("IdentificationService.Fit", kReading, Fit),
      MakeRoute<v1::FitStreamRequest>("IdentificationService.FitStream", kReading, FitStream),
      MakeRoute<v1::DistillRequest>("IdentificationService.Distill", kFitting, Distill),
      MakeRoute<v1::ListColumnsRequest>("IdentificationService.ListColumns", kReading, ListColumns),
      MakeRoute<v1::CalibrateRequest>("CalibrationService.Calibrate", kReading, Calibrate),
      MakeRoute<v1::LyapunovRequest>("DynamicsService.Lyapunov", kFitting,
                                     [](Call& call, const auto& request) {
                                       auto& server = call.server();
                                       return lyapunov::Exponents(
                                           request, call.limits(), server.cache,
                                           {&server.workers, &server.compilers});
                                     }),
      ControlRoute("ControlService.Linearize", control::Linearize),
      ControlRoute("ControlService.DesignLqr", control::DesignLqr),
      ControlRoute("ControlService.Bode", control::Bode),
      ControlRoute("ControlService.DesignKalman", control::DesignKalman),
  };
  // LargeReplyService repeats some of them, under the same names.
  const auto& large = *v1::ReplyPart::descriptor()->file()->service(0);
  for (Route route : std::vector(routes)) {
    route.method = large.FindMethodByName(route.method->name());
    route.in_parts = true;
    if (route.method != nullptr) routes.push_back(std::move(route));
  }
  return routes;
}

}  // namespace malkus::service
