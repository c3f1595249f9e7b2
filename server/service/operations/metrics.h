#pragma once

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <cstddef>
#include <string>

#include "server/service/rpc/log.h"
#include "server/service/rpc/resources.h"

namespace malkus::service {

// What Prometheus scrapes. No label holds a client's text, so the series are few. Thread-safe.
class Metrics {
 public:
  // The state that Resources does not have.
  struct Load {
    bool serving = false;
    std::size_t requests = 0;
    std::size_t http_connections = 0;
  };

  explicit Metrics(Resources& resources) : resources_(resources) {}

  // Starts a method's series at 0, or a rate would miss its first requests.
  void AddMethod(const std::string& method);
  void CountRequest(const RequestRecord& record);
  void CountHttpResponse(int status);

  std::string Text(const Load& load) const;

 private:
  using Counters = prometheus::Family<prometheus::Counter>;
  using Histograms = prometheus::Family<prometheus::Histogram>;

  Counters& NewCounters(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry_);
  }
  Histograms& NewHistograms(const char* name, const char* help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry_);
  }

  Resources& resources_;
  prometheus::Registry registry_;
  Counters& requests_ = NewCounters("malkus_requests_total", "RPCs that have ended.");
  Histograms& duration_ =
      NewHistograms("malkus_request_duration_seconds", "Time from an RPC's arrival to its end.");
  Histograms& queued_ =
      NewHistograms("malkus_request_queue_seconds", "Time that an RPC waited for threads.");
  prometheus::Counter& compiling_ =
      NewCounters("malkus_compile_seconds_total", "Time on reading and compiling models.").Add({});
  prometheus::Counter& solving_ =
      NewCounters("malkus_solve_seconds_total", "Time on runs and fits.").Add({});
  prometheus::Counter& sent_ =
      NewCounters("malkus_sent_bytes_total", "Response messages, in their binary form.").Add({});
  Counters& http_ = NewCounters("malkus_http_responses_total", "HTTP responses that have begun.");
};

}  // namespace malkus::service
