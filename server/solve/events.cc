#include "server/solve/events.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "server/solve/rounding.h"

namespace malkus::solve {
namespace {

std::vector<expr::NodeId> ConditionsOf(const codegen::SmoothSystem& system) {
  std::vector<expr::NodeId> conditions;
  for (const model::Event& event : system.events) conditions.push_back(event.when);
  return conditions;
}

}  // namespace

Events::Events(const codegen::SmoothSystem& system, const Problem& problem, Point& point)
    : system_(system),
      point_(point),
      leaves_(problem.ProgramLeaves(point)),
      conditions_(system.graph, ConditionsOf(system)) {
  for (const model::Event& event : system.events) {
    std::vector<expr::NodeId> values;
    for (const model::Assignment& each : event.set) values.push_back(each.value);
    Status& status = statuses_.emplace_back(Status{.values = {system.graph, values}});
    if (event.when != expr::kNoNode) {
      has_conditions_ = true;
      status.held.resize(expr::ElementCount(system.graph.size(event.when)));
      continue;
    }
    expr::Evaluator periods(system.graph, {&event.every, 1});
    periods.Evaluate(leaves_);
    for (const double period : periods[event.every]) {
      status.periods.push_back(period);
      status.beats.push_back(std::max(1.0, std::floor(point.elapsed() / period)));
    }
  }
  DetectBeats(/*fire=*/false);
}

bool Events::IsBeatDue() const {
  return next_beat_ <= point_.elapsed() + SameInstant(point_.elapsed());
}

void Events::Begin() {
  DetectConditions({});
  due_.clear();
}

bool Events::Detect(std::span<const std::int64_t> passed_zero) {
  if (has_conditions_) DetectConditions(passed_zero);
  if (IsBeatDue()) DetectBeats(/*fire=*/true);
  const auto order = [](Instance each) { return std::pair(each.event, each.element); };
  std::ranges::sort(due_, {}, order);
  due_.erase(std::ranges::unique(due_, {}, order).begin(), due_.end());
  return !due_.empty();
}

void Events::DetectConditions(std::span<const std::int64_t> passed_zero) {
  const auto look = [&](bool remember) {
    conditions_.Evaluate(leaves_);
    for (int event = 0; event < std::ssize(statuses_); ++event) {
      std::vector<bool>& held = statuses_[event].held;
      if (held.empty()) continue;
      const std::span<const double> holds = conditions_[system_.events[event].when];
      for (int i = 0; i < std::ssize(held); ++i) {
        if (holds[i] == 1 && !held[i]) due_.push_back({event, i});
        if (remember) held[i] = holds[i] == 1;
      }
    }
  };
  if (!passed_zero.empty()) {
    const std::span<double> modes = point_.guards(Point::PerGuard::kMode);
    std::vector<double> beyond;
    for (const std::int64_t place : passed_zero) beyond.push_back(std::exchange(modes[place], 0));
    look(/*remember=*/false);
    for (std::size_t i = 0; i < beyond.size(); ++i) modes[passed_zero[i]] = beyond[i];
  }
  look(/*remember=*/true);
}

// A beat's time is a product, not a running sum, so that it does not drift.
void Events::DetectBeats(bool fire) {
  const double now = point_.elapsed() + SameInstant(point_.elapsed());
  next_beat_ = kInfinity;
  for (int event = 0; event < std::ssize(statuses_); ++event) {
    Status& status = statuses_[event];
    for (int i = 0; i < std::ssize(status.periods); ++i) {
      while (status.beats[i] * status.periods[i] <= now) {
        ++status.beats[i];
        if (fire) due_.push_back({event, i});
      }
      next_beat_ = std::min(next_beat_, status.beats[i] * status.periods[i]);
    }
  }
}

std::optional<Fault> Events::Fire() {
  writes_.clear();
  int evaluated = -1;
  for (const Instance instance : due_) {
    if (std::exchange(evaluated, instance.event) != instance.event) {
      statuses_[instance.event].values.Evaluate(leaves_);
    }
    CollectWrites(instance);
    stopped_ = stopped_ || system_.events[instance.event].stop;
    last_ = instance;
    ++count_;
  }
  due_.clear();
  std::ranges::stable_sort(writes_, {}, &Write::offset);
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
  for (const Write& write : writes_) point_.state()[write.offset] = write.value;
  return std::nullopt;
}

void Events::CollectWrites(Instance instance) {
  const model::Event& event = system_.events[instance.event];
  const int copies = system_.graph.size(event.when != expr::kNoNode ? event.when : event.every);
  for (const model::Assignment& assignment : event.set) {
    const codegen::Block& variable = point_.layout().variables[assignment.variable];
    const std::span<const double> values = statuses_[instance.event].values[assignment.value];
    const int count = std::max(variable.count(), static_cast<int>(values.size()));
    const bool own_element = copies == count;
    for (int i = own_element ? instance.element : 0;
         i < (own_element ? instance.element + 1 : count); ++i) {
      const int element = variable.count() == 1 ? 0 : i;
      writes_.push_back({variable.offset + element,
                         values[values.size() == 1 ? 0 : i],
                         {Fault::Kind::kBadSet, instance.event, element, assignment.variable}});
    }
  }
}

}  // namespace malkus::solve
