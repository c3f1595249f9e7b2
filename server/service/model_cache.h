#pragma once

#include <memory>
#include <string>

#include "malkus/v1/model.pb.h"
#include "server/model/prepare.h"
#include "server/runtime/lru_cache.h"

namespace malkus::service {

// One model's place in the cache of flattened models. Reading a model takes longer than a short
// run of it, and a dashboard asks for the same one again and again.
class ModelCacheSlot {
 public:
  ModelCacheSlot(runtime::LruCache<model::Prepared>& cache, const v1::ModelSource& source,
                 const v1::Overrides& overrides);

  // Null if it is not there.
  std::shared_ptr<const model::Prepared> Find() const;
  void Keep(std::shared_ptr<const model::Prepared> model) const;

 private:
  runtime::LruCache<model::Prepared>& cache_;
  std::string key_;  // The whole of both messages, or empty if they are too large to keep.
};

}  // namespace malkus::service
