#include "server/service/handlers/routes.h"

#include <string>
#include <utility>

#include "malkus/v1/large_reply.pb.h"
#include "server/service/handlers/control.h"
#include "server/service/handlers/identification.h"
#include "server/service/handlers/models.h"
#include "server/service/handlers/simulate.h"
#include "server/service/handlers/sweep.h"

namespace malkus::service {

std::vector<Route> Routes() {
  std::vector<Route> routes = {
      MakeRoute("SimulationService.ListModels", Lane::kReading, ListModels),
      MakeRoute("SimulationService.CheckModel", Lane::kReading, CheckModel),
      MakeRoute("SimulationService.ExportModel", Lane::kReading, ExportModel),
      MakeRoute("SimulationService.Simulate", Lane::kSliced, Simulate),
      MakeRoute("SimulationService.Sweep", Lane::kReading, Sweep),
      MakeRoute("IdentificationService.Fit", Lane::kReading, Fit),
      MakeRoute<v1::FitStreamRequest>("IdentificationService.FitStream", Lane::kReading, FitStream),
      MakeRoute("IdentificationService.Distill", Lane::kFitting, Distill),
      MakeRoute("ControlService.Linearize", Lane::kFitting, Linearize),
      MakeRoute("ControlService.DesignLqr", Lane::kFitting, DesignLqr),
  };
  // LargeReplyService repeats some of them, under the same names.
  const auto& large = *v1::ReplyPart::descriptor()->file()->service(0);
  for (Route route : std::vector(routes)) {
    const std::string name = route.method.substr(route.method.find('.') + 1);
    if (large.FindMethodByName(name) == nullptr) continue;
    route.method = large.name() + "." + name;
    route.in_parts = true;
    routes.push_back(std::move(route));
  }
  return routes;
}

}  // namespace malkus::service
