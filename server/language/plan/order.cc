#include "server/language/plan/order.h"

#include <algorithm>
#include <utility>

#include "server/base/poll.h"
#include "server/engine/expr/text.h"

namespace malkus::language {

std::vector<int> OrderByNeeds(int count, const Needs& needs, const OnCycle& on_cycle) {
  constexpr int kUnseen = -1;
  constexpr int kDone = -2;
  std::vector<int> order;
  std::vector<int> depth_of(count, kUnseen);
  // The path of a depth-first search, and for each item on it where its needs start in `pending`.
  std::vector<int> path;
  std::vector<std::size_t> starts;
  std::vector<int> pending;
  // The parts of the path, as [first, end), that belong to cycles already reported.
  std::vector<std::pair<int, int>> reported;
  const auto enter = [&](int item) {
    depth_of[item] = static_cast<int>(path.size());
    path.push_back(item);
    starts.push_back(pending.size());
    needs(item, pending);
    std::reverse(pending.begin() + static_cast<std::ptrdiff_t>(starts.back()), pending.end());
  };
  for (int first = 0; first < count; ++first) {
    if (depth_of[first] == kUnseen) enter(first);
    while (!path.empty()) {
      base::Poll();
      if (pending.size() == starts.back()) {
        order.push_back(path.back());
        depth_of[path.back()] = kDone;
        path.pop_back();
        starts.pop_back();
        if (!reported.empty() && reported.back().second > std::ssize(path) &&
            --reported.back().second == reported.back().first) {
          reported.pop_back();
        }
        continue;
      }
      const int item = pending.back();
      pending.pop_back();
      if (depth_of[item] == kUnseen) {
        enter(item);
      } else if (depth_of[item] >= (reported.empty() ? 0 : reported.back().second)) {
        reported.emplace_back(depth_of[item], path.size());
        if (!on_cycle(std::span(path).subspan(depth_of[item]))) return order;
      }
    }
  }
  return order;
}

std::vector<std::vector<int>> StronglyConnected(int count, const Needs& needs) {
  constexpr int kUnseen = -1;
  struct Visit {
    int item;
    int place;          // On the stack.
    std::size_t needs;  // Where its own start in `pending`.
  };
  std::vector<std::vector<int>> sets;
  std::vector<int> lowest(count, kUnseen);  // The lowest place on the stack that it reaches.
  std::vector<int> stack, pending;
  std::vector<Visit> path;
  const auto enter = [&](int item) {
    path.push_back({item, lowest[item] = static_cast<int>(stack.size()), pending.size()});
    stack.push_back(item);
    needs(item, pending);
  };
  for (int first = 0; first < count; ++first) {
    if (lowest[first] == kUnseen) enter(first);
    while (!path.empty()) {
      base::Poll();
      const Visit visit = path.back();
      if (pending.size() == visit.needs) {
        path.pop_back();
        if (lowest[visit.item] < visit.place) continue;
        sets.emplace_back(stack.begin() + visit.place, stack.end());
        stack.resize(visit.place);
        for (const int item : sets.back()) lowest[item] = count;
      } else if (lowest[pending.back()] == kUnseen) {
        enter(pending.back());
      } else {
        lowest[visit.item] = std::min(lowest[visit.item], lowest[pending.back()]);
        pending.pop_back();
      }
    }
  }
  return sets;
}

std::string CycleText(std::span<const int> cycle, const std::function<std::string(int)>& name_of) {
  constexpr std::size_t kShownAtEachEnd = 15;
  std::string text;
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    if (i == kShownAtEachEnd && cycle.size() > 2 * kShownAtEachEnd + 1) {
      text += expr::Cat("(", cycle.size() - 2 * kShownAtEachEnd, " more) -> ");
      i = cycle.size() - kShownAtEachEnd;
    }
    text += name_of(cycle[i]) + " -> ";
  }
  return text + name_of(cycle[0]);
}

}  // namespace malkus::language
