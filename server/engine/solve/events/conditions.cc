#include "server/engine/solve/events/conditions.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace malkus::solve {

using expr::NodeId;

Conditions::Conditions(const codegen::SmoothSystem& system, const Point& point,
                       FormulaInputs& inputs, TimeEvents& time_events)
    : system_(system),
      time_events_(time_events),
      modes_(point.guards(Point::PerGuard::kMode)),
      statuses_(system.events.size()),
      readers_(system.switches.size() + time_events.comparisons().size() + 1) {
  absl::flat_hash_map<NodeId, std::size_t> sources;
  for (std::size_t i = 0; i < system.switches.size(); ++i) sources[system.switches[i].mode] = i;
  for (int i = 0; const NodeId comparison : time_events.comparisons()) {
    sources[comparison] = system.switches.size() + i;
    inputs.given[comparison] = time_events.truth(i++);
  }
  const auto is_given = [&](NodeId id) { return !system.graph[id].varies || sources.contains(id); };
  for (int event = 0; event < std::ssize(statuses_); ++event) {
    const NodeId when = system.events[event].when;
    if (when == expr::kNoNode) continue;
    statuses_[event].formula.emplace(inputs, when);
    statuses_[event].held.resize(expr::ElementCount(system.graph.size(when)));
    for (const NodeId id : expr::NodesNeededBy(system.graph, {&when, 1}, is_given)) {
      if (sources.contains(id)) readers_[sources.at(id)].push_back(event);
      if (!sources.contains(id) && system.graph[id].op == expr::Op::kInput)
        readers_.back().push_back(event);
    }
  }
  for (int i = 0; i < std::ssize(system.switches); ++i) {
    if (!readers_[i].empty()) read_switches_.push_back(i);
  }
}

void Conditions::Begin() {
  seen_modes_.assign(modes_.begin(), modes_.end());
  MarkAll();
  std::vector<Instance> true_at_start;
  Look({}, {}, true_at_start);
}

void Conditions::MarkAll() {
  for (int event = 0; event < std::ssize(statuses_); ++event) {
    for (int i = 0; i < std::ssize(statuses_[event].held); ++i) marked_.push_back({event, i});
  }
}

std::vector<bool> Conditions::Held() const {
  std::vector<bool> held;
  for (const Status& each : statuses_) held.insert(held.end(), each.held.begin(), each.held.end());
  return held;
}

void Conditions::Recall(const std::vector<bool>& held) {
  if (held.size() != Held().size()) return;
  for (std::size_t i = 0; Status & status : statuses_) {
    for (auto&& each : status.held) each = held[i++];
  }
}

bool Conditions::NoteModes(std::span<const std::int64_t> passed_zero) {
  for (const std::int64_t place : passed_zero) seen_modes_[place] = NAN;
  for (const int index : read_switches_) {
    const codegen::Switch& each = system_.switches[index];
    const double* const modes = &modes_[each.offset];
    double* const seen = &seen_modes_[each.offset];
    for (int i = 0; i < expr::ElementCount(each.size); ++i) {
      if (seen[i] == modes[i]) continue;
      seen[i] = modes[i];
      Mark(index, each.size, i);
    }
  }
  return !marked_.empty();
}

void Conditions::Mark(std::size_t source, int size, int element) {
  for (const int event : readers_[source]) {
    Status& status = statuses_[event];
    if (size == std::ssize(status.held) && status.formula->is_element_wise()) {
      marked_.push_back({event, element});
    } else if (!std::exchange(status.all_marked, true)) {
      for (int i = 0; i < std::ssize(status.held); ++i) marked_.push_back({event, i});
    }
  }
}

std::size_t Conditions::Look(std::span<const std::int64_t> passed_zero,
                             std::span<const TimeEvents::Turn> turns, std::vector<Instance>& due) {
  for (const TimeEvents::Turn& turn : turns) {
    Mark(system_.switches.size() + turn.comparison,
         system_.graph.size(time_events_.comparisons()[turn.comparison]), turn.element);
    time_events_.truth(turn.comparison)[turn.element] = turn.at;
  }
  std::ranges::sort(marked_);
  const bool has_border = !passed_zero.empty() || !turns.empty();
  if (has_border) {
    for (const std::int64_t place : passed_zero) seen_modes_[place] = modes_[place];
    for (const std::int64_t place : passed_zero) modes_[place] = 0;
    LookAtMarked(/*remember=*/false, due);
    for (const std::int64_t place : passed_zero) modes_[place] = seen_modes_[place];
  }
  const std::size_t on_border = due.size();
  for (const TimeEvents::Turn& turn : turns) {
    time_events_.truth(turn.comparison)[turn.element] = turn.after;
  }
  LookAtMarked(/*remember=*/true, due);
  marked_.clear();
  return has_border ? on_border : due.size();
}

void Conditions::LookAtMarked(bool remember, std::vector<Instance>& due) {
  int refreshed = -1;
  for (const auto [event, element] : marked_) {
    Status& status = statuses_[event];
    if (std::exchange(refreshed, event) != event) status.formula->Refresh();
    const double holds = status.formula->At(element);
    if (holds == 1 && !status.held[element]) due.push_back({event, element});
    if (!remember) continue;
    status.held[element] = holds == 1;
    status.all_marked = false;
    is_undefined_ = is_undefined_ || std::isnan(holds);
  }
}

bool Conditions::WouldHold(Instance instance, std::int64_t place, double mode) {
  Formula& formula = *statuses_[instance.event].formula;
  std::swap(modes_[place], mode);
  formula.Refresh();
  const bool holds = formula.At(instance.element) == 1;
  modes_[place] = mode;
  return holds;
}

}  // namespace malkus::solve
