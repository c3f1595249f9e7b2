#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "server/analysis/sweep/plan.h"
#include "server/base/memory_budget.h"
#include "server/engine/solve/batch/batch.h"

namespace malkus::gpu {
class Gpu;
}

namespace malkus::sweep {

// The GPU's share of one sweep. It computes large chunks of runs ahead of the schedule, whose
// runners then only report them, and do again those that it gave up.
//
// Both devices give the same bits, so DEVICE_AUTO need not foresee which is faster. The CPU begins,
// and its pace says whether the rest would repay the GPU's start. The CPU also goes on into a chunk
// that is not ready, and if it gets through first, the GPU is dismissed.
//
// Positions count the selected runs. One thread at a time may use it, while others do its jobs.
class GpuShare {
 public:
  // What the server lends. It must outlive the jobs.
  struct Means {
    gpu::Gpu& gpu;
    codegen::Cache& cache;
    const base::MemoryBudget& memory;
    int workers = 1;
  };

  // The next runs, for one runner.
  struct Portion {
    std::uint64_t count = 0;            // 0 if they must wait for the GPU.
    std::uint64_t for_cpu = 0;          // Those of them that the runner must compute.
    solve::Outputs done;                // Empty unless the GPU has had them.
    std::shared_ptr<const void> chunk;  // Holds `done`.
  };

  GpuShare(std::shared_ptr<const Plan> plan, const v1::SweepRequest& request, const Means& means);

  // For DEVICE_GPU: waits until the GPU is ready, or known to be unfit for this sweep.
  // UNIMPLEMENTED if there is none.
  absl::Status Insist();
  // Work for any thread, or null. It throws base::Interrupted if the sweep must fail. `lanes` is
  // the number of runs that a worker does at once.
  std::function<void()> NextJob(std::size_t lanes);
  // At most `most` runs, of which at most `for_cpu` are left to compute.
  Portion Deal(std::uint64_t for_cpu, std::uint64_t most);
  // A runner has spent that time on runs that were all its own, and ended so many.
  void ObserveCpu(double seconds, std::uint64_t ended);

  // The last portion was empty.
  bool is_awaited() const { return is_awaited_; }
  // Why the GPU will do no more, as a phrase. Empty while it may.
  const std::string& dismissal() const { return dismissal_; }
  void Report(v1::SweepSummary& summary) const;

 private:
  struct Start;
  struct Chunk;

  // What the last chunk has shown.
  struct Trial {
    std::uint64_t count = 0;
    double seconds = 0;          // With the filling of its buffer, and the turns of other requests.
    std::uint64_t cpu_runs = 0;  // That the CPU took meanwhile.
  };

  std::function<void()> JobOfStart();
  std::function<void()> JobOfChunk();
  // Takes note of the chunk under way, if it has become ready.
  void CollectChunk();
  void Dismiss(const absl::Status& why);
  std::uint64_t SizeOfChunk(std::uint64_t left) const;
  bool LeavesCpuFarBehind(std::uint64_t count) const;
  bool IsTooFew(std::uint64_t runs) const;
  // Of all workers together. It is a lower bound, since it counts the runs under way as ended.
  double CpuSecondsPerRun() const;

  const std::shared_ptr<const Plan> plan_;
  const Means means_;
  const v1::Device device_;
  const std::uint64_t runs_to_follow_;

  std::size_t cpu_width_ = 1;  // The runs that all workers do at once.
  double cpu_seconds_ = 0;
  std::uint64_t cpu_ended_ = 0;
  std::uint64_t cpu_dealt_ = 0;
  std::uint64_t dealt_ = 0;

  std::shared_ptr<Start> start_;
  std::deque<std::shared_ptr<Chunk>> chunks_;  // In order. Each has runs that are yet to be dealt.
  // One is computed while the other is reported, which bounds the memory.
  std::array<std::weak_ptr<Chunk>, 2> places_;
  Trial trial_;
  bool is_awaited_ = false;
  std::string dismissal_;
  bool may_gain_from_more_runs_ = true;
  v1::GpuStatistics statistics_;
};

}  // namespace malkus::sweep
