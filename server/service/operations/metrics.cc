#include "server/service/operations/metrics.h"

#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <utility>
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

// Values that their owners keep, read at each scrape.
class Samples {
 public:
  explicit Samples(std::vector<prometheus::MetricFamily>& families) : families_(families) {}

  // A name that ends in _total is a counter's.
  template <typename Number>
  void Add(const std::string& name, const char* help, Number value, const char* pool = nullptr) {
    if (families_.empty() || families_.back().name != name) {
      const MetricType type = name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge;
      families_.push_back({.name = name, .help = help, .type = type});
    }
    prometheus::ClientMetric& sample = families_.back().metric.emplace_back();
    sample.counter.value = sample.gauge.value = static_cast<double>(value);
    if (pool != nullptr) sample.label.push_back({"pool", pool});
  }

 private:
  std::vector<prometheus::MetricFamily>& families_;
};

void SamplePools(Resources& resources, Samples& samples) {
  const std::pair<const char*, const base::WorkerPool&> pools[] = {
      {"workers", resources.workers},
      {"readers", resources.readers},
      {"compilers", resources.compilers},
      {"fitters", resources.fitters}};
  for (const auto& [name, pool] : pools) {
    samples.Add("malkus_queue_depth", "Jobs that wait for a thread.", pool.queued(), name);
  }
  for (const auto& [name, pool] : pools) {
    samples.Add("malkus_busy_workers", "Jobs that are running.", pool.busy(), name);
  }
  for (const auto& [name, pool] : pools) {
    samples.Add("malkus_workers", "Jobs that can run at once.", pool.workers(), name);
  }
}

void SampleProcess(Samples& samples) {
  std::int64_t mapped_pages = 0;
  std::int64_t resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages) {
    samples.Add("process_resident_memory_bytes", "Resident memory of the server's process.",
                resident_pages * sysconf(_SC_PAGESIZE));
  }
  samples.Add("process_cpu_seconds_total", "CPU time of the server's process.",
              static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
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
  Samples samples(families);
  samples.Add("malkus_serving", "1, or 0 while the server drains.", load.serving);
  samples.Add("malkus_requests_in_flight", "RPCs that are admitted.", load.requests);
  samples.Add("malkus_requests_limit", "RPCs that can be admitted.", resources_.limits.requests);
  samples.Add("malkus_http_connections", "Open HTTP connections.", load.http_connections);
  SamplePools(resources_, samples);
  samples.Add("malkus_cache_bytes", "Memory that cached models hold.",
              resources_.cache.bytes() + resources_.models.bytes());
  samples.Add("malkus_cache_programs", "Compiled programs in the cache.", resources_.cache.size());
  samples.Add("malkus_cache_hits_total", "Programs found compiled.", resources_.cache.hits());
  samples.Add("malkus_cache_misses_total", "Compilations begun.", resources_.cache.misses());
  samples.Add("malkus_memory_bytes", "Memory that requests hold.", resources_.memory.used());
  samples.Add("malkus_memory_limit_bytes", "Memory that requests can hold.",
              resources_.memory.capacity());
  SampleProcess(samples);
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace malkus::service
