#include "client/cpp/src/sweep_spread.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cpp/src/sweep_assembler.h"

namespace malkus::client {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Lock = std::unique_lock<std::mutex>;

// With two calls, a server has work while one of them ends and the next begins.
constexpr std::size_t kCallsPerServer = 2;
// Batches grow until they take this long, or ten times as long as a call without runs.
constexpr Seconds kBatchTime(0.25);
// A server that says nothing for this long loses its runs to one that is free.
constexpr Seconds kPatience(3);
constexpr std::chrono::milliseconds kTick(100);
constexpr std::chrono::seconds kRetryPause(1);

// Whether another server would answer the same.
bool IsFinal(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsDeadlineExceeded(status);
}

bool DescribeSameSweep(const v1::SweepHeader& a, const v1::SweepHeader& b) {
  return a.run_count() == b.run_count() && std::ranges::equal(a.varied(), b.varied()) &&
         std::ranges::equal(a.columns(), b.columns()) &&
         std::ranges::equal(a.statistics(), b.statistics());
}

void AddStatistics(const v1::RunStatistics& more, v1::RunStatistics& sum) {
  if (!more.solver().empty() && more.solver() != sum.solver()) {
    sum.set_solver(sum.solver().empty() ? more.solver() : "taylor+cvode");
  }
  sum.set_steps(sum.steps() + more.steps());
  sum.set_switches(sum.switches() + more.switches());
  sum.set_events(sum.events() + more.events());
  sum.set_rows(sum.rows() + more.rows());
  sum.set_stopped(sum.stopped() || more.stopped());
  sum.set_cache_hit(sum.cache_hit() && more.cache_hit());
  sum.set_compile_seconds(sum.compile_seconds() + more.compile_seconds());
  sum.set_solve_seconds(sum.solve_seconds() + more.solve_seconds());
  for (int i = 0; const v1::ControllerStatistics& each : more.controllers()) {
    auto& total = i < sum.controllers_size() ? *sum.mutable_controllers(i) : *sum.add_controllers();
    total.set_path(each.path());
    total.set_ticks(total.ticks() + each.ticks());
    total.set_iterations(total.iterations() + each.iterations());
    total.set_unconverged(total.unconverged() + each.unconverged());
    total.set_inaccurate(total.inaccurate() + each.inaccurate());
    total.set_undefined(total.undefined() + each.undefined());
    total.set_infeasible(total.infeasible() + each.infeasible());
    total.set_seconds(total.seconds() + each.seconds());
    total.set_longest_seconds(std::max(total.longest_seconds(), each.longest_seconds()));
    ++i;
  }
}

// Each caller is a thread that takes a batch, streams it from its server, and takes the next. The
// thread that asked for the sweep delivers the batches' results in order. One lock guards it all.
//
// No call is timed out, since a server is silent while it compiles. A silent one's batch goes to a
// caller that is free, and the old caller finds that out if its server ever speaks again.
class Spread {
 public:
  Spread(const std::vector<std::shared_ptr<Channel>>& servers, const v1::SweepRequest& request,
         std::size_t buffer_bytes)
      : request_(request),
        without_table_(request),
        buffer_bytes_(buffer_bytes),
        stride_(std::max<std::uint64_t>(request.selection().stride(), 1)),
        tables_(servers.size()) {
    statistics_.set_cache_hit(true);
    without_table_.clear_table();
    for (std::size_t i = 0; i < kCallsPerServer * servers.size(); ++i)
      callers_.push_back({servers[i % servers.size()].get(), &tables_[i % servers.size()]});
    for (Caller& caller : callers_) threads_.emplace_back([this, &caller] { Work(caller); });
  }

  ~Spread() {
    Lock lock(mutex_);
    Stop(absl::CancelledError("the sweep has ended"));
    lock.unlock();
    for (const Caller& caller : callers_) caller.server->Close();
  }

  absl::StatusOr<v1::SweepSummary> Deliver(const SweepObserver& observer) {
    SweepAssembler assembler(request_.selection(), observer);
    Lock lock(mutex_);
    changed_.wait(lock, [this] { return header_ || !outcome_.ok(); });
    if (!header_) return outcome_;
    lock.unlock();
    absl::Status status = assembler.Begin(*header_);
    v1::SweepResponse response;
    while (status.ok() && !assembler.complete()) {
      const absl::StatusOr<Delivery> delivery = NextDelivery();
      if (!delivery.ok()) return delivery.status();
      for (const auto& [address, why] : delivery->losses) {
        if (observer.on_server_lost) observer.on_server_lost(address, why);
      }
      if (delivery->message.restarts_run) assembler.RestartRun();
      status = response.ParseFromString(delivery->message.bytes) ? assembler.Add(response)
                                                                 : GarbledSweep();
      if (status.ok()) status = assembler.Report(delivery->runs_ended);
    }
    if (!status.ok()) return status;
    v1::SweepSummary summary;
    summary.set_failed_count(assembler.failed_count());
    lock.lock();
    *summary.mutable_statistics() = statistics_;
    return summary;
  }

 private:
  struct Caller;

  // A response, in the form that takes the least memory.
  struct Message {
    std::string bytes;
    bool restarts_run = false;
  };

  // Positions count the selected runs.
  struct Batch {
    std::uint64_t next = 0;  // The first whose result has not been received.
    std::uint64_t end = 0;
    std::uint64_t ended = 0;  // `next`, plus the later runs that have ended on the server.
    Seconds patience;
    std::deque<Message> messages;
    Caller* caller = nullptr;
    // Where it has failed since it last gained a result, and why it did so last.
    std::set<const Channel*> failed_on;
    absl::Status failure;
  };

  // What is known of one server's copy of the table of runs.
  struct KeptTable {
    std::string key;             // Empty if it has none.
    bool is_being_sent = false;  // With a greeting, for which the server's other callers wait.
  };

  struct Caller {
    Channel* server;
    KeptTable* table;
    Batch* batch = nullptr;
    std::optional<Clock::time_point> silent_since;  // While it waits for its server.
    bool down = false;
    std::uint64_t parallel_runs = 1;
    double batch_size = 0;
    Seconds batch_time = kBatchTime;
  };

  using Loss = std::pair<std::string, absl::Status>;
  struct Delivery {
    Message message;  // Empty if none has come for a while.
    std::uint64_t runs_ended = 0;
    std::vector<Loss> losses;
  };

  absl::StatusOr<Delivery> NextDelivery() {
    Lock lock(mutex_);
    const auto has_message = [this] {
      return !batches_.empty() && !batches_.front().messages.empty();
    };
    changed_.wait_for(lock, kTick, [&] { return has_message() || !outcome_.ok(); });
    if (!has_message() && !outcome_.ok()) return outcome_;
    Delivery delivery{.runs_ended = dealt_};
    if (outcome_.ok()) delivery.losses = std::exchange(losses_, {});
    for (const Batch& batch : batches_) delivery.runs_ended -= batch.end - batch.ended;
    if (!has_message()) return delivery;
    Batch& first = batches_.front();
    delivery.message = std::move(first.messages.front());
    first.messages.pop_front();
    buffered_ -= delivery.message.bytes.size();
    if (first.messages.empty() && first.next == first.end) batches_.pop_front();
    changed_.notify_all();
    return delivery;
  }

  void Work(Caller& caller) {
    Lock lock(mutex_);
    for (bool has_failed = false; outcome_.ok(); has_failed = true) {
      absl::Status status = Greet(caller, lock);
      caller.down = !status.ok();
      if (status.ok() && has_failed) Rest(lock);
      while (status.ok() && Claim(caller, lock)) status = Call(caller, lock);
      if (status.ok()) return;
      if (IsFinal(status) || std::ranges::all_of(callers_, &Caller::down)) Stop(status);
      if (!absl::IsCancelled(status)) NoteLoss(*caller.server, status);
      if (caller.down) Rest(lock);
    }
  }

  void Rest(Lock& lock) {
    changed_.wait_for(lock, kRetryPause, [this] { return !outcome_.ok(); });
  }

  // Streams `count` runs from that position, without the lock. The table goes with the request only
  // if the server lacks it.
  absl::Status Ask(Caller& caller, std::uint64_t first, std::uint64_t count, Lock& lock,
                   const std::function<absl::Status(const v1::SweepResponse&)>& on_response) {
    const auto stream = [&](v1::SweepRequest request, const std::string& table_key) {
      request.mutable_selection()->set_first(request_.selection().first() + first * stride_);
      request.mutable_selection()->set_count(count);
      request.set_keep_table(request.has_table());
      if (!table_key.empty()) request.set_table_key(table_key);
      v1::SweepResponse response;
      return caller.server->Stream(kSweepMethod, request, response, [&] {
        if (response.has_header()) {
          const Lock inner(mutex_);
          caller.table->key = response.header().table_key();
        }
        return on_response(response);
      });
    };
    const std::string key = caller.table->key;
    lock.unlock();
    absl::Status status = key.empty() ? absl::NotFoundError("") : stream(without_table_, key);
    if (absl::IsNotFound(status)) status = stream(request_, "");
    lock.lock();
    return status;
  }

  // Asks for no runs, which gives the header and shows that the server works.
  absl::Status Greet(Caller& caller, Lock& lock) {
    changed_.wait(lock, [&] { return !caller.table->is_being_sent; });
    caller.table->is_being_sent = request_.has_table();
    const bool had_table = !caller.table->key.empty();
    v1::SweepHeader header;
    const Clock::time_point start = Clock::now();
    absl::Status status = Ask(caller, 0, 0, lock, [&](const v1::SweepResponse& response) {
      if (response.has_header()) JoinHeader(response.header(), header);
      return absl::OkStatus();
    });
    caller.table->is_being_sent = false;
    changed_.notify_all();
    if (!status.ok()) return status;
    if (header.run_count() == 0) return GarbledSweep();
    if (!header_) {
      const v1::RunSelection& all = request_.selection();
      const std::uint64_t count = all.first() < header.run_count()
                                      ? (header.run_count() - 1 - all.first()) / stride_ + 1
                                      : 0;
      header.set_selected_count(all.has_count() ? std::min(count, all.count()) : count);
      header_ = header;
      header_->set_table_key(request_.table_key());
      changed_.notify_all();
    }
    if (!DescribeSameSweep(header, *header_)) {
      return absl::FailedPreconditionError("its runs or columns differ from the other servers'");
    }
    caller.parallel_runs = std::max(header.parallel_runs(), 1U);
    caller.batch_size = 4 * static_cast<double>(caller.parallel_runs);
    // A call that has just left its table there took longer than the next ones will.
    const bool is_typical = had_table || caller.table->key.empty();
    if (is_typical) caller.batch_time = std::max<Seconds>(kBatchTime, 10 * (Clock::now() - start));
    return absl::OkStatus();
  }

  // Waits until the caller has a batch. False if the sweep has ended.
  bool Claim(Caller& caller, Lock& lock) {
    while (outcome_.ok() && caller.batch == nullptr && !TakeOver(caller)) {
      if (dealt_ == header_->selected_count() || buffered_ >= buffer_bytes_) {
        changed_.wait_for(lock, kTick);
        continue;
      }
      const std::uint64_t first = std::exchange(dealt_, dealt_ + SizeOfBatch(caller));
      caller.batch = &batches_.emplace_back(Batch{
          .next = first, .end = dealt_, .ended = first, .patience = kPatience, .caller = &caller});
    }
    return outcome_.ok();
  }

  // Batches shrink towards the end, so that the servers finish together. All those under way fit
  // into the buffer, or servers would wait for each other.
  std::uint64_t SizeOfBatch(const Caller& caller) const {
    const std::uint64_t count = header_->selected_count();
    const std::uint64_t servers = callers_.size() / kCallsPerServer;
    const std::uint64_t least = std::min(caller.parallel_runs, (count + servers - 1) / servers);
    const std::uint64_t bytes_of_run =
        bytes_received_ / std::max<std::uint64_t>(runs_received_, 1) + 1;
    const std::uint64_t most =
        std::min({static_cast<std::uint64_t>(caller.batch_size), (count - dealt_) / callers_.size(),
                  buffer_bytes_ / callers_.size() / bytes_of_run});
    return std::min(std::max(most, least), count - dealt_);
  }

  // Gives the caller the earliest batch that no server works on, if that comes before its own.
  bool TakeOver(Caller& caller) {
    for (Batch& batch : batches_) {
      if (&batch == caller.batch) return false;
      if (batch.next == batch.end) continue;
      if (batch.failed_on.contains(caller.server)) {
        // Or a run that brings down each server would go round for ever, as they are restarted.
        const auto is_no_help = [&](const Caller& each) {
          return each.down || batch.failed_on.contains(each.server);
        };
        if (batch.caller == nullptr && std::ranges::all_of(callers_, is_no_help))
          Stop(batch.failure);
        continue;
      }
      if (Caller* old = batch.caller) {
        if (old->server == caller.server || !old->silent_since ||
            Clock::now() - *old->silent_since < batch.patience)
          continue;
        NoteLoss(*old->server, absl::UnavailableError(absl::StrCat("it has said nothing for ",
                                                                   batch.patience.count(), " s")));
        // It may be the batch that is slow to compile, on any server.
        batch.patience *= 2;
        Release(*old);
      }
      Release(caller);
      caller.batch = &batch;
      caller.silent_since.reset();
      batch.caller = &caller;
      return true;
    }
    return false;
  }

  void Release(Caller& caller) {
    Batch* batch = std::exchange(caller.batch, nullptr);
    if (batch == nullptr) return;
    batch->caller = nullptr;
    batch->ended = batch->next;
    changed_.notify_all();
  }

  // Streams the rest of the caller's batch. An error is the server's.
  absl::Status Call(Caller& caller, Lock& lock) {
    const std::uint64_t first = caller.batch->next;
    const std::uint64_t count = caller.batch->end - first;
    const Clock::time_point start = Clock::now();
    caller.silent_since = start;

    bool first_results = true;
    bool left = false;
    const auto on_response = [&](const v1::SweepResponse& response) {
      Message message;
      if (!response.results().empty())
        message = {response.SerializeAsString(), std::exchange(first_results, false)};
      Lock inner(mutex_);
      caller.silent_since.reset();
      if (caller.batch != nullptr) {
        if (absl::Status kept = Keep(caller, response, first, std::move(message)); !kept.ok())
          return kept;
        if (caller.batch == nullptr || AwaitRoom(caller, inner)) return absl::OkStatus();
      }
      left = true;
      return absl::CancelledError();
    };
    absl::Status status = Ask(caller, first, count, lock, on_response);
    if (left) return absl::OkStatus();
    if (caller.batch == nullptr) {
      const double factor = std::min(caller.batch_time / Seconds(Clock::now() - start), 4.0);
      caller.batch_size = static_cast<double>(count) * factor;
      if (status.ok()) reported_.erase(caller.server);
      return status;
    }
    if (status.ok()) status = GarbledSweep();
    // After some results, it is more likely the server's fault than the next run's.
    if (caller.batch->next == first) caller.batch->failed_on.insert(caller.server);
    caller.batch->failure = status;
    Release(caller);
    return status;
  }

  // Files a response of the call that began at position `first`. The last releases the batch.
  absl::Status Keep(Caller& caller, const v1::SweepResponse& response, std::uint64_t first,
                    Message message) {
    Batch& batch = *caller.batch;
    std::uint64_t results = 0;
    for (const v1::RunResult& result : response.results()) results += RunsEndedBy(result);
    if (results > batch.end - batch.next) return GarbledSweep();
    if (results > 0) batch.failed_on.clear();
    batch.next += results;
    batch.ended = std::clamp(first + response.runs_ended(), batch.next, batch.end);
    runs_received_ += results;
    bytes_received_ += message.bytes.size();
    buffered_ += message.bytes.size();
    if (!message.bytes.empty()) {
      batch.messages.push_back(std::move(message));
      changed_.notify_all();
    }
    if (response.has_summary()) AddStatistics(response.summary().statistics(), statistics_);
    if (batch.next == batch.end) Release(caller);
    return absl::OkStatus();
  }

  // Holds the server back while the buffer is full. False if the call should end: the sweep has,
  // or the caller has taken over an earlier batch, for which all the others would wait in vain.
  bool AwaitRoom(Caller& caller, Lock& lock) {
    while (outcome_.ok()) {
      const bool awaited = caller.batch == &batches_.front() && caller.batch->messages.size() < 2;
      if (awaited || buffered_ < buffer_bytes_) {
        caller.silent_since = Clock::now();
        return true;
      }
      if (TakeOver(caller)) return false;
      changed_.wait_for(lock, kTick);
    }
    return false;
  }

  void NoteLoss(const Channel& server, const absl::Status& why) {
    if (reported_.insert(&server).second) losses_.emplace_back(server.address(), why);
  }

  // The first reason stands.
  void Stop(const absl::Status& why) {
    outcome_.Update(why);
    changed_.notify_all();
  }

  const v1::SweepRequest& request_;
  v1::SweepRequest without_table_;
  const std::size_t buffer_bytes_;
  const std::uint64_t stride_;

  std::mutex mutex_;
  std::condition_variable changed_;
  absl::Status outcome_;  // OK while the sweep goes on.
  std::optional<v1::SweepHeader> header_;
  std::vector<KeptTable> tables_;  // One for each server.
  std::vector<Caller> callers_;
  std::deque<Batch> batches_;  // In order. Each has results that are yet to be delivered.
  std::uint64_t dealt_ = 0;
  std::size_t buffered_ = 0;
  std::uint64_t runs_received_ = 0;
  std::uint64_t bytes_received_ = 0;
  v1::RunStatistics statistics_;
  std::vector<Loss> losses_;
  std::set<const Channel*> reported_;  // Lost, and they have finished no batch since.
  std::vector<std::jthread> threads_;  // Last, so that they are joined before the rest goes.
};

}  // namespace

absl::StatusOr<v1::SweepSummary> SpreadSweep(const std::vector<std::shared_ptr<Channel>>& servers,
                                             const v1::SweepRequest& request,
                                             const SweepObserver& observer,
                                             std::size_t buffer_bytes) {
  return Spread(servers, request, buffer_bytes).Deliver(observer);
}

}  // namespace malkus::client
