#include "server/service/operations/metrics.h"

#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <functional>
#include <vector>

namespace malkus::service {
namespace {

using prometheus::MetricType;

// From a small cached run to the default limit of compute time.
const prometheus::Histogram::BucketBoundaries& SecondsBuckets() {
  static const prometheus::Histogram::BucketBoundaries buckets = {
      0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600};
  return buckets;
}

}  // namespace

void Metrics::AddMethod(const std::string& method) {
  requests_.Add({{"method", method}, {"status", "OK"}});
  duration_.Add({{"method", method}}, SecondsBuckets());
  queued_.Add({{"method", method}}, SecondsBuckets());
}

void Metrics::CountRequest(const RequestRecord& record) {
  const std::string method(record.method);
  requests_.Add({{"method", method}, {"status", absl::StatusCodeToString(record.status)}})
      .Increment();
  duration_.Add({{"method", method}}, SecondsBuckets()).Observe(record.total_seconds);
  queued_.Add({{"method", method}}, SecondsBuckets()).Observe(record.queue_seconds);
  compiling_.Increment(record.compile_seconds);
  solving_.Increment(record.solve_seconds);
  sent_.Increment(static_cast<double>(record.bytes_sent));
}

void Metrics::CountHttpResponse(int status) {
  http_.Add({{"code", std::to_string(status)}}).Increment();
}

std::string Metrics::Text(const Load& load) const {
  std::vector<prometheus::MetricFamily> families = registry_.Collect();
  // For a value that its owner keeps. A name that ends in _total is a counter's.
  const auto add = [&](const std::string& name, const char* help, double value) -> auto& {
    if (families.empty() || families.back().name != name) {
      const MetricType type = name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge;
      families.push_back({.name = name, .help = help, .type = type});
    }
    prometheus::ClientMetric& sample = families.back().metric.emplace_back();
    sample.counter.value = sample.gauge.value = value;
    return sample;
  };
  const auto add_for_pools = [&](const char* name, const char* help, auto getter) {
    for (int lane = 0; const char* pool : {"workers", "readers", "compilers", "fitters"}) {
      const auto value = std::invoke(getter, resources_.pool(static_cast<Lane>(lane++)));
      add(name, help, value).label.push_back({"pool", pool});
    }
  };
  add("malkus_serving", "1, or 0 while the server drains.", load.serving);
  add("malkus_requests_in_flight", "RPCs that are admitted.", load.requests);
  add("malkus_requests_limit", "RPCs that can be admitted.", resources_.limits.requests);
  add("malkus_http_connections", "Open HTTP connections.", load.http_connections);
  add_for_pools("malkus_queue_depth", "Jobs that wait for a thread.", &base::WorkerPool::queued);
  add_for_pools("malkus_busy_workers", "Jobs that are running.", &base::WorkerPool::busy);
  add_for_pools("malkus_workers", "Jobs that can run at once.", &base::WorkerPool::workers);
  add("malkus_cache_bytes", "Memory that cached models and tables hold.",
      resources_.cache.bytes() + resources_.models.bytes() + resources_.tables.bytes());
  add("malkus_cache_programs", "Compiled programs in the cache.", resources_.cache.size());
  add("malkus_cache_hits_total", "Programs found in memory.", resources_.cache.hits());
  add("malkus_cache_misses_total", "Programs compiled, or read from disk.",
      resources_.cache.misses());
  add("malkus_memory_bytes", "Memory that requests hold.", resources_.memory.used());
  add("malkus_memory_limit_bytes", "Memory that requests can hold.", resources_.memory.capacity());
  if (std::int64_t mapped = 0, resident = 0;
      std::ifstream("/proc/self/statm") >> mapped >> resident) {
    add("process_resident_memory_bytes", "Resident memory of the server's process.",
        resident * sysconf(_SC_PAGESIZE));
  }
  add("process_cpu_seconds_total", "CPU time of the server's process.",
      static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace malkus::service
