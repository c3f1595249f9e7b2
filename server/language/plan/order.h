#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace malkus::language {

// Appends the items that an item needs.
using Needs = std::function<void(int item, std::vector<int>& needed)>;
// Takes items of which each needs the next, and the last the first. Returns whether to go on.
using OnCycle = std::function<bool(std::span<const int> cycle)>;

// The items 0 to count - 1, each after those that it needs, apart from one link of each cycle.
// Cycles that share an item are reported once. It takes linear time and does not recurse.
std::vector<int> OrderByNeeds(int count, const Needs& needs, const OnCycle& on_cycle);

// The largest sets of items that all need each other, each after the sets that it needs (Tarjan).
std::vector<std::vector<int>> StronglyConnected(int count, const Needs& needs);

// "a -> b -> a", with the middle of a long cycle left out.
std::string CycleText(std::span<const int> cycle, const std::function<std::string(int)>& name_of);

}  // namespace malkus::language
