#include "server/codegen/cache.h"

#include <future>
#include <list>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/codegen/program.h"

namespace malkus::codegen {
namespace {

using Result = absl::StatusOr<std::shared_ptr<const Program>>;

std::string KeyOf(const Structure& structure, const Variant& variant) {
  return absl::StrCat(variant.taylor_order, variant.sliding ? "s" : "f", structure.key);
}

}  // namespace

struct Cache::Impl {
  struct Entry {
    std::shared_future<Result> result;
    std::size_t bytes = 0;                        // 0 while it is being compiled.
    std::list<const std::string*>::iterator age;  // Once it is ready.
  };

  void Admit(const std::string& key, const Result& result) {
    const std::lock_guard lock(mutex);
    const auto entry = entries.find(key);
    if (!result.ok()) {
      entries.erase(entry);
      return;
    }
    entry->second.bytes = (*result)->bytes() + key.size();
    entry->second.age = by_age.insert(by_age.end(), &entry->first);
    bytes += entry->second.bytes;
    while (bytes > capacity) {
      const auto oldest = entries.find(*by_age.front());
      bytes -= oldest->second.bytes;
      by_age.pop_front();
      entries.erase(oldest);
    }
  }

  std::size_t capacity = 0;
  std::mutex mutex;
  std::unordered_map<std::string, Entry> entries;
  std::list<const std::string*> by_age;  // The keys of those that are ready, oldest first.
  std::size_t bytes = 0;
};

Cache::Cache(std::size_t capacity_bytes) : impl_(std::make_unique<Impl>()) {
  impl_->capacity = capacity_bytes;
}

Cache::~Cache() = default;

std::shared_ptr<const Program> Cache::Find(const Structure& structure, const Variant& variant) {
  const std::string key = KeyOf(structure, variant);
  const std::lock_guard lock(impl_->mutex);
  const auto entry = impl_->entries.find(key);
  if (entry == impl_->entries.end() || entry->second.bytes == 0) return nullptr;
  impl_->by_age.splice(impl_->by_age.end(), impl_->by_age, entry->second.age);
  return *entry->second.result.get();
}

Result Cache::Get(const Structure& structure, const Variant& variant) {
  const std::string key = KeyOf(structure, variant);
  std::promise<Result> promise;
  {
    std::unique_lock lock(impl_->mutex);
    const auto [entry, is_new] = impl_->entries.try_emplace(key);
    if (!is_new) {
      const std::shared_future<Result> result = entry->second.result;
      lock.unlock();
      return result.get();
    }
    entry->second.result = promise.get_future();
  }
  Result result = Compile(structure, variant);
  promise.set_value(result);
  impl_->Admit(key, result);
  return result;
}

std::size_t Cache::bytes() const {
  const std::lock_guard lock(impl_->mutex);
  return impl_->bytes;
}

}  // namespace malkus::codegen
