#include "server/service/rpc/resources.h"

#include <algorithm>

namespace malkus::service {

// The other pools have two threads at least, so that one long job never holds up all the rest.
Resources::Resources(const base::Limits& request_limits, int worker_count, std::size_t cache_bytes)
    : limits(request_limits),
      memory(limits.memory_bytes),
      models(cache_bytes / 4),
      cache(cache_bytes - cache_bytes / 4),
      workers(worker_count, "malkus-worker"),
      readers(std::max(worker_count, 2), "malkus-reader"),
      compilers(std::max(worker_count, 2), "malkus-compiler"),
      fitters(std::max(worker_count, 2), "malkus-fitter") {}

base::WorkerPool& Resources::pool(Lane lane) {
  switch (lane) {
    case Lane::kReading:
      return readers;
    case Lane::kCompiling:
      return compilers;
    case Lane::kFitting:
      return fitters;
    case Lane::kSliced:
      break;
  }
  return workers;
}

}  // namespace malkus::service
