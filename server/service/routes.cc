#include "server/service/control.h"
#include "server/service/identification.h"
#include "server/service/models.h"
#include "server/service/route.h"
#include "server/service/simulate.h"
#include "server/service/sweep.h"

namespace malkus::service {

std::vector<Route> Routes() {
  return {
      MakeRoute("SimulationService.ListModels", Lane::kReading, ListModels),
      MakeRoute("SimulationService.CheckModel", Lane::kReading, CheckModel),
      MakeRoute("SimulationService.ExportModel", Lane::kReading, ExportModel),
      MakeRoute("SimulationService.Simulate", Lane::kSliced, Simulate),
      MakeRoute("SimulationService.Sweep", Lane::kReading, Sweep),
      MakeRoute("IdentificationService.Fit", Lane::kReading, Fit),
      MakeRoute<v1::FitStreamRequest>("IdentificationService.FitStream", Lane::kReading, FitStream),
      MakeRoute("IdentificationService.Distill", Lane::kReading, Distill),
      MakeRoute("ControlService.Linearize", Lane::kFitting, Linearize),
      MakeRoute("ControlService.DesignLqr", Lane::kFitting, DesignLqr),
  };
}

}  // namespace malkus::service
