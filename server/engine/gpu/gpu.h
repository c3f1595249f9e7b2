#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "server/base/helper_process.h"
#include "server/engine/gpu/buffer.h"
#include "server/engine/gpu/options.h"
#include "server/engine/gpu/orders.h"

namespace malkus::gpu {

// Code that does one run in each thread. Its entry is
//
//   runs(double* slots, const double* uniforms, int64 count, int64 fuel, uint32* unfinished)
//
// All slots but the inputs start at zero. A launch advances each run by at most `fuel` rounds, and
// sets *unfinished if one has not ended. No result may depend on the fuel.
struct Routine {
  Routine(std::string text, std::vector<double> numbers, const Layout& of_slots);

  // That fit into one buffer, and whose slots take a bounded part of the GPU's memory.
  std::size_t most_runs() const;

  std::string ptx;
  std::vector<double> uniforms;
  Layout layout;
  decltype(Order::module) digest{};
};

// The server's GPU. Thread-safe.
//
// The driver runs in a helper process, which starts when it is first needed and ends when it has
// long been idle. A fault spoils CUDA for a whole process, so it ends the helper too. That fails
// the one call whose launch it was, and the others begin their runs again in a new helper.
//
// Calls take turns, a launch at a time. While they wait they poll, and hold no place in a pool.
// FAILED_PRECONDITION says that there is no GPU to use, UNIMPLEMENTED that it cannot run a routine,
// RESOURCE_EXHAUSTED that it lacks memory, and INTERNAL that it has failed.
class Gpu {
 public:
  struct Loaded {
    std::string name;               // The GPU's.
    std::size_t parallel_runs = 0;  // That it holds at once.
  };
  struct Totals {
    std::uint64_t runs = 0;
    std::uint64_t faults = 0;
    double seconds = 0;
  };

  explicit Gpu(const Options& options) : options_(options) {}
  ~Gpu();

  // Whether there may be a GPU. It is quick, and starts nothing.
  absl::Status CheckDriver() const;
  // Begins to start the driver, which goes on even if the request ends.
  absl::Status Wake();
  // Waits until the driver has started.
  absl::Status Start();
  // Waits until the driver has compiled the routine.
  absl::StatusOr<Loaded> Load(const Routine& routine);

  // It must not outlive this object.
  absl::StatusOr<std::shared_ptr<Buffer>> NewBuffer();
  // Does `count` runs, and gives the GPU's seconds. The buffer has the slots of the inputs, and
  // gets those of the outputs after them. Once `abandoned` is set, it soon gives CANCELLED.
  absl::StatusOr<double> Compute(const Routine& routine, const Buffer& buffer, std::size_t count,
                                 const std::atomic<bool>& abandoned);

  // The driver has started, and its helper is still there.
  bool is_running() const { return is_running_; }
  Totals totals() const;

 private:
  using Clock = std::chrono::steady_clock;

  absl::StatusOr<Letter<Reply>> Ask(const Letter<Order>& order, bool then_kill = false);
  // Gives the order until it is done.
  absl::StatusOr<Letter<Reply>> Await(const Order& order, const std::string& ptx);
  void RetireWhenIdle();

  const Options options_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<const Order*> queue_;  // The first has the helper.
  std::unique_ptr<base::HelperProcess> helper_;
  std::vector<std::unique_ptr<Buffer>> spare_buffers_;
  std::atomic<bool> is_running_ = false;
  Clock::time_point last_use_;
  Totals totals_;
  bool is_ending_ = false;
  std::thread retirer_;
};

}  // namespace malkus::gpu
