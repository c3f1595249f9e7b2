#include "server/engine/codegen/kernels/cache.h"

#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "server/base/account.h"
#include "server/base/lru_cache.h"
#include "server/base/poll.h"
#include "server/base/worker_pool.h"
#include "server/engine/codegen/kernels/program.h"
#include "server/engine/codegen/llvm/generation.h"

namespace malkus::codegen {
namespace {

using Result = absl::StatusOr<std::shared_ptr<const Program>>;

std::string KeyOf(const Structure& structure, const Variant& variant) {
  return variant.Key() + structure.key;
}

// A compilation under way. Each caller that wants it holds a reference.
struct Flight {
  // Empty if the caller that did the work was interrupted.
  std::promise<std::optional<Result>> promise;
  std::shared_future<std::optional<Result>> result = promise.get_future();
  bool generated = false;  // Set before the result. Otherwise the code came from the disk.
};

std::optional<Result> AwaitFlight(const Flight& flight) {
  const base::WorkerPool::Waiting waiting;
  constexpr std::chrono::milliseconds kPollPeriod(40);
  while (flight.result.wait_for(kPollPeriod) != std::future_status::ready) base::Poll();
  return flight.result.get();
}

}  // namespace

struct Cache::Impl {
  explicit Impl(std::size_t capacity_bytes) : programs(capacity_bytes) {}

  std::shared_ptr<const Program> Find(const std::string& key) {
    std::shared_ptr<const Program> program = programs.Find(key);
    if (program != nullptr) ++hits;
    return program;
  }

  Result Lead(const std::shared_ptr<Flight>& flight, const std::string& key,
              const Structure& structure, const Variant& variant) {
    std::optional<Result> result;
    const GenerationWatch watch;
    const absl::Cleanup land = [&] {
      flight->generated = watch.saw_any();
      const std::lock_guard lock(mutex);
      flights.erase(key);
      flight->promise.set_value(result);
    };
    ++misses;
    const base::SharedWork shared([&] { return flight.use_count() > 1; });
    result = Compile(structure, variant);
    if (result->ok()) programs.Insert(key, **result, (**result)->bytes());
    return *result;
  }

  base::LruCache<Program> programs;
  std::mutex mutex;
  std::unordered_map<std::string, std::weak_ptr<Flight>> flights;
  std::atomic<std::uint64_t> hits = 0;
  std::atomic<std::uint64_t> misses = 0;
};

Cache::Cache(std::size_t capacity_bytes) : impl_(std::make_unique<Impl>(capacity_bytes)) {}

Cache::~Cache() = default;

std::shared_ptr<const Program> Cache::Find(const Structure& structure, const Variant& variant) {
  return impl_->Find(KeyOf(structure, variant));
}

Result Cache::Get(const Structure& structure, const Variant& variant) {
  const std::string key = KeyOf(structure, variant);
  while (true) {
    std::unique_lock lock(impl_->mutex);
    if (std::shared_ptr<const Program> program = impl_->Find(key)) return program;
    std::weak_ptr<Flight>& slot = impl_->flights[key];
    std::shared_ptr<Flight> flight = slot.lock();
    const bool leads = flight == nullptr;
    if (leads) slot = flight = std::make_shared<Flight>();
    lock.unlock();
    if (leads) return impl_->Lead(flight, key, structure, variant);
    if (std::optional<Result> result = AwaitFlight(*flight)) {
      ++impl_->hits;
      if (flight->generated) GenerationWatch::Note();
      return *std::move(result);
    }
  }
}

std::size_t Cache::size() const { return impl_->programs.size(); }
std::size_t Cache::capacity() const { return impl_->programs.capacity(); }
std::size_t Cache::bytes() const { return impl_->programs.bytes(); }
std::uint64_t Cache::hits() const { return impl_->hits; }
std::uint64_t Cache::misses() const { return impl_->misses; }

}  // namespace malkus::codegen
