#include "server/engine/gpu/card.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/base/account.h"
#include "server/base/helper_process.h"
#include "server/engine/gpu/buffer.h"
#include "server/engine/gpu/driver.h"
#include "server/engine/gpu/orders.h"

namespace malkus::gpu {
namespace {

constexpr std::size_t kThreadsInBlock = 128;
constexpr std::size_t kThreadsInWarp = 32;
// Other requests and a cancellation wait for a launch, and a display's watchdog ends a long one.
// Starting one costs about a hundredth of this.
constexpr double kLaunchSeconds = 0.03;
// The fuel of a module's first launch, and the most that fuel grows from one launch to the next.
constexpr double kFuelStep = 16;
constexpr std::size_t kMostModules = 32;

// Throws unless the call has succeeded.
void Check(Driver::Result result, absl::StatusCode code = absl::StatusCode::kInternal,
           const std::string& what = "the GPU failed") {
  if (result == 0) return;
  if (result == Driver::kOutOfMemory)
    throw base::Interrupted(absl::ResourceExhaustedError("the GPU has too little free memory"));
  const char* cause = nullptr;
  Driver::Find()->get_error_string(result, &cause);
  throw base::Interrupted(absl::Status(
      code, absl::StrCat(what, ": ", cause ? cause : "unknown", " (CUDA error ", result, ")")));
}

template <class Future>
bool IsReady(const Future& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

class DeviceMemory {
 public:
  DeviceMemory() = default;
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory() { Release(); }

  // What it holds is lost if it must grow.
  Driver::Address Reserve(std::size_t bytes) {
    if (bytes <= bytes_) return address_;
    Release();
    Check(Driver::Find()->allocate(&address_, bytes));
    bytes_ = bytes;
    return address_;
  }

 private:
  void Release() {
    if (std::exchange(bytes_, 0) > 0) Driver::Find()->release(address_);
  }

  Driver::Address address_ = 0;
  std::size_t bytes_ = 0;
};

// Starting the driver and compiling take seconds, so other threads do them.
class Card {
 public:
  Letter<Reply> Obey(const Letter<Order>& order) try {
    if (!IsReady(started_)) return {};
    const Device& device = started_.get();
    Check(driver_.context_set_current(device.context));
    if (order.head.kind == Order::Kind::kStart) return {{.done = true}, device.name};
    return {order.head.kind == Order::Kind::kLoad ? Load(order) : Launch(order), device.name};
  } catch (const std::exception&) {
    const absl::Status status = base::StatusOfCurrentException();
    return {{.code = status.code()}, std::string(status.message())};
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Key = decltype(Order::module);

  struct Device {
    Driver::Handle context = nullptr;
    std::string name;
    int multiprocessors = 0;
  };
  struct Code {
    std::shared_ptr<void> module;
    Driver::Handle function = nullptr;
    std::size_t parallel_runs = 0;  // A wave: the threads that the GPU holds at once.
  };
  struct Module {
    Key key;
    std::shared_future<Code> code;
    double fuel_of_wave = kFuelStep;  // For a launch in which no run has ended yet.
  };
  // The runs of one buffer.
  struct Chunk {
    explicit Chunk(std::unique_ptr<Buffer> shared) : buffer(std::move(shared)) {
      // If this is refused, the copies are only slower.
      Driver::Find()->pin(buffer->numbers(), Buffer::kBytes, 0);
    }
    ~Chunk() { Driver::Find()->unpin(buffer->numbers()); }

    std::unique_ptr<Buffer> buffer;
    DeviceMemory slots;
    std::optional<double> fuel;  // Of the next launch, once the runs have begun.
  };

  Device Start() const {
    const auto check = [](Driver::Result result) {
      Check(result, absl::StatusCode::kFailedPrecondition, "the server finds no GPU");
    };
    Device device;
    int id = 0;
    std::array<char, 256> name{};
    check(driver_.init(0));
    check(driver_.device_get(&id, 0));
    check(driver_.device_get_name(name.data(), name.size() - 1, id));
    check(driver_.device_get_attribute(&device.multiprocessors, Driver::kMultiprocessorCount, id));
    Check(driver_.primary_context_retain(&device.context, id),
          absl::StatusCode::kFailedPrecondition, "the server cannot use its GPU");
    device.name = name.data();
    return device;
  }

  Code Compile(const std::string& ptx, const Device& device) const {
    Check(driver_.context_set_current(device.context));
    std::array<char, 512> log{};
    std::array options = {Driver::kJitErrorLog, Driver::kJitErrorLogBytes};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes a number in place of a pointer.
    std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
    Driver::Handle module = nullptr;
    const Driver::Result result =
        driver_.module_load(&module, ptx.c_str(), options.size(), options.data(), values.data());
    const std::string_view text = log.data();
    Check(result, absl::StatusCode::kUnimplemented,
          absl::StrCat("the GPU's driver refuses the code", text.empty() ? "" : ": ",
                       std::string(text.substr(0, text.find('\n')))));
    Code code{.module = {module, driver_.module_unload}};
    int blocks = 0;
    Check(driver_.module_get_function(&code.function, module, "runs"));
    Check(driver_.resident_blocks(&blocks, code.function, kThreadsInBlock, 0));
    code.parallel_runs = kThreadsInBlock * std::max(blocks, 1) * device.multiprocessors;
    return code;
  }

  // Null if it is not there. The most recently used is the last.
  Module* Find(const Key& key) {
    const auto found = std::ranges::find(modules_, key, &Module::key);
    if (found == modules_.end()) return nullptr;
    modules_.splice(modules_.end(), modules_, found);
    return &*found;
  }

  Reply Load(const Letter<Order>& order) {
    if (const Module* module = Find(order.head.module)) {
      if (!IsReady(module->code)) return {};
      // A failure is told once, since it may be for lack of memory.
      try {
        return {.done = true, .parallel_runs = module->code.get().parallel_runs};
      } catch (const std::exception&) {
        modules_.pop_back();
        throw;
      }
    }
    // One at a time, or those that nobody waits for any more could pile up.
    if (!std::ranges::all_of(modules_, [](const Module& each) { return IsReady(each.code); }))
      return {};
    if (order.text.empty()) return {.code = absl::StatusCode::kNotFound};
    if (modules_.size() == kMostModules) modules_.pop_front();
    modules_.push_back({order.head.module, std::async(std::launch::async, &Card::Compile, this,
                                                      order.text, started_.get())});
    return {};
  }

  Chunk& ChunkIn(int id) {
    std::erase_if(chunks_, [](const auto& each) { return !each.second.buffer->is_shared(); });
    if (const auto found = chunks_.find(id); found != chunks_.end()) return found->second;
    absl::StatusOr<std::unique_ptr<Buffer>> buffer = Buffer::Attach(id);
    if (!buffer.ok()) throw base::Interrupted(buffer.status());
    return chunks_.try_emplace(id, *std::move(buffer)).first->second;
  }

  Reply Launch(const Letter<Order>& letter) {
    const Order& order = letter.head;
    Module* const module = Find(order.module);
    if (module == nullptr || !IsReady(module->code)) return {.code = absl::StatusCode::kNotFound};
    const Code& code = module->code.get();
    Chunk& chunk = ChunkIn(order.buffer);
    const std::size_t slot_bytes = order.count * sizeof(double);
    const Driver::Address slots = chunk.slots.Reserve(order.layout.slots * slot_bytes);
    const std::size_t input_bytes = order.layout.inputs * slot_bytes;
    const double waves = std::ceil(static_cast<double>(order.count) / code.parallel_runs);

    const Clock::time_point start = Clock::now();
    // Runs that another helper has begun begin again.
    const bool is_first = order.is_first || !chunk.fuel;
    if (is_first) {
      Check(driver_.copy_to_device(slots, chunk.buffer->numbers(), input_bytes));
      Check(driver_.fill_words(slots + input_bytes, 0,
                               (order.layout.slots * slot_bytes - input_bytes) / sizeof(unsigned)));
      chunk.fuel = module->fuel_of_wave / waves;
    }
    const auto fuel = static_cast<std::int64_t>(std::ceil(*chunk.fuel));
    const bool done = Advance(code, letter, slots, fuel);
    const double scale = std::min(kLaunchSeconds / SecondsSince(start), kFuelStep);
    chunk.fuel = scale * static_cast<double>(fuel);
    // A launch that has fuel left says nothing of how much more would be safe.
    if (is_first && (!done || scale < 1)) module->fuel_of_wave = *chunk.fuel * waves;
    if (done) {
      Check(driver_.copy_to_host(chunk.buffer->numbers() + order.layout.inputs * order.count,
                                 slots + input_bytes, order.layout.outputs * slot_bytes));
    }
    return {.done = done, .seconds = SecondsSince(start)};
  }

  // Whether all runs have ended.
  bool Advance(const Code& code, const Letter<Order>& order, Driver::Address slots,
               std::int64_t fuel) {
    // Requests share a module and take turns, so each launch brings its own uniforms.
    if (order.head.layout.constants > 0) {
      Driver::Address constants = 0;
      Check(driver_.module_get_global(&constants, nullptr, code.module.get(), "constants"));
      Check(driver_.copy_to_device(constants, order.text.data(),
                                   order.head.layout.constants * sizeof(double)));
    }
    std::uint32_t unfinished = 0;
    const std::string with_flag = order.text + std::string(sizeof unfinished, '\0');
    Driver::Address uniforms = uniforms_.Reserve(with_flag.size());
    Driver::Address flag = uniforms + order.text.size();
    Check(driver_.copy_to_device(uniforms, with_flag.data(), with_flag.size()));

    std::size_t count = order.head.count;
    // Smaller blocks spread a few runs over more multiprocessors.
    const bool few = count < kThreadsInBlock * started_.get().multiprocessors;
    const std::size_t threads = few ? kThreadsInWarp : kThreadsInBlock;
    std::array<void*, 5> arguments = {&slots, &uniforms, &count, &fuel, &flag};
    Check(driver_.launch(code.function, (count + threads - 1) / threads, 1, 1, threads, 1, 1, 0,
                         nullptr, arguments.data(), nullptr));
    AwaitLaunch();
    Check(driver_.copy_to_host(&unfinished, flag, sizeof unfinished));
    return unfinished == 0;
  }

  // The driver's own wait would keep a core from the workers. A sleep takes about 0.1 ms, which is
  // little beside a launch that has lasted for twenty of them.
  void AwaitLaunch() const {
    constexpr double kSpinSeconds = 0.002;
    const Clock::time_point start = Clock::now();
    Driver::Result result = 0;
    while ((result = driver_.stream_query(nullptr)) == Driver::kNotReady) {
      if (SecondsSince(start) > kSpinSeconds)
        std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    Check(result);
  }

  static double SecondsSince(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

  const Driver& driver_ = *Driver::Find();
  const std::shared_future<Device> started_ = std::async(std::launch::async, &Card::Start, this);
  std::list<Module> modules_;
  std::map<int, Chunk> chunks_;  // By their buffers' ids.
  DeviceMemory uniforms_;
};

}  // namespace

void RunGpuProcess() {
  // The driver would keep the code of users' models in the home folder.
  setenv("CUDA_CACHE_DISABLE", "1", /*replace=*/0);
  std::optional<Card> card;
  base::HelperProcess::Serve(
      "malkus-gpu", [&] { card.emplace(); },
      [&](std::string_view order) { return card->Obey(Letter<Order>::Decode(order)).Encode(); });
}

}  // namespace malkus::gpu
