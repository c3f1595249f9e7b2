#include "server/engine/solve/events/events.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

std::vector<expr::NodeId> ExpressionsOfEvents(const codegen::SmoothSystem& system) {
  std::vector<expr::NodeId> roots;
  for (const engine::Event& event : system.events) {
    roots.insert(roots.end(), {event.when, event.every});
    for (const engine::Assignment& each : event.set) roots.push_back(each.value);
  }
  return roots;
}

}  // namespace

Events::Events(const codegen::SmoothSystem& system, const Problem& problem, Point& point,
               bool begun, Share share)
    : system_(system),
      point_(point),
      share_(share),
      inputs_(system.graph, ExpressionsOfEvents(system), problem.ProgramLeaves(point)),
      time_events_(system, problem, point, inputs_, begun),
      conditions_(system, point, inputs_, time_events_) {
  inputs_.given.clear();  // Values to set are computed as written.
  for (const engine::Event& event : system.events) {
    const bool records = problem.system().events[statuses_.size()].records;
    Status& status = statuses_.emplace_back(Status{.records = records});
    status.size = system.graph.size(event.when != expr::kNoNode ? event.when : event.every);
    status.last_rounds.resize(expr::ElementCount(status.size));
    for (const engine::Assignment& each : event.set)
      status.values.emplace_back(inputs_, each.value);
  }
}

bool Events::Detect(std::span<const std::int64_t> passed_zero, bool moves_on) {
  turns_.clear();
  if (conditions_.NoteModes(passed_zero) || moves_on || point_.elapsed() > 0) {
    time_events_.TakeOpeningTurns(turns_);
  }
  time_events_.TakeDue(point_.elapsed(), due_, turns_);
  conditions_.Look(passed_zero, turns_, due_);
  return !due_.empty();
}

std::optional<Fault> Events::Fire() {
  ++rounds_;
  if (std::exchange(arrival_.elapsed, point_.elapsed()) != point_.elapsed()) {
    arrival_.state.assign(point_.state().begin(), point_.state().end());
    arrival_.first_round = rounds_;
  }
  CollectWrites(due_);
  for (const Instance instance : due_) {
    Status& status = statuses_[instance.event];
    status.last_rounds[instance.element] = rounds_;
    stopped_ = stopped_ || system_.events[instance.event].stop;
    last_ = instance;
    has_record_ = has_record_ || status.records;
    if (!status.records && share_.Owns(status.size, instance.element)) ++count_;
  }
  fired_.swap(due_);
  due_.clear();
  if (const std::optional<Fault> fault = CheckWrites()) return fault;
  for (const Write& write : writes_) point_.state()[write.offset] = write.value;
  return std::nullopt;
}

void Events::Rehearse(std::vector<Instance> instances) {
  CollectWrites(instances);
  for (const Write& write : writes_) point_.state()[write.offset] = write.value;
}

void Events::CollectWrites(std::vector<Instance>& instances) {
  std::ranges::sort(instances);
  instances.erase(std::ranges::unique(instances).begin(), instances.end());
  writes_.clear();
  int refreshed = -1;
  for (const Instance instance : instances) {
    if (std::exchange(refreshed, instance.event) != instance.event) {
      for (Formula& value : statuses_[instance.event].values) value.Refresh();
    }
    CollectWrites(instance);
  }
}

void Events::CollectWrites(Instance instance) {
  Status& status = statuses_[instance.event];
  auto value = status.values.begin();
  for (const engine::Assignment& assignment : system_.events[instance.event].set) {
    const codegen::Block& variable = point_.layout().variables[assignment.variable];
    const int count = std::max(variable.count(), system_.graph.size(assignment.value));
    const bool own_element = status.size == count;
    for (int i = own_element ? instance.element : 0;
         i < (own_element ? instance.element + 1 : count); ++i) {
      const int element = variable.count() == 1 ? 0 : i;
      writes_.push_back({variable.offset + element,
                         value->At(i),
                         {Fault::Kind::kBadSet, instance.event, element, assignment.variable},
                         instance,
                         static_cast<int>(value - status.values.begin()),
                         i});
    }
    ++value;
  }
}

std::optional<Fault> Events::CheckWrites() {
  std::ranges::sort(writes_, {},
                    [](const Write& each) { return std::pair(each.offset, each.blame.index); });
  for (std::size_t i = 0; i < writes_.size(); ++i) {
    Write& write = writes_[i];
    if (!std::isfinite(write.value)) return write.blame;
    if (i == 0 || writes_[i - 1].offset != write.offset) continue;
    if (std::abs(writes_[i - 1].value - write.value) > 4 * kEpsilon * std::abs(write.value)) {
      write.blame.kind = Fault::Kind::kConflict;
      write.blame.other = writes_[i - 1].blame.index;
      return write.blame;
    }
  }
  return std::nullopt;
}

}  // namespace malkus::solve
