#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "server/base/account.h"

namespace malkus::base {

// Shared values by key. The least recently used go first when the bytes run out. Thread-safe.
template <class Value>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity_bytes) : capacity_(capacity_bytes) {}

  // Null if it is not there.
  std::shared_ptr<const Value> Find(std::string_view key) {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    by_age_.splice(by_age_.end(), by_age_, found->second);
    return found->second->value;
  }

  // A value that alone would overflow the cache is not kept, and displaces nothing.
  void Insert(std::string_view key, std::shared_ptr<const Value> value, std::size_t value_bytes) {
    const std::size_t bytes = value_bytes + key.size() + sizeof(Entry);
    if (bytes > capacity_) return;
    const WorkingFor the_server(nullptr);
    std::list<Entry> dropped;  // Freed after the lock.
    const std::lock_guard lock(mutex_);
    if (index_.contains(key)) return;
    const auto entry = by_age_.insert(by_age_.end(), {std::string(key), std::move(value), bytes});
    index_.emplace(entry->key, entry);
    for (bytes_ += bytes; bytes_ > capacity_; bytes_ -= dropped.back().bytes) {
      index_.erase(by_age_.front().key);
      dropped.splice(dropped.end(), by_age_, by_age_.begin());
    }
  }

  std::size_t capacity() const { return capacity_; }
  std::size_t size() const {
    const std::lock_guard lock(mutex_);
    return index_.size();
  }
  std::size_t bytes() const {
    const std::lock_guard lock(mutex_);
    return bytes_;
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const Value> value;
    std::size_t bytes = 0;
  };

  const std::size_t capacity_;
  mutable std::mutex mutex_;
  std::list<Entry> by_age_;  // Oldest first.
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> index_;
  std::size_t bytes_ = 0;
};

}  // namespace malkus::base
