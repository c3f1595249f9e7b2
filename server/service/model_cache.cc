#include "server/service/model_cache.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace malkus::service {
namespace {

// The key is copied and hashed within one turn of a worker.
constexpr std::size_t kLongestModelKey = std::size_t{1} << 20;

std::size_t BytesOf(const model::Prepared& model) {
  constexpr std::size_t kBytesPerNode = 64;  // With its operands, and its share of the index.
  const model::System& system = *model.system;
  std::size_t bytes = sizeof model + sizeof system + model.simulation.SpaceUsedLong() +
                      kBytesPerNode * system.graph.node_count();
  for (const auto& each : system.variables) bytes += sizeof each + each.path.size();
  for (const auto& each : system.columns) bytes += sizeof each + each.name.size();
  for (const auto& each : system.definitions) bytes += sizeof each + each.name.size();
  for (const auto& each : system.events) {
    bytes += sizeof each + each.path.size() + each.set.size() * sizeof(model::Assignment);
  }
  for (const auto& each : system.parameters) {
    bytes += sizeof each + each.path.size() + each.values.size() * sizeof(double);
  }
  for (const auto& each : system.graph.tables()) {
    bytes += sizeof each + each.name.size() + 2 * each.x.size() * sizeof(double);
  }
  return bytes;
}

}  // namespace

ModelCacheSlot::ModelCacheSlot(runtime::LruCache<model::Prepared>& cache,
                               const v1::ModelSource& source, const v1::Overrides& overrides)
    : cache_(cache) {
  const std::size_t source_bytes = source.ByteSizeLong();
  if (source_bytes + overrides.ByteSizeLong() > kLongestModelKey) return;
  key_ = absl::StrCat(source_bytes, ":");
  source.AppendToString(&key_);
  overrides.AppendToString(&key_);
}

std::shared_ptr<const model::Prepared> ModelCacheSlot::Find() const { return cache_.Find(key_); }

void ModelCacheSlot::Keep(std::shared_ptr<const model::Prepared> model) const {
  if (key_.empty()) return;
  const std::size_t bytes = BytesOf(*model);
  cache_.Insert(key_, std::move(model), bytes);
}

}  // namespace malkus::service
