#pragma once

#include <functional>

namespace malkus::codegen {
class Cache;
}

namespace malkus::control {

// What it takes to run a model.
struct Engine {
  codegen::Cache& cache;
  // Runs a job that generates machine code, and waits for it.
  std::function<void(const std::function<void()>&)> compile;
};

}  // namespace malkus::control
