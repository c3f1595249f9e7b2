#include "server/engine/solve/events/events.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

std::vector<expr::NodeId> ExpressionsOfEvents(const codegen::SmoothSystem& system) {
  std::vector<expr::NodeId> roots;
  for (const engine::Event& event : system.events) {
    roots.insert(roots.end(), {event.when, event.every, event.delay, event.priority, event.lot});
    for (const engine::Assignment& each : event.set) roots.push_back(each.value);
    for (const engine::Assignment& each : event.scale) roots.push_back(each.value);
  }
  return roots;
}

double PresentValue(Formula& formula, int element) {
  formula.Refresh();
  return formula.At(element);
}

}  // namespace

Events::Events(const codegen::SmoothSystem& system, const Problem& problem, Point& point,
               bool begun, Share share)
    : system_(system),
      written_(problem.system().events),
      grid_(problem.grid()),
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
    for (const engine::Assignment& each : event.scale)
      status.scales.emplace_back(inputs_, each.value);
    if (event.delay != expr::kNoNode) status.delay.emplace(inputs_, event.delay);
    if (event.priority == expr::kNoNode) continue;
    status.priority.emplace(inputs_, event.priority);
    status.lot.emplace(inputs_, event.lot);
  }
}

bool Events::Begin(bool starts) {
  conditions_.Begin();
  for (int event = 0; starts && event < std::ssize(written_); ++event) {
    for (int i = 0; written_[event].at_start && i < expr::ElementCount(statuses_[event].size);
         ++i) {
      if (conditions_.held({event, i})) due_.push_back({event, i});
    }
  }
  return !due_.empty();
}

bool Events::Detect(std::span<const std::int64_t> passed_zero, bool moves_on) {
  turns_.clear();
  if (conditions_.NoteModes(passed_zero) || moves_on || point_.elapsed() > 0) {
    time_events_.TakeOpeningTurns(turns_);
  }
  time_events_.TakeDue(point_.elapsed(), due_, turns_);
  const std::size_t known = due_.size();
  const std::size_t prompt = conditions_.Look(passed_zero, turns_, due_);
  queue_.DropEnded([this](Instance each) { return conditions_.held(each); });
  // At the start, what no event has made true is only leaving its border.
  const bool leaves_start = !std::exchange(has_just_fired_, false) && point_.elapsed() == 0;
  Enqueue(leaves_start ? known : prompt);
  if (due_.empty() && queue_.IsDue(point_.elapsed())) LetRowPass();
  return !due_.empty() || queue_.IsDue(point_.elapsed()) || fault_.has_value();
}

// The row at t = 1 comes before an event that t > 1 has triggered.
void Events::LetRowPass() {
  const double now = point_.elapsed();
  const double row = std::min(grid_.span, grid_.Elapsed(grid_.RowsBefore(now - SameInstant(now))));
  if (std::abs(row - now) > SameInstant(now)) return;
  // Clear of the rounding of both times.
  queue_.PostponeLate(now, now + 4 * SameInstant(std::max(now, kLeastAgeOfRun * grid_.span)));
}

void Events::Enqueue(std::size_t prompt) {
  triggered_.clear();
  const auto is_queued = [this](Instance each) { return written_[each.event].is_queued; };
  if (std::ranges::none_of(due_, is_queued)) return;
  const std::set<Instance> at_instant(due_.data(), due_.data() + prompt);
  std::ranges::sort(due_);
  due_.erase(std::ranges::unique(due_).begin(), due_.end());
  for (const Instance instance : due_) {
    if (!is_queued(instance)) continue;
    Status& status = statuses_[instance.event];
    const double delay = status.delay ? PresentValue(*status.delay, instance.element) : 0;
    if (!(delay >= 0)) fault_ = {Fault::Kind::kBadDelay, instance.event, instance.element};
    const bool is_late = !at_instant.contains(instance) && !written_[instance.event].stop;
    EventQueue::Entry entry{instance, conditions_.held(instance), is_late};
    const bool persists = written_[instance.event].persists;
    if (fault_ || std::isinf(delay) || (!persists && !entry.held && delay > 0)) continue;
    std::vector<Instance> alone = {instance};
    CollectWrites(alone);
    for (const Write& write : writes_) entry.values.push_back(write.value);
    triggered_.push_back(&queue_.Add(point_.elapsed() + delay, std::move(entry), persists));
  }
  std::erase_if(due_, is_queued);
}

void Events::TakeFromQueue() {
  taken_ = queue_.Take(point_.elapsed(), [this](Instance each) -> std::optional<EventQueue::Rank> {
    Status& status = statuses_[each.event];
    if (!status.priority) return std::nullopt;
    const double priority = PresentValue(*status.priority, each.element);
    if (std::isnan(priority)) fault_ = {Fault::Kind::kBadPriority, each.event, each.element};
    return EventQueue::Rank{priority, status.lot->At(each.element)};
  });
  due_.push_back(taken_->instance);
}

void Events::FinishQueuedWrites() {
  const int event = taken_->instance.event;
  const std::vector<engine::Assignment>& scales = system_.events[event].scale;
  for (Formula& scale : statuses_[event].scales) scale.Refresh();
  for (Write& write : writes_) {
    if (!written_[event].computes_late) write.value = taken_->values[write.number];
    const auto scale =
        std::ranges::find(scales, write.blame.variable, &engine::Assignment::variable);
    if (scale == scales.end()) continue;
    write.scale = static_cast<int>(scale - scales.begin());
    write.unscaled = write.value;
    write.value *= statuses_[event].scales[write.scale].At(write.element);
  }
}

std::optional<Fault> Events::Fire() {
  taken_.reset();
  if (due_.empty() && !fault_) TakeFromQueue();
  if (fault_) return fault_;
  ++rounds_;
  has_just_fired_ = true;
  if (std::exchange(arrival_.elapsed, point_.elapsed()) != point_.elapsed()) {
    arrival_.state.assign(point_.state().begin(), point_.state().end());
    arrival_.first_round = rounds_;
  }
  CollectWrites(due_);
  if (taken_) FinishQueuedWrites();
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
  int number = 0;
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
                         i,
                         number++});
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
