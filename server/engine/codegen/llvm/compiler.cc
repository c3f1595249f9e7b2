#include "server/engine/codegen/llvm/compiler.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "server/base/account.h"
#include "server/base/helper_process.h"
#include "server/base/poll.h"
#include "server/base/worker_pool.h"
#include "server/engine/codegen/llvm/generation.h"

namespace malkus::codegen {
namespace {

using Helper = std::unique_ptr<base::HelperProcess>;

// About what LLVM takes for a node, which only orders the queue.
constexpr std::chrono::microseconds kTimePerNode(30);
constexpr int kLargeJobNodes = 20'000;
// A new helper costs about this much. So a cancelled job that is done within it is not killed.
constexpr std::chrono::milliseconds kKillGrace(50);
// A helper that has grown by more than this is replaced, which gives its memory back.
constexpr std::int64_t kMostIdleHelperGrowth = std::int64_t{64} << 20;

class CompilerProcesses {
 public:
  explicit CompilerProcesses(const CompilerOptions& options) : options_(options) {
    absl::StatusOr<Helper> first = base::HelperProcess::Fork(&RunCompilerProcess);
    if (first.ok()) idle_.push_back({*std::move(first), Clock::now()});
  }

  const std::optional<base::DiskCache>& disk() const { return options_.disk; }

  absl::StatusOr<std::string> Do(const std::string& job, int nodes) {
    const base::WorkerPool::Waiting waiting;
    const Claim claim{.due = Clock::now() + nodes * kTimePerNode, .large = nodes > kLargeJobNodes};
    Helper helper = AwaitTurn(claim);
    const absl::Cleanup end_turn = [&] { EndTurn(claim); };
    if (helper == nullptr || !helper->is_alive()) {
      absl::StatusOr<Helper> started = base::HelperProcess::Spawn(kCompilerArgument.data());
      if (!started.ok()) throw base::Interrupted(started.status());
      helper = *std::move(started);
    }

    const Clock::time_point start = Clock::now();
    const std::int64_t memory_at_start = helper->memory_bytes();
    std::int64_t growth = 0;
    base::Reservation memory;
    absl::StatusOr<std::string> answer = helper->Ask(job, [&] {
      const std::chrono::duration<double> elapsed = Clock::now() - start;
      CheckTime(elapsed.count());
      if (elapsed < kKillGrace) return;
      base::Poll();
      growth = std::max(growth, helper->memory_bytes() - memory_at_start);
      memory.Resize(growth);
    });
    if (!answer.ok()) {
      return absl::InternalError(absl::StrCat("the compiler died: ", answer.status().message()));
    }
    if (growth <= kMostIdleHelperGrowth) {
      const std::lock_guard lock(mutex_);
      idle_.push_back({std::move(helper), Clock::now()});
      if (idle_.size() > 1 && !retirer_.joinable())
        retirer_ = std::thread([this] { RetireSpares(); });
    }
    return answer;
  }

 private:
  using Clock = std::chrono::steady_clock;

  // The earliest due goes first. So small jobs pass large ones, but not for ever.
  struct Claim {
    Clock::time_point due;
    bool large = false;
  };

  struct IdleHelper {
    Helper helper;
    Clock::time_point since;
  };

  bool HasRoomFor(const Claim& claim) const {
    const int of_its_kind = claim.large ? running_large_ : running_ - running_large_;
    return running_ <= options_.processes && of_its_kind < options_.processes;
  }

  bool IsNext(const Claim& claim) const {
    return HasRoomFor(claim) && std::ranges::none_of(claims_, [&](const Claim* other) {
             return other->due < claim.due && HasRoomFor(*other);
           });
  }

  // Gives an idle helper, if there is one.
  Helper AwaitTurn(const Claim& claim) {
    std::unique_lock lock(mutex_);
    const auto place = claims_.insert(claims_.end(), &claim);
    const absl::Cleanup leave = [&] {
      if (!lock.owns_lock()) lock.lock();
      claims_.erase(place);
      changed_.notify_all();
    };
    while (!changed_.wait_for(lock, kKillGrace, [&] { return IsNext(claim); })) {
      lock.unlock();
      base::Poll();
      lock.lock();
    }
    ++running_;
    running_large_ += claim.large ? 1 : 0;
    if (idle_.empty()) return nullptr;
    Helper helper = std::move(idle_.back().helper);
    idle_.pop_back();
    return helper;
  }

  void EndTurn(const Claim& claim) {
    const std::lock_guard lock(mutex_);
    --running_;
    running_large_ -= claim.large ? 1 : 0;
    changed_.notify_all();
  }

  // Each helper has some 10 MB of its own, so after a burst only one stays.
  [[noreturn]] void RetireSpares() {
    constexpr std::chrono::seconds kSpareHelperLife(2);
    while (true) {
      std::this_thread::sleep_for(std::chrono::milliseconds(kSpareHelperLife) / 4);
      std::deque<IdleHelper> retired;  // Killed after the lock.
      const std::lock_guard lock(mutex_);
      while (idle_.size() > 1 && Clock::now() - idle_.front().since > kSpareHelperLife) {
        retired.push_back(std::move(idle_.front()));
        idle_.pop_front();
      }
    }
  }

  void CheckTime(double seconds) const {
    if (seconds <= options_.most_seconds) return;
    throw base::Interrupted(absl::InvalidArgumentError(
        absl::StrCat("the time to compile the model is over the server's limit of ",
                     options_.most_seconds, " seconds (--max-compile-seconds)")));
  }

  const CompilerOptions options_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<const Claim*> claims_;
  std::deque<IdleHelper> idle_;  // The longest idle first.
  std::thread retirer_;
  int running_ = 0;
  int running_large_ = 0;
};

// Set once, before there are threads, and never destroyed.
CompilerProcesses* compiler_processes = nullptr;

absl::StatusOr<ObjectCode> CompileJob(const std::string& job, int nodes) {
  const bool has_disk = compiler_processes != nullptr && compiler_processes->disk();
  const base::DiskCache* const disk = has_disk ? &*compiler_processes->disk() : nullptr;
  const std::string key = disk != nullptr ? disk->KeyOf(job) : "";
  if (disk != nullptr) {
    if (const auto kept = disk->Find(key)) return DecodeAnswer(*kept);
  }
  GenerationWatch::Note();
  const absl::StatusOr<std::string> answer =
      compiler_processes == nullptr ? DoJob(job) : compiler_processes->Do(job, nodes);
  if (!answer.ok()) return answer.status();
  ObjectCode code = DecodeAnswer(*answer);
  if (!code.error.empty()) return absl::InternalError("code generation failed: " + code.error);
  if (disk != nullptr) disk->Keep(key, *answer);
  return code;
}

}  // namespace

absl::StatusOr<ObjectCode> CompileToObject(const Graph& graph,
                                           std::span<const KernelSource> sources,
                                           const Allocator& work, const Target& target) {
  return CompileJob(EncodeJob(graph, sources, work, target), graph.node_count());
}

absl::StatusOr<ObjectCode> CompileToObject(const Routine& routine, const Target& target) {
  return CompileJob(EncodeJob(routine, target), routine.graph.node_count());
}

void UseCompilerProcesses(const CompilerOptions& options) {
  compiler_processes = new CompilerProcesses(options);
}

void RunCompilerProcess() {
  base::HelperProcess::Serve("malkus-compiler", [] { DoJob(WarmUpJob()); }, &DoJob);
}

}  // namespace malkus::codegen
