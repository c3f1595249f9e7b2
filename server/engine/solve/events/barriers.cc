#include "server/engine/solve/events/barriers.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace malkus::solve {
namespace {

// An event is rehearsed this many bands deep, where what it does stands out from rounding.
constexpr double kRehearsalBands = 1000;
// A speed or depth that an event cuts to this share is gone. The rehearsal is off the border, so
// on a curved one a little is left.
constexpr double kShareLeft = 1e-4;
// A body that its rates carry along with a moving floor drifts against it, by the solver's errors
// over many steps. Up to this many times rtol, and the share below, of their speeds is drift.
constexpr double kDriftTolerances = 1e4;
constexpr double kMostDriftShare = 1e-2;
// The tolerances by which a guard may sink before the run fails. A clamp is often there to undo
// the solver's own error, which is a few of them.
constexpr double kDeepestAtBarrier = 0.01;
constexpr double kDeepestAtClamp = 10;

// A step is sampled at 2^-40, 2^-39, ..., 2^-4 of its length, and then at each eighth.
constexpr int kFirstSample = -36;
constexpr int kLastSample = 8;
double SampleTime(int sample, double h) {
  return sample > 0 ? h * sample / kLastSample : std::ldexp(h, sample - 4);
}

bool ComparesForEquality(const expr::Graph& graph, expr::NodeId condition) {
  return std::ranges::any_of(expr::NodesNeededBy(graph, {&condition, 1}), [&](expr::NodeId id) {
    return graph[id].op == expr::Op::kEqual || graph[id].op == expr::Op::kNotEqual;
  });
}

// The elements of an event that go with one element of a guard in its condition.
std::pair<int, int> ElementsFor(const codegen::SmoothSystem& system, int event, int guard_size,
                                int element) {
  const int size = system.graph.size(system.events[event].when);
  if (size == guard_size) return {element, element + 1};
  return {0, expr::ElementCount(size)};
}

bool IsStopped(double speed, double speed_before, double magnitude) {
  return speed <= kShareLeft * speed_before + kRoundingsOfDoubt * kEpsilon * magnitude;
}

// Lets the point be moved along the proposed step, and changed, until this goes out of scope.
class Excursion {
 public:
  explicit Excursion(Workspace& workspace)
      : workspace_(workspace),
        elapsed_(workspace.point().elapsed()),
        state_(workspace.point().state().begin(), workspace.point().state().end()) {}
  Excursion(const Excursion&) = delete;
  ~Excursion() {
    std::ranges::copy(state_, workspace_.point().state().begin());
    workspace_.point().elapsed() = elapsed_;
    workspace_.RetreatUnknowns();
  }

  void MoveTo(double time) const {
    workspace_.Advance(time);
    workspace_.point().elapsed() = elapsed_ + time;
  }

 private:
  Workspace& workspace_;
  double elapsed_;
  std::vector<double> state_;
};

}  // namespace

Barriers::Barriers(const codegen::SmoothSystem& system, const Guards& guards, Events& events)
    : system_(system), guards_(guards), events_(events) {
  std::vector<bool> has_equality;
  for (const engine::Event& event : system.events) {
    has_equality.push_back(ComparesForEquality(system.graph, event.when));
  }
  for (int index = 0; index < std::ssize(system.switches); ++index) {
    const codegen::Switch& each = system.switches[index];
    Border border{.index = index};
    for (const int event : events.conditions().readers(index)) {
      if (guards.problem.system().events[event].is_queued) continue;
      if (!system.events[event].set.empty()) border.events.push_back(event);
    }
    if (each.kind != Modes::Kind::kSign || border.events.empty()) continue;
    border.in_contact.resize(expr::ElementCount(each.size));
    if (std::ranges::any_of(border.events, [&](int event) { return has_equality[event]; })) {
      // A guard that a checkpoint finds on its border has just come from the other side.
      for (int i = 0; i < expr::ElementCount(each.size); ++i) {
        border.homes.push_back(-guards.modes.mode(each.offset + i));
      }
    }
    borders_.push_back(std::move(border));
  }
}

Barriers::Outcome Barriers::CheckBorders(Workspace& workspace, double h) {
  workspace_ = &workspace;
  Outcome outcome;
  for (Border& border : borders_) {
    if (is_stale_ || !border.homes.empty()) FindContacts(border, workspace);
    if (border.contacts.empty()) continue;
    Try(border, SuspectsOf(border, workspace, h), workspace, h, outcome);
    std::erase_if(border.contacts, [&](const Contact& contact) {
      border.in_contact[contact.element] = !contact.has_ended;
      return contact.has_ended;
    });
  }
  is_stale_ = false;
  std::erase_if(borders_, [](const Border& border) { return border.events.empty(); });
  // What fires may yet free the others.
  if (outcome.fires) outcome.fault.reset();
  if (outcome.fault && outcome.fault->kind == Fault::Kind::kClamp) BlameFloor(*outcome.fault);
  return outcome;
}

// In `h < 0 and v < 0` the event seems to clamp v, but what the modeller means is the floor.
void Barriers::BlameFloor(Fault& fault) const {
  for (const Border& border : borders_) {
    const bool is_touched = std::ranges::any_of(
        border.contacts, [&](const Contact& contact) { return contact.element == fault.element; });
    if (border.index == fault.index || !is_touched) continue;
    if (std::ranges::count(border.events, fault.other) == 0) continue;
    fault.kind = Fault::Kind::kBarrier;
    fault.index = border.index;
    return;
  }
}

void Barriers::FindContacts(Border& border, const Workspace& workspace) {
  const codegen::Switch& each = system_.switches[border.index];
  const double* const values = workspace.Row(0) + workspace.table().guards.begin;
  for (int i = 0; i < expr::ElementCount(each.size); ++i) {
    const std::int64_t place = each.offset + i;
    const bool is_clear = std::abs(values[place]) > guards_.Band(place) + guards_.Tolerance(place);
    if (is_clear) {
      if (!border.homes.empty() && !border.in_contact[i]) {
        border.homes[i] = guards_.modes.mode(place);
      }
    } else if (is_stale_ && !border.in_contact[i] && MayBeInContact(border, i)) {
      border.contacts.push_back({i});
    }
  }
}

bool Barriers::MayBeInContact(const Border& border, int element) const {
  const codegen::Switch& each = system_.switches[border.index];
  const double mode = guards_.modes.mode(each.offset + element);
  if (mode == 0) return false;
  if (!border.homes.empty() && border.homes[element] != mode) return true;
  for (const int event : border.events) {
    for (auto [i, end] = ElementsFor(system_, event, each.size, element); i < end; ++i) {
      if (events_.conditions().held({event, i})) return true;
    }
  }
  return false;
}

std::vector<Barriers::Suspect> Barriers::SuspectsOf(Border& border, Workspace& workspace,
                                                    double h) {
  const codegen::Switch& each = system_.switches[border.index];
  std::vector<Suspect> suspects;
  for (Contact& contact : border.contacts) {
    contact.has_ended = is_stale_ && !MayBeInContact(border, contact.element);
    if (contact.has_ended) continue;
    const std::int64_t place = each.offset + contact.element;
    Suspect suspect{&contact, place, guards_.modes.mode(place)};
    Polynomial& depth = suspect.depth;
    depth.degree = workspace.table().order;
    workspace.view().Read(workspace.table().guards.begin + place, depth.degree, suspect.side,
                          depth.c.data());
    if (depth.IsConstant() || depth.SizeAt(h) <= kRehearsalBands * guards_.Band(place)) continue;
    if (border.motion == nullptr) {
      border.motion = std::make_unique<GuardMotion>(system_, each, guards_.problem, guards_.point);
      std::erase_if(border.events, [&](int event) {
        return std::ranges::none_of(system_.events[event].set, [&](const engine::Assignment& set) {
          return border.motion->DependsOn(set.variable);
        });
      });
    }
    if (!border.homes.empty() && border.homes[contact.element] == 0) {
      GuessHomes(border, workspace, h);
    }
    FindInstances(border, suspect);
    contact.has_ended = suspect.instances.empty();
    if (!contact.has_ended) suspects.push_back(std::move(suspect));
  }
  return suspects;
}

// For guards that have been on the border from the start, the floor is where the force points.
void Barriers::GuessHomes(Border& border, Workspace& workspace, double h) {
  const std::vector<double> before = border.motion->Read(*workspace_).speed;
  const Excursion excursion(workspace);
  excursion.MoveTo(h);
  const std::vector<double> after = border.motion->Read(*workspace_).speed;
  for (const Contact& contact : border.contacts) {
    const int i = contact.element;
    const double side = guards_.modes.mode(system_.switches[border.index].offset + i);
    if (border.homes[i] == 0) border.homes[i] = side * (after[i] - before[i]) > 0 ? -side : side;
  }
}

void Barriers::FindInstances(const Border& border, Suspect& suspect) {
  const int element = suspect.contact->element;
  const bool leaves_home = !border.homes.empty() && border.homes[element] != suspect.side;
  const int size = system_.switches[border.index].size;
  for (const int event : border.events) {
    for (auto [i, end] = ElementsFor(system_, event, size, element); i < end; ++i) {
      const auto holds = [&, instance = Instance{event, i}](double mode) {
        return events_.conditions().WouldHold(instance, suspect.place, mode);
      };
      if (!holds(-suspect.side) && (holds(suspect.side) || (leaves_home && holds(0)))) {
        suspect.instances.push_back({event, i});
      }
    }
  }
}

double Barriers::Drift(const Contact& contact) const {
  return std::min(kDriftTolerances * guards_.problem.rtol(), kMostDriftShare) *
         contact.largest_speed;
}

// Each suspect is tried at the first sample at which it plainly sinks. Those that share a sample
// are tried together, so that the work grows only as the arrays do.
void Barriers::Try(Border& border, std::vector<Suspect> suspects, Workspace& workspace, double h,
                   Outcome& outcome) {
  if (suspects.empty()) return;
  std::vector<std::pair<Suspect, Effect>> barred;
  std::optional<Excursion> excursion(std::in_place, workspace);
  for (int sample = kFirstSample; sample <= kLastSample && !suspects.empty(); ++sample) {
    const double time = SampleTime(sample, h);
    const auto seems_to_sink = [&](const Suspect& each) {
      const auto [depth, speed] = each.depth.At(time);
      return depth > kRehearsalBands * guards_.Band(each.place) && speed > Drift(*each.contact);
    };
    if (std::ranges::none_of(suspects, seems_to_sink)) continue;
    excursion->MoveTo(time);
    const GuardMotion::Reading before = border.motion->Read(*workspace_);
    for (const Suspect& each : suspects) {
      double& largest = each.contact->largest_speed;
      largest = std::max(largest, before.magnitude[each.contact->element]);
    }
    const auto sinking = std::ranges::stable_partition(suspects, [&](const Suspect& each) {
      const double speed = each.side * before.speed[each.contact->element];
      return !seems_to_sink(each) || !(speed > Drift(*each.contact));
    });
    if (sinking.empty()) continue;
    const std::span<const Suspect> tried(sinking);
    std::vector<Effect> effects = EffectsOn(border, tried, before);
    AcquitThoseLetThrough(border, tried, effects);
    for (std::size_t i = 0; i < tried.size(); ++i) {
      if (effects[i] != Effect::kNone) {
        barred.emplace_back(tried[i], effects[i]);
        continue;
      }
      tried[i].contact->has_ended = true;
      if (!border.homes.empty()) border.homes[tried[i].contact->element] = tried[i].side;
    }
    suspects.erase(sinking.begin(), sinking.end());
  }
  excursion.reset();
  for (const auto& [suspect, effect] : barred) Enforce(border, suspect, effect, h, outcome);
}

// Rehearses the suspects' events on the point's state, of which `before` is the reading.
std::vector<Barriers::Effect> Barriers::EffectsOn(Border& border, std::span<const Suspect> suspects,
                                                  const GuardMotion::Reading& before) {
  std::vector<Instance> instances;
  for (const Suspect& each : suspects) {
    instances.insert(instances.end(), each.instances.begin(), each.instances.end());
  }
  events_.Rehearse(std::move(instances));
  const GuardMotion::Reading after = border.motion->Read(*workspace_);
  const std::vector<double> of_changed = border.motion->SpeedOfChanged(before, after);
  std::vector<Effect> effects;
  for (const Suspect& each : suspects) {
    const int i = each.contact->element;
    const double speed = each.side * before.speed[i];
    const double new_speed = each.side * after.speed[i];
    // `v: -v` is meant to turn a ball back, even where a rising floor then catches up with it.
    const double own = each.side * of_changed[i];
    const double new_own = own + (new_speed - speed);
    const double rounding = kRoundingsOfDoubt * kEpsilon * before.magnitude[i];
    const bool reflects = own > rounding ? IsStopped(new_own, own, before.magnitude[i])
                                         : own < -rounding && new_own > rounding;
    if (IsStopped(new_speed, speed, after.magnitude[i])) {
      effects.push_back(Effect::kTurns);
    } else if (IsClamp(border, each, each.side * before.value[i], each.side * after.value[i])) {
      effects.push_back(Effect::kClamps);
    } else {
      effects.push_back(reflects ? Effect::kReflects : Effect::kNone);
    }
  }
  return effects;
}

// Whether the events do nothing but take the guard from the depth `before` back to its border or
// behind it. One that puts it on the border may also count, in variables that no rate reads.
bool Barriers::IsClamp(const Border& border, const Suspect& suspect, double before, double after) {
  const double left = kShareLeft * before + guards_.Band(suspect.place);
  if (!(after <= left && before > 2 * left)) return false;
  const engine::System& system = guards_.problem.system();
  if (!read_by_rates_) {
    read_by_rates_ = VariablesIn(system, OfEachVariable(system, &engine::Variable::rate));
  }
  return std::ranges::all_of(suspect.instances, [&](Instance instance) {
    return std::ranges::all_of(system.events[instance.event].set, [&](const auto& set) {
      return border.motion->Reads(set.variable) ||
             (after >= -left && !read_by_rates_->contains(set.variable));
    });
  });
}

// A kick such as `v: v + 5` may be too weak for a body as it arrives, and yet turn back what is
// left of its speed. It has had its say, and does not fire again.
void Barriers::AcquitThoseLetThrough(Border& border, std::span<const Suspect> suspects,
                                     std::span<Effect> effects) {
  if (std::ranges::count(effects, Effect::kTurns) == 0) return;
  const Events::Arrival& arrival = events_.arrival();
  if (arrival.state.empty()) return;
  std::ranges::copy(arrival.state, guards_.point.state().begin());
  guards_.point.elapsed() = arrival.elapsed;
  const GuardMotion::Reading before = border.motion->Read(*workspace_);
  const std::vector<Effect> on_arrival = EffectsOn(border, suspects, before);
  for (std::size_t i = 0; i < suspects.size(); ++i) {
    const Suspect& each = suspects[i];
    const bool arrived = events_.last_round(each.instances[0]) >= arrival.first_round &&
                         each.side * before.speed[each.contact->element] > Drift(*each.contact);
    if (effects[i] == Effect::kTurns && arrived && on_arrival[i] == Effect::kNone) {
      effects[i] = Effect::kNone;
    }
  }
}

void Barriers::Enforce(const Border& border, const Suspect& suspect, Effect effect, double h,
                       Outcome& outcome) {
  // It fires again only if it has not yet seen what other events have done since.
  const Events::Arrival& arrival = events_.arrival();
  const bool is_struck =
      arrival.elapsed == guards_.point.elapsed() && suspect.depth.c[1] > Drift(*suspect.contact);
  const std::int64_t unseen = is_struck ? events_.rounds() : arrival.first_round;
  if (std::ranges::all_of(suspect.instances,
                          [&](Instance each) { return events_.last_round(each) < unseen; })) {
    for (const Instance each : suspect.instances) events_.MakeDue(each);
    outcome.fires = true;
    return;
  }
  const bool clamps = effect == Effect::kClamps;
  const double deepest =
      (clamps ? kDeepestAtClamp : kDeepestAtBarrier) * guards_.Tolerance(suspect.place);
  for (int sample = kFirstSample; sample <= kLastSample && !outcome.fault; ++sample) {
    if (suspect.depth.At(SampleTime(sample, h)).value <= deepest) continue;
    outcome.fault = Fault{.kind = clamps ? Fault::Kind::kClamp : Fault::Kind::kBarrier,
                          .index = border.index,
                          .element = suspect.instances[0].element,
                          .other = suspect.instances[0].event};
  }
}

}  // namespace malkus::solve
