#pragma once

#include <cstdint>

namespace malkus::model {

// What one model may ask of the server. A refusal names the server's flag, given beside each.
struct Limits {
  // --max-model-bytes: its text, after YAML aliases and imports are expanded.
  std::int64_t model_bytes = std::int64_t{16} << 20;
  // --max-component-depth: components inside components.
  int component_depth = 32;
  // --max-expression-depth: brackets and calls inside each other. A long sum is not nesting.
  int expression_depth = 500;
  // --max-model-size: components, variables and outputs after flattening, each copy counted.
  std::int64_t model_size = 2'000'000;
  // --max-expression-nodes: after functions are inlined. An operation on an array is one.
  std::int64_t expression_nodes = 2'000'000;
};

}  // namespace malkus::model
