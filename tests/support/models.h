#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/engine/system/system.h"

namespace malkus::v1 {
class Overrides;
}  // namespace malkus::v1

namespace malkus::testing {

// What --set, --init, --record and --rows-when would give.
struct Changes {
  std::vector<std::pair<std::string, std::string>> set;
  std::vector<std::pair<std::string, std::string>> init;
  std::vector<std::string> record;
  std::string rows_when;
};

v1::Overrides ToOverrides(const Changes& changes);

// These throw std::runtime_error with the model's errors, which fails the test.
std::shared_ptr<const engine::System> SystemFromYaml(std::string_view text,
                                                     const Changes& changes = {});
std::shared_ptr<const engine::System> SystemFromFile(const std::string& path,
                                                     const Changes& changes = {});

std::string ReadFile(const std::string& path);

}  // namespace malkus::testing
