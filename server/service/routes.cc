#include "server/service/route.h"
#include "server/service/simulate.h"

namespace malkus::service {

std::vector<Route> Routes() {
  return {
      MakeRoute("SimulationService.Simulate", Lane::kReading, Simulate),
  };
}

}  // namespace malkus::service
