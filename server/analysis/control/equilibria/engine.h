#pragma once

#include "server/base/executor.h"

namespace malkus::codegen {
class Cache;
}

namespace malkus::control {

// What it takes to run a model.
struct Engine {
  codegen::Cache& cache;
  base::Executor executor;
};

}  // namespace malkus::control
