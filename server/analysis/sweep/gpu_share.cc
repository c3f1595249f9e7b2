#include "server/analysis/sweep/gpu_share.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "server/analysis/sweep/runner.h"
#include "server/base/account.h"
#include "server/base/poll.h"
#include "server/engine/gpu/gpu.h"
#include "server/engine/solve/state/stopwatch.h"

namespace malkus::sweep {
namespace {

// The work that must be left for the CPU, to repay starting the driver and ending it, or only
// compiling, which takes a few tenths of a second for a small model.
constexpr double kSecondsToStartGpu = 2;
constexpr double kSecondsToCompileForGpu = 0.25;
// A worker's first turns also fill its caches.
constexpr double kSecondsToKnowPace = 0.005;
// A thread of the GPU is several times slower than a lane, so it needs that many more runs at once.
constexpr std::uint64_t kThreadsForLane = 8;
// This hides the idle threads at a chunk's end, and results still come several times a second.
constexpr double kChunkSeconds = 0.25;
// Where the GPU is this much faster, the workers are better left to other requests.
constexpr double kFarBehind = 8;
// About what a large GPU holds at once, until it has said.
constexpr std::uint64_t kUsualWave = 1 << 16;

absl::StatusOr<gpu::Routine> RoutineOf(const std::shared_ptr<const Plan>& plan,
                                       codegen::Cache& cache) {
  if (std::ranges::any_of(plan->shape.varied, &language::VariedParameter::shapes_system))
    return absl::UnimplementedError("a varied value changes the model's code");
  if (plan->reduction.lyapunov)
    return absl::UnimplementedError("a GPU finds no Lyapunov exponents");
  Runner runner(plan, cache);
  absl::StatusOr<solve::GpuCode> code = runner.CodeForGpu();
  if (absl::IsFailedPrecondition(code.status()))
    return absl::UnimplementedError(code.status().message());
  if (!code.ok()) return code.status();
  gpu::Routine routine(std::move(code->ptx), std::move(code->uniforms),
                       {code->slots, code->inputs, code->outputs, code->constants});
  if (routine.most_runs() == 0) return absl::UnimplementedError("a run has too many results");
  return routine;
}

// As Runner::StartStretch() gives them to its batch, but slot after slot.
void FillInputs(const Plan& plan, const Runs& runs, double* slots) {
  constexpr std::size_t kRunsBetweenPolls = 1024;
  std::vector<double> values(plan.design.width());
  const bool has_seed = plan.shape.system->seed_parameter >= 0;
  for (std::size_t run = 0; run < runs.count; ++run) {
    if (run % kRunsBetweenPolls == 0) base::Poll();
    plan.design.Fill(runs[run], values);
    for (std::size_t i = 0; i < values.size(); ++i) slots[i * runs.count + run] = values[i];
    if (has_seed) slots[values.size() * runs.count + run] = static_cast<double>(runs[run]);
  }
}

}  // namespace

// Its job alone touches it until `ready`. So it is for a chunk, from `status` on.
struct GpuShare::Start {
  // The driver starts while the routine compiles.
  absl::Status Do(const std::shared_ptr<const Plan>& plan, const Means& means) {
    const solve::Stopwatch stopwatch(seconds);
    if (absl::Status woken = means.gpu.Wake(); !woken.ok()) return woken;
    absl::StatusOr<gpu::Routine> made = RoutineOf(plan, means.cache);
    if (!made.ok()) return made.status();
    absl::StatusOr<gpu::Gpu::Loaded> answer = means.gpu.Load(routine.emplace(*std::move(made)));
    if (answer.ok()) loaded = *answer;
    return answer.status();
  }

  std::atomic<bool> ready = false;
  absl::Status status;
  std::optional<gpu::Routine> routine;
  gpu::Gpu::Loaded loaded;
  double seconds = 0;
};

struct GpuShare::Chunk {
  absl::Status Do(const Plan& plan, const gpu::Routine& routine, gpu::Gpu& gpu) {
    const solve::Stopwatch stopwatch(seconds);
    memory.Resize(gpu::Buffer::kBytes);
    absl::StatusOr<std::shared_ptr<gpu::Buffer>> made = gpu.NewBuffer();
    if (!made.ok()) return made.status();
    buffer = *std::move(made);
    FillInputs(plan, {plan.runs[first], plan.runs.stride, count}, buffer->numbers());
    outputs = buffer->numbers() + routine.layout.inputs * count;
    const absl::StatusOr<double> computed = gpu.Compute(routine, *buffer, count, abandoned);
    gpu_seconds = computed.value_or(0);
    return computed.status();
  }

  std::uint64_t end() const { return first + count; }

  std::uint64_t first = 0;
  std::uint64_t count = 0;
  std::uint64_t cpu_dealt_before = 0;
  bool is_raced = false;  // The CPU does not wait for it.
  bool is_collected = false;
  std::atomic<bool> abandoned = false;
  std::atomic<bool> ready = false;

  absl::Status status;
  base::Reservation memory;
  std::shared_ptr<gpu::Buffer> buffer;
  const double* outputs = nullptr;
  double seconds = 0;
  double gpu_seconds = 0;
};

GpuShare::GpuShare(std::shared_ptr<const Plan> plan, const v1::SweepRequest& request,
                   const Means& means)
    : plan_(std::move(plan)),
      means_(means),
      device_(request.device()),
      // No sweep has more, and the sum must not overflow.
      runs_to_follow_(std::min(request.runs_to_follow(), plan_->design.run_count())) {}

absl::Status GpuShare::Insist() {
  start_ = std::make_shared<Start>();
  absl::Status status = start_->status = start_->Do(plan_, means_);
  start_->ready = true;
  if (absl::IsUnimplemented(status)) {
    Dismiss(status);
    status = means_.gpu.Start();
  }
  return absl::IsFailedPrecondition(status) ? absl::UnimplementedError(status.message()) : status;
}

std::function<void()> GpuShare::NextJob(std::size_t lanes) {
  cpu_width_ = lanes * means_.workers;
  CollectChunk();
  if (device_ == v1::DEVICE_CPU || !dismissal_.empty()) return nullptr;
  if (start_ == nullptr) return JobOfStart();
  if (!start_->ready) return nullptr;
  if (!start_->status.ok()) {
    Dismiss(start_->status);
  } else if (device_ != v1::DEVICE_GPU && IsTooFew(start_->routine->most_runs())) {
    Dismiss(absl::UnimplementedError("a run has too many results to gain from a GPU"));
  }
  return dismissal_.empty() ? JobOfChunk() : nullptr;
}

std::function<void()> GpuShare::JobOfStart() {
  const std::uint64_t left = plan_->runs.count - dealt_ + runs_to_follow_;
  const double cost = means_.gpu.is_running() ? kSecondsToCompileForGpu : kSecondsToStartGpu;
  if (cpu_seconds_ < kSecondsToKnowPace * means_.workers || IsTooFew(left) ||
      static_cast<double>(left) * CpuSecondsPerRun() < cost)
    return nullptr;
  if (const absl::Status status = means_.gpu.CheckDriver(); !status.ok()) {
    Dismiss(status);
    return nullptr;
  }
  start_ = std::make_shared<Start>();
  return [start = start_, plan = plan_, means = means_] {
    try {
      start->status = start->Do(plan, means);
    } catch (const base::Interrupted& interrupted) {
      start->status =
          interrupted.reason();  // Such as a limit on compiling, which the CPU may meet.
    }
    start->ready = true;
  };
}

std::function<void()> GpuShare::JobOfChunk() {
  auto* const place = std::ranges::find_if(places_, &std::weak_ptr<Chunk>::expired);
  if (place == places_.end() || (!chunks_.empty() && !chunks_.back()->is_collected)) return nullptr;
  std::uint64_t first = std::max(dealt_, chunks_.empty() ? 0 : chunks_.back()->end());
  const std::uint64_t left = plan_->runs.count - first;
  const bool insists = device_ == v1::DEVICE_GPU;
  const base::MemoryBudget& memory = means_.memory;
  const bool has_room = memory.used() + std::int64_t{gpu::Buffer::kBytes} <= memory.capacity() / 2;
  if (left == 0 || (!insists && IsTooFew(left))) return nullptr;
  if (!insists && !has_room) {
    if (trial_.count == 0 && chunks_.empty())
      Dismiss(
          absl::ResourceExhaustedError("the server has too little memory (--max-memory-bytes)"));
    return nullptr;
  }

  const auto chunk = std::make_shared<Chunk>();
  chunk->is_raced = !insists && !LeavesCpuFarBehind(SizeOfChunk(left));
  // The CPU gets the runs that it would else do twice.
  if (chunk->is_raced) first += std::min(trial_.cpu_runs, left / 2);
  chunk->first = first;
  chunk->count = SizeOfChunk(plan_->runs.count - first);
  chunk->cpu_dealt_before = cpu_dealt_;
  *place = chunks_.emplace_back(chunk);
  return [chunk, insists, start = start_, plan = plan_, &gpu = means_.gpu] {
    chunk->status = chunk->Do(*plan, *start->routine, gpu);
    // A fault is never passed over. But another program may have filled the GPU.
    if (absl::IsInternal(chunk->status) || (insists && !chunk->status.ok()))
      throw base::Interrupted(chunk->status);
    chunk->ready = true;
  };
}

void GpuShare::CollectChunk() {
  if (chunks_.empty()) return;
  Chunk& chunk = *chunks_.back();
  if (chunk.is_collected || !chunk.ready) return;
  if (!chunk.status.ok()) {
    Dismiss(chunk.status);
    return chunks_.pop_back();
  }
  chunk.is_collected = true;
  trial_ = {chunk.count, chunk.seconds, cpu_dealt_ - chunk.cpu_dealt_before};
  statistics_.set_seconds(statistics_.seconds() + chunk.gpu_seconds);
}

GpuShare::Portion GpuShare::Deal(std::uint64_t for_cpu, std::uint64_t most) {
  CollectChunk();
  const Chunk* const chunk = chunks_.empty() ? nullptr : chunks_.front().get();
  is_awaited_ =
      dismissal_.empty() &&
      (chunk == nullptr ? device_ == v1::DEVICE_GPU
                        : chunk->first <= dealt_ && !chunk->is_collected && !chunk->is_raced);
  if (is_awaited_) return {};

  Portion portion{.count = for_cpu, .for_cpu = for_cpu};
  if (chunk != nullptr && dealt_ < chunk->first) {
    portion.for_cpu = portion.count = std::min(for_cpu, chunk->first - dealt_);
  } else if (chunk != nullptr && chunk->is_collected) {
    portion = {.done = {chunk->outputs + (dealt_ - chunk->first), chunk->count},
               .chunk = chunks_.front()};
    most = std::min({most, chunk->end() - dealt_, chunk->count / means_.workers + 1});
    for (; portion.count < most && portion.for_cpu < for_cpu; ++portion.count)
      portion.for_cpu += portion.done.From(0, portion.count)[0] > 0 ? 0 : 1;
    statistics_.set_runs(statistics_.runs() + portion.count - portion.for_cpu);
    statistics_.set_redone_runs(statistics_.redone_runs() + portion.for_cpu);
  }
  if (portion.chunk == nullptr) cpu_dealt_ += portion.count;
  dealt_ += portion.count;

  if (chunk != nullptr && dealt_ >= chunk->end()) {
    if (!chunk->is_collected) {
      chunks_.front()->abandoned = true;
      dismissal_ = "the CPU was faster";
      may_gain_from_more_runs_ = chunk->count < start_->loaded.parallel_runs;
    }
    chunks_.pop_front();
  }
  return portion;
}

void GpuShare::ObserveCpu(double seconds, std::uint64_t ended) {
  cpu_seconds_ += seconds;
  cpu_ended_ += ended;
}

void GpuShare::Report(v1::SweepSummary& summary) const {
  summary.set_device(statistics_.runs() > 0 ? v1::DEVICE_GPU : v1::DEVICE_CPU);
  if (device_ == v1::DEVICE_CPU) return;
  v1::GpuStatistics& gpu = *summary.mutable_gpu() = statistics_;
  const bool has_started = start_ != nullptr && start_->ready;
  if (has_started) {
    gpu.set_name(start_->loaded.name);
    gpu.set_start_seconds(start_->seconds);
  }
  if (start_ != nullptr && may_gain_from_more_runs_)
    gpu.set_parallel_runs(has_started ? start_->loaded.parallel_runs : kUsualWave);
  if (gpu.runs() > 0) return;
  gpu.set_why_unused(gpu.redone_runs() > 0    ? "it gave up every run that it was given"
                     : !dismissal_.empty()    ? dismissal_
                     : plan_->runs.count == 0 ? "there are no runs"
                     : start_ == nullptr      ? "the sweep is too small to gain from a GPU"
                                              : "the CPU was done before the GPU could help");
}

void GpuShare::Dismiss(const absl::Status& why) {
  dismissal_ = std::string(why.message());
  may_gain_from_more_runs_ = false;
}

// Whole waves leave no threads idle, and a rest of less than one goes along.
std::uint64_t GpuShare::SizeOfChunk(std::uint64_t left) const {
  const std::uint64_t wave = start_->loaded.parallel_runs;
  const std::uint64_t most = start_->routine->most_runs();
  const double seconds_per_run =
      trial_.count > 0 ? trial_.seconds / static_cast<double>(trial_.count) : CpuSecondsPerRun();
  const double timely = seconds_per_run > 0
                            ? std::min(kChunkSeconds / seconds_per_run, static_cast<double>(most))
                            : 0;
  const std::uint64_t waves = std::max<std::uint64_t>(static_cast<std::uint64_t>(timely) / wave, 2);
  if (left < (waves + 1) * wave && left <= most) return left;
  return most < wave ? most : std::min(waves, most / wave) * wave;
}

bool GpuShare::LeavesCpuFarBehind(std::uint64_t count) const {
  // Less than a wave takes about as long as a whole one.
  const auto threads = [&](std::uint64_t runs) {
    return static_cast<double>(std::max<std::uint64_t>(runs, start_->loaded.parallel_runs));
  };
  return trial_.count > 0 && kFarBehind * trial_.seconds * threads(count) / threads(trial_.count) <
                                 static_cast<double>(count) * CpuSecondsPerRun();
}

bool GpuShare::IsTooFew(std::uint64_t runs) const { return runs < kThreadsForLane * cpu_width_; }

double GpuShare::CpuSecondsPerRun() const {
  return cpu_seconds_ / means_.workers / static_cast<double>(cpu_ended_ + cpu_width_);
}

}  // namespace malkus::sweep
