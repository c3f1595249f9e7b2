#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "server/engine/solve/events/events.h"
#include "server/engine/solve/events/guard_motion.h"
#include "server/engine/solve/state/workspace.h"
#include "server/engine/solve/switches/guards.h"
#include "server/engine/solve/switches/polynomial.h"

namespace malkus::solve {

// Keeps the state from passing through a border that an event turns it back from.
//
// An event fires as its condition turns true, so nothing fires when a guard goes on from its border
// into the side where the condition holds already. Such a guard is in *contact*. The event is then
// rehearsed a little way along the step. If that stops the guard or turns it back, the event is a
// *barrier*: it fires again at the border, and if that does not help either, the run fails.
// docs/events.md has the rules in full.
class Barriers {
 public:
  struct Outcome {
    bool fires = false;  // Events have been made due, and the step must not be taken.
    std::optional<Fault> fault;
  };

  // All must outlive this. The guards have been placed.
  Barriers(const codegen::SmoothSystem& system, const Guards& guards, Events& events);

  // Modes or the state may have jumped.
  void NoteInstant() { is_stale_ = true; }
  // Looks at a step of h > 0, in which no guard crosses. The point stays at its start.
  Outcome Check(Workspace& workspace, double h) {
    return borders_.empty() ? Outcome{} : CheckBorders(workspace, h);
  }

 private:
  struct Contact {
    int element = 0;
    double largest_speed = 0;  // Of the terms of the guard's speed, so far.
    bool has_ended = false;
  };
  // A sign in the conditions of events that set something.
  struct Border {
    int index = 0;  // Of the switch.
    std::vector<int> events;
    std::vector<Contact> contacts;
    std::vector<bool> in_contact;
    // Only where it may be compared by ==, whose two sides look alike: the side on which each
    // element was last seen clear of the border, or 0.
    std::vector<double> homes;
    std::unique_ptr<GuardMotion> motion;  // Made when first needed.
  };
  // A contact that may get deeper in this step.
  struct Suspect {
    Contact* contact = nullptr;
    std::int64_t place = 0;
    double side = 0;  // The guard's mode.
    Polynomial depth;
    std::vector<Instance> instances;  // Whose conditions this guard decides.
  };
  enum class Effect : std::uint8_t { kNone, kTurns, kReflects, kClamps };

  Outcome CheckBorders(Workspace& workspace, double h);
  void FindContacts(Border& border, const Workspace& workspace);
  bool MayBeInContact(const Border& border, int element) const;
  std::vector<Suspect> SuspectsOf(Border& border, Workspace& workspace, double h);
  void GuessHomes(Border& border, Workspace& workspace, double h);
  void FindInstances(const Border& border, Suspect& suspect);
  void Try(Border& border, std::vector<Suspect> suspects, Workspace& workspace, double h,
           Outcome& outcome);
  std::vector<Effect> EffectsOn(Border& border, std::span<const Suspect> suspects,
                                const GuardMotion::Reading& before);
  bool IsClamp(const Border& border, const Suspect& suspect, double before, double after);
  void AcquitThoseLetThrough(Border& border, std::span<const Suspect> suspects,
                             std::span<Effect> effects);
  void Enforce(const Border& border, const Suspect& suspect, Effect effect, double h,
               Outcome& outcome);
  void BlameFloor(Fault& fault) const;
  double Drift(const Contact& contact) const;

  const codegen::SmoothSystem& system_;
  const Guards& guards_;
  Events& events_;
  std::vector<Border> borders_;
  std::optional<absl::flat_hash_set<int>> read_by_rates_;  // Variables; found when first needed.
  bool is_stale_ = true;
  Workspace* workspace_ = nullptr;  // Of the check that is under way.
};

}  // namespace malkus::solve
