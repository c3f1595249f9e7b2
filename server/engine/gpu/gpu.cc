#include "server/engine/gpu/gpu.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "server/base/account.h"
#include "server/base/poll.h"
#include "server/base/worker_pool.h"
#include "server/engine/gpu/card.h"
#include "server/engine/gpu/driver.h"

namespace malkus::gpu {
namespace {

using Seconds = std::chrono::duration<double>;

// Runs of a thousand slots still fill a large GPU.
constexpr std::size_t kMostBytesOfSlots = std::size_t{512} << 20;
// Pinning a new one takes longer than its runs may. These serve two sweeps.
constexpr std::size_t kMostSpareBuffers = 4;
constexpr std::chrono::milliseconds kPollPeriod(2);
// A cancelled request lets its launch end, since a new helper costs everyone about this much.
constexpr std::chrono::seconds kLaunchGrace(1);

}  // namespace

Routine::Routine(std::string text, std::vector<double> numbers, const Layout& of_slots)
    : ptx(std::move(text)), uniforms(std::move(numbers)), layout(of_slots) {
  std::ranges::copy(base::DigestOf({ptx}), digest.begin());
}

std::size_t Routine::most_runs() const {
  return std::min(Buffer::kBytes / (layout.inputs + layout.outputs),
                  kMostBytesOfSlots / layout.slots) /
         sizeof(double);
}

Gpu::~Gpu() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
    changed_.notify_all();
  }
  if (retirer_.joinable()) retirer_.join();
}

absl::Status Gpu::CheckDriver() const {
  if (!options_.enabled) return absl::FailedPreconditionError("the server runs with --gpu off");
  if (Driver::Find() != nullptr) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the server finds no GPU: NVIDIA's driver, libcuda.so.1, is not installed");
}

absl::Status Gpu::Wake() {
  const base::WorkerPool::Waiting waiting;
  return Ask({}).status();
}

absl::Status Gpu::Start() {
  const base::WorkerPool::Waiting waiting;
  return Await({}, "").status();
}

absl::StatusOr<Gpu::Loaded> Gpu::Load(const Routine& routine) {
  const base::WorkerPool::Waiting waiting;
  const auto reply = Await({.kind = Order::Kind::kLoad, .module = routine.digest}, routine.ptx);
  if (!reply.ok()) return reply.status();
  return Loaded{reply->text, reply->head.parallel_runs};
}

absl::StatusOr<std::shared_ptr<Buffer>> Gpu::NewBuffer() {
  const auto give_back = [this](Buffer* buffer) {
    std::unique_ptr<Buffer> owned(buffer);
    const std::lock_guard lock(mutex_);
    if (spare_buffers_.size() < kMostSpareBuffers) spare_buffers_.push_back(std::move(owned));
  };
  std::unique_lock lock(mutex_);
  absl::StatusOr<std::unique_ptr<Buffer>> buffer =
      spare_buffers_.empty() ? Buffer::Create() : std::move(spare_buffers_.back());
  if (!spare_buffers_.empty()) spare_buffers_.pop_back();
  lock.unlock();
  if (!buffer.ok()) return buffer.status();
  return std::shared_ptr<Buffer>(buffer->release(), give_back);
}

absl::StatusOr<double> Gpu::Compute(const Routine& routine, const Buffer& buffer, std::size_t count,
                                    const std::atomic<bool>& abandoned) {
  const base::WorkerPool::Waiting waiting;
  Letter<Order> order{{.kind = Order::Kind::kLaunch,
                       .module = routine.digest,
                       .layout = routine.layout,
                       .buffer = buffer.id(),
                       .count = count,
                       .is_first = true},
                      {reinterpret_cast<const char*>(routine.uniforms.data()),
                       routine.uniforms.size() * sizeof(double)}};
  for (double seconds = 0; !abandoned;) {
    base::Poll();
    const absl::StatusOr<Letter<Reply>> reply = Ask(order);
    // The helper is a new one, or has dropped the module.
    if (reply.ok() ? reply->head.seconds == 0 : absl::IsNotFound(reply.status())) {
      if (const auto loaded = Load(routine); !loaded.ok()) return loaded.status();
      continue;
    }
    if (!reply.ok()) return reply.status();
    order.head.is_first = false;
    seconds += reply->head.seconds;
    if (reply->head.done) return seconds;
  }
  return absl::CancelledError();
}

Gpu::Totals Gpu::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

absl::StatusOr<Letter<Reply>> Gpu::Ask(const Letter<Order>& order, bool then_kill) {
  if (absl::Status status = CheckDriver(); !status.ok()) return status;
  std::unique_lock lock(mutex_);
  const auto place = queue_.insert(queue_.end(), &order.head);
  const absl::Cleanup leave = [&] {
    if (!lock.owns_lock()) lock.lock();
    queue_.erase(place);
    if (helper_ == nullptr && queue_.empty()) is_running_ = false;
    changed_.notify_all();
  };
  while (!changed_.wait_for(lock, 10 * kPollPeriod, [&] { return place == queue_.begin(); })) {
    lock.unlock();
    base::Poll();
    lock.lock();
  }
  if (!retirer_.joinable()) retirer_ = std::thread([this] { RetireWhenIdle(); });
  std::unique_ptr<base::HelperProcess> helper = std::move(helper_);
  lock.unlock();

  const bool is_new = helper == nullptr || !helper->is_alive();
  if (is_new) {
    is_running_ = false;
    auto started = base::HelperProcess::Spawn(kGpuArgument.data());
    if (!started.ok()) return started.status();
    helper = *std::move(started);
  }
  const Clock::time_point start = Clock::now();
  const absl::StatusOr<std::string> answer = helper->Ask(order.Encode(), [&] {
    if (Clock::now() - start > kLaunchGrace) base::Poll();
  });
  Letter<Reply> reply =
      answer.ok()
          ? Letter<Reply>::Decode(*answer)
          : Letter<Reply>{{.code = absl::StatusCode::kInternal},
                          absl::StrCat("the GPU's process died: ", answer.status().message())};
  const absl::Status status(reply.head.code, reply.text);
  if (absl::IsInternal(status) || then_kill) helper = nullptr;

  lock.lock();
  helper_ = std::move(helper);
  // A helper whose driver did not start repeats the cause until it retires. Another then tries.
  if (is_new || status.ok()) last_use_ = Clock::now();
  if (reply.head.done) is_running_ = true;
  if (reply.head.done) totals_.runs += order.head.count;
  totals_.faults += absl::IsInternal(status) ? 1 : 0;
  totals_.seconds += reply.head.seconds;
  if (!status.ok()) return status;
  return reply;
}

absl::StatusOr<Letter<Reply>> Gpu::Await(const Order& order, const std::string& ptx) {
  const Clock::time_point start = Clock::now();
  while (true) {
    const bool is_late = Seconds(Clock::now() - start).count() > options_.compile_seconds;
    absl::StatusOr<Letter<Reply>> reply = Ask({order}, /*then_kill=*/is_late);
    if (absl::IsNotFound(reply.status())) reply = Ask({order, ptx}, is_late);
    if (!reply.ok() || reply->head.done) return reply;
    if (is_late) {
      return absl::UnimplementedError(
          absl::StrCat("the time to compile for the GPU is over the server's limit of ",
                       options_.compile_seconds, " seconds (--max-compile-seconds)"));
    }
    std::this_thread::sleep_for(kPollPeriod);
    base::Poll();
  }
}

void Gpu::RetireWhenIdle() {
  const Seconds idle(options_.idle_seconds);
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, idle / 4, [this] { return is_ending_; })) {
    if (!queue_.empty() || Clock::now() - last_use_ < idle) continue;
    is_running_ = false;
    spare_buffers_.clear();
    std::unique_ptr<base::HelperProcess> helper = std::move(helper_);
    lock.unlock();
    helper = nullptr;  // The driver takes a while to let go.
    lock.lock();
  }
}

}  // namespace malkus::gpu
