#include "server/io/sbml/helper.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <optional>
#include <semaphore>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "server/base/account.h"
#include "server/base/helper_process.h"
#include "server/base/lru_cache.h"
#include "server/base/poll.h"
#include "server/base/worker_pool.h"
#include "server/engine/expr/text.h"
#include "server/io/sbml/document.h"

namespace malkus::sbml {
namespace {

using Helper = std::unique_ptr<base::HelperProcess>;

constexpr std::size_t kCachedBytes = std::size_t{32} << 20;
// A few times what the largest hierarchy that is let through takes.
constexpr double kMostSeconds = 120;
// A helper that has grown past this is not kept, which gives its memory back.
constexpr std::int64_t kMostIdleBytes = std::int64_t{64} << 20;
// libSBML nests a long sum, and a rule may read a long chain of others.
constexpr rlim_t kStackBytes = rlim_t{96} << 20;

std::string Answer(std::string_view bytes) {
  Request request;
  request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  return Translate(request).SerializeAsString();
}

class Helpers {
 public:
  explicit Helpers(int most) : turns_(most) {}

  absl::StatusOr<std::string> Ask(const std::string& request, double most_seconds) {
    const base::WorkerPool::Waiting waiting;
    while (!turns_.try_acquire_for(std::chrono::milliseconds(20))) base::Poll();
    const absl::Cleanup end_turn = [this] { turns_.release(); };
    Helper helper = ExchangeIdle(nullptr);
    if (helper == nullptr || !helper->is_alive()) {
      absl::StatusOr<Helper> started = base::HelperProcess::Spawn(kHelperArgument.data());
      if (!started.ok()) throw base::Interrupted(started.status());
      helper = *std::move(started);
    }
    const auto deadline =
        std::chrono::steady_clock::now() + std::chrono::duration<double>(most_seconds);
    base::Reservation memory;
    absl::StatusOr<std::string> answer = helper->Ask(request, [&] {
      base::Poll();
      memory.Resize(helper->memory_bytes());
      if (std::chrono::steady_clock::now() < deadline) return;
      throw base::Interrupted(absl::ResourceExhaustedError(
          expr::Cat("libSBML has not read the model within ", most_seconds, " seconds")));
    });
    if (answer.ok() && helper->memory_bytes() <= kMostIdleBytes) ExchangeIdle(std::move(helper));
    return answer;
  }

 private:
  Helper ExchangeIdle(Helper helper) {
    const std::lock_guard lock(mutex_);
    return std::exchange(idle_, std::move(helper));
  }

  std::counting_semaphore<> turns_;
  std::mutex mutex_;
  Helper idle_;
};

Helpers* helpers = nullptr;

absl::StatusOr<std::string> AnswerHere(const std::string& request) {
  static std::mutex mutex;
  const base::WorkingFor nobody(nullptr);
  const std::lock_guard lock(mutex);
  return Answer(request);
}

}  // namespace

void UseHelperProcesses(int most) { helpers = new Helpers(most); }

void RunHelperProcess() {
  if (rlimit stack{}; getrlimit(RLIMIT_STACK, &stack) == 0) {
    stack.rlim_cur = std::min(kStackBytes, stack.rlim_max);
    setrlimit(RLIMIT_STACK, &stack);
  }
  base::HelperProcess::Serve("malkus-sbml", [] {}, &Answer);
}

absl::StatusOr<std::shared_ptr<const Translation>> AskForTranslation(const Request& request,
                                                                     const base::Limits& limits) {
  static auto& cache = *new base::LruCache<Translation>(kCachedBytes);
  const std::string bytes = request.SerializeAsString();
  if (std::shared_ptr<const Translation> known = cache.Find(bytes)) return known;
  const absl::StatusOr<std::string> answer =
      helpers == nullptr ? AnswerHere(bytes)
                         : helpers->Ask(bytes, std::min(kMostSeconds, limits.compute_seconds));
  if (!answer.ok()) return answer.status();
  const base::WorkingFor the_server(nullptr);
  const auto translation = std::make_shared<Translation>();
  translation->ParseFromString(*answer);
  // A mark takes several times its bytes once it is parsed.
  constexpr std::size_t kBytesOfMark = 160;
  cache.Insert(bytes, translation, answer->size() + kBytesOfMark * translation->marks_size());
  return translation;
}

}  // namespace malkus::sbml
