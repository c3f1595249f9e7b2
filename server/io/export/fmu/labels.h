#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/language/flatten/network.h"

namespace malkus::exporter {

// What the model says about a slot, or nothing for kNone. A port with no label of its own has that
// of its source. Its unit may also be that of a port which it feeds.
class PortLabels {
 public:
  explicit PortLabels(const language::Network& network);

  std::string Description(int slot) const;
  std::string Unit(int slot) const;

 private:
  const v1::PortLabel& Own(int slot) const;

  const language::Network& network_;
  std::vector<int> sources_;  // Where each slot's value comes from, unchanged.
  // By source: the first slot that has one.
  absl::flat_hash_map<int, int> descriptions_;
  absl::flat_hash_map<int, int> units_;
};

}  // namespace malkus::exporter
