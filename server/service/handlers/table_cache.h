#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "malkus/v1/sweep.pb.h"
#include "server/analysis/sweep/run_table.h"
#include "server/service/rpc/resources.h"

namespace malkus::service {

struct TableOfSweep {
  std::shared_ptr<const sweep::RunTable> table;  // Null if the sweep has none.
  std::string key;                               // Empty unless it is in the cache.
};

// Reads the request's table, or finds it by its key. NOT_FOUND if the key is unknown.
absl::StatusOr<TableOfSweep> FindOrReadTable(const v1::SweepRequest& request, Resources& server);

}  // namespace malkus::service
