#include "server/engine/solve/events/queue.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/base/poll.h"

namespace malkus::solve {
namespace {

// A saved entry begins with its event, its element, its time, and its two flags.
constexpr std::size_t kHeadOfEntry = 5;

// As Events::CollectWrites() finds them.
std::size_t CountWrites(const engine::System& system, const engine::Event& event) {
  std::size_t writes = 0;
  for (const engine::Assignment& each : event.set) {
    const int count = std::max(expr::ElementCount(system.variables[each.variable].size),
                               system.graph.size(each.value));
    writes += system.graph.size(event.when) == count ? 1 : count;
  }
  return writes;
}

bool IsLate(const std::pair<const double, EventQueue::Entry>& each) { return each.second.is_late; }

}  // namespace

EventQueue::Entry& EventQueue::Add(double time, Entry entry, bool persists) {
  const auto added = entries_.emplace(time, std::move(entry));
  if (!persists) fleeting_[added->second.instance] = added;
  return added->second;
}

void EventQueue::DropEnded(absl::FunctionRef<bool(Instance)> holds) {
  std::erase_if(fleeting_, [&](const auto& each) {
    if (!each.second->second.held || holds(each.first)) return false;
    entries_.erase(each.second);
    return true;
  });
}

void EventQueue::PostponeLate(double now, double later) {
  const auto end = entries_.upper_bound(Horizon(now));
  if (!std::all_of(entries_.begin(), end, IsLate)) return;
  for (auto count = std::distance(entries_.begin(), end); count > 0; --count) {
    const auto fleeting = fleeting_.find(entries_.begin()->second.instance);
    const bool is_fleeting = fleeting != fleeting_.end() && fleeting->second == entries_.begin();
    Entries::node_type node = entries_.extract(entries_.begin());
    node.key() = later;
    node.mapped().is_late = false;
    const auto moved = entries_.insert(std::move(node));
    if (is_fleeting) fleeting->second = moved;
  }
}

EventQueue::Entry EventQueue::Take(double now,
                                   absl::FunctionRef<std::optional<Rank>(Instance)> rank) {
  base::Poll();
  const auto end = entries_.upper_bound(Horizon(now));
  auto chosen = std::find_if_not(entries_.begin(), end, IsLate);
  if (chosen == end) chosen = entries_.begin();
  std::optional<Rank> best;
  bool is_tie = false;
  for (auto each = entries_.begin(); each != end; ++each) {
    std::optional<Rank> own = rank(each->second.instance);
    if (!own || (best && own->priority < best->priority)) continue;
    own->lot = expr::Apply(expr::Op::kRandom, own->lot, ties_);
    is_tie = best && own->priority == best->priority;
    if (is_tie && own->lot <= best->lot) continue;
    chosen = each;
    best = own;
  }
  ties_ += is_tie ? 1 : 0;
  if (IsLate(*chosen)) {  // The instant itself is over.
    for (auto each = entries_.begin(); each != end; ++each) each->second.is_late = false;
  }
  const auto fleeting = fleeting_.find(chosen->second.instance);
  if (fleeting != fleeting_.end() && fleeting->second == chosen) fleeting_.erase(fleeting);
  return std::move(entries_.extract(chosen).mapped());
}

std::vector<double> EventQueue::Save() const {
  if (entries_.empty() && ties_ == 0) return {};
  std::vector<double> numbers = {ties_};
  for (const auto& [time, entry] : entries_) {
    numbers.insert(numbers.end(), {1.0 * entry.instance.event, 1.0 * entry.instance.element, time,
                                   entry.held ? 1.0 : 0.0, entry.is_late ? 1.0 : 0.0});
    numbers.insert(numbers.end(), entry.values.begin(), entry.values.end());
    numbers.insert(numbers.end(), entry.tangents.begin(), entry.tangents.end());
  }
  return numbers;
}

std::optional<EventQueue> EventQueue::Load(std::span<const double> numbers,
                                           const engine::System& system) {
  const auto take = [&](std::size_t count) {
    const std::span<const double> taken = numbers.first(count);
    numbers = numbers.subspan(count);
    return std::vector(taken.begin(), taken.end());
  };
  const auto is_index = [](double x, double count) { return x >= 0 && x < count; };
  EventQueue queue;
  if (!numbers.empty()) queue.ties_ = take(1)[0];
  while (!numbers.empty()) {
    base::Poll();
    if (numbers.size() < kHeadOfEntry) return std::nullopt;
    const std::vector<double> head = take(kHeadOfEntry);
    if (!is_index(head[0], static_cast<double>(system.events.size()))) return std::nullopt;
    const engine::Event& event = system.events[static_cast<int>(head[0])];
    if (!event.is_queued || !is_index(head[1], expr::ElementCount(system.graph.size(event.when))))
      return std::nullopt;
    const std::size_t values = CountWrites(system, event);
    const std::size_t tangents = (1 + values) * system.tangents.count();
    if (!is_index(head[2], kInfinity) || numbers.size() < values + tangents) return std::nullopt;
    const Instance instance{static_cast<int>(head[0]), static_cast<int>(head[1])};
    queue.Add(head[2], {instance, head[3] != 0, head[4] != 0, take(values), take(tangents)},
              event.persists);
  }
  return queue;
}

}  // namespace malkus::solve
