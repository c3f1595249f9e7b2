#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "malkus/v1/model.pb.h"
#include "server/engine/solve/state/rows.h"
#include "server/engine/system/system.h"
#include "server/language/flatten/port_range.h"

namespace malkus::convert {

// Finds the ports that leave their ranges in the rows of a run.
class RangeWatch {
 public:
  // If a port is not recorded, `system` is replaced by a copy with a further column for it, after
  // the others.
  RangeWatch(std::span<const language::PortRange> ranges,
             std::shared_ptr<const engine::System>& system);

  bool empty() const { return watched_.empty(); }
  // How many columns of a row are the run's own, with t.
  std::size_t own_columns() const { return own_columns_; }

  void Add(const solve::Rows& rows);
  // One for each of the first few ports to leave, in the order in which they did.
  std::vector<v1::Problem> Warnings() const;

 private:
  struct Watched {
    language::PortRange range;
    std::size_t first_column = 0;
    std::size_t columns = 0;
    std::optional<double> left;  // When.
    double excess = 0;           // By how much at most,
    double farthest = 0;         // and with which value.
  };

  std::size_t own_columns_ = 1;
  std::vector<Watched> watched_;
};

}  // namespace malkus::convert
