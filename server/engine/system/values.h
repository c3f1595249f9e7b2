#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/system/system.h"

namespace malkus::engine {

// The values that one run gives to a system's parameters. Those that it does not set keep the
// system's own, so a System is never written to, and any number of runs can share it.
class Values {
 public:
  std::span<const double> Of(const System& system, int parameter) const {
    const auto own = own_.find(parameter);
    return own != own_.end() ? own->second : system.parameters[parameter].values;
  }

  // The parameter's elements, to be changed. They stay where they are from now on.
  std::span<double> Set(const System& system, int parameter) {
    return own_.try_emplace(parameter, system.parameters[parameter].values).first->second;
  }

  // For a system that draws. A double cannot hold a seed, so it gets a hash of its two halves.
  void SetSeed(const System& system, std::uint64_t seed) {
    Set(system, system.seed_parameter)[0] = expr::Apply(
        expr::Op::kRandom, static_cast<double>(seed >> 32), static_cast<double>(seed & 0xffffffff));
  }

  // For evaluating nodes that are constant during a run. Both must outlive the result.
  expr::Evaluator::Leaves Leaves(const System& system) const {
    return [this, &system](const expr::Node& leaf) {
      return Of(system, static_cast<int>(leaf.payload));
    };
  }

 private:
  absl::flat_hash_map<int, std::vector<double>> own_;
};

}  // namespace malkus::engine
