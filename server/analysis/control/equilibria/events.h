#pragma once

#include "absl/status/statusor.h"
#include "server/engine/system/system.h"

// What a model's events mean for its equilibria.
namespace malkus::control {

// Leaves only what can move an equilibrium or upset it. A `stop` goes, and so does the setting of a
// variable that only keeps a record: nothing reads it, and it counts or notes the time. True if
// anything went.
bool DropIdleEvents(engine::System& system);

// Whether the event has a condition, and that or what it sets reads the time.
bool IsTimed(const engine::System& system, const engine::Event& event);

// The shortest time after which the periodic events repeat together.
struct CommonPeriod {
  double length = 0;     // 0 if there are none.
  double last_beat = 0;  // The same, as the latest of them rounds it: 3*0.1 is beyond 0.3.
};

// INVALID_ARGUMENT if they never repeat, or what they set depends on time.
absl::StatusOr<CommonPeriod> FindCommonPeriod(const engine::System& system);

absl::StatusOr<CommonPeriod> FindCommonPeriod(std::span<const double> periods);

}  // namespace malkus::control
