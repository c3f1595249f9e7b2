#include "server/service/rpc/reactor.h"

#include <google/protobuf/message.h>
#include <grpc/grpc.h>
#include <grpcpp/server_context.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "malkus/v1/large_reply.pb.h"
#include "server/base/account.h"
#include "server/io/convert/errors.h"
#include "server/service/rpc/compute_clock.h"
#include "server/service/rpc/log.h"
#include "server/service/rpc/wire.h"

namespace malkus::service {
namespace {

// A request counts as short, and goes ahead of long ones, until it has had this much time.
constexpr double kShortRequestSeconds = 0.002;

// How many times the limit on idleness a client may take to read, once it has accepted that much.
//
// gRPC's clients buffer a window of 4 MiB, and grant more as they read. But during a burst they
// also grant more than they have read, and then nothing until their reading has caught up. So a
// client gets the time to read all that it has accepted beyond the window, at two messages a limit.
double PatienceWithReader(std::size_t accepted_bytes) {
  constexpr double kWindowBytes = 4 << 20;
  // Or a client that stops late in a long stream would never lose its place.
  constexpr double kMostBufferedBytes = 16 << 20;
  const double unread = static_cast<double>(accepted_bytes) - kWindowBytes;
  return 1 + std::clamp(unread, 0.0, kMostBufferedBytes) / (2 * kMessageBytes);
}

// The handler is in a pool's queue, running, or parked until MayGoOn(). Whoever takes it from there
// has it alone, so only what gRPC's threads and the request's jobs also touch needs the lock. gRPC
// is never called under that lock. A method that is handed the lock may release it, and by then the
// reactor may be gone.
class Reactor final : public Call, public Ticket, public RawReactor {
 public:
  Reactor(const Route& route, grpc::CallbackServerContext& context, bool in_process,
          Admission& admission, Resources& resources)
      : route_(route),
        context_(context),
        in_process_(in_process),
        admission_(admission),
        resources_(resources),
        account_(resources.memory),
        record_{.id = NewRequestId(), .method = route.method->name()} {}

  void Start(const absl::Status& welcome) {
    absl::Status status = welcome.ok() ? admission_.Admit(*this) : welcome;
    if (status.ok()) status = account_.Open();
    if (!status.ok()) return End(status);
    task_.emplace(route_.handler(*this));
    handler_ = task_->start();
    pause_.lane = route_.lane;
    // Every handler begins by reading, so it needs no thread until the first message is here.
    BeginRead();
    std::unique_lock lock(mutex_);
    parked_ = true;
    Proceed(lock);
  }

  void Send(const google::protobuf::Message& response) override {
    const base::WorkingFor the_server(nullptr);
    const grpc::Slice bytes = Serialize(response, *route_.method->input_type());
    if (!route_.in_parts) return Queue(bytes);
    v1::ReplyPart part;
    for (std::size_t sent = 0; sent < bytes.size(); sent += kMessageBytes) {
      part.set_content(bytes.begin() + sent, std::min(kMessageBytes, bytes.size() - sent));
      Queue(Serialize(part, *route_.method->input_type()));
    }
  }

  void Send(std::size_t size, const std::function<void(std::uint8_t*)>& write) override {
    const base::WorkingFor the_server(nullptr);
    const grpc::Slice bytes(size);
    write(const_cast<std::uint8_t*>(bytes.begin()));
    Queue(bytes);
  }

  void Spawn(std::function<void()> job) override {
    {
      const std::lock_guard lock(mutex_);
      ++jobs_;
    }
    const base::WorkingFor the_server(nullptr);
    resources_.workers.Submit(
        [this, job = std::move(job)]() mutable {
          OnAccount([&] {
            const std::function<void()> owned = std::exchange(job, nullptr);
            if (!account_.cancelled()) owned();
          });
          std::unique_lock lock(mutex_);
          --jobs_;
          woken_ = true;
          Proceed(lock);
        },
        Length());
  }

  void AddTimes(double compile_seconds, double solve_seconds) override {
    const std::lock_guard lock(mutex_);
    record_.compile_seconds += compile_seconds;
    record_.solve_seconds += solve_seconds;
  }

  Resources& server() const override { return resources_; }

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  static double Seconds(Clock::duration d) { return std::chrono::duration<double>(d).count(); }

  // gRPC frees the bytes on a thread of its own, so the server allocates them, and the request is
  // charged by hand.
  void Queue(const grpc::Slice& message) {
    grpc::ByteBuffer bytes(&message, 1);
    Lock lock(mutex_);
    if (client_gone_) return;
    record_.bytes_sent += message.size();
    account_.Charge(static_cast<std::int64_t>(message.size())).IgnoreError();
    outbox_.emplace_back().Swap(&bytes);
    Proceed(lock);
  }

  // Only notes the wish. Resume() acts on it once the coroutine is safely off the thread.
  void Suspend(std::coroutine_handle<> handler, const Wish& wish) override {
    handler_ = handler;
    pause_ = wish;
  }
  Lane lane() const override { return pause_.lane; }
  bool read_message() const override { return received_; }

  base::WorkerPool::Length Length() {
    using enum base::WorkerPool::Length;
    return compute_.seconds() < kShortRequestSeconds ? kShort : kLong;
  }

  void Schedule() {
    queued_at_ = Clock::now();
    resources_.pool(pause_.lane).Submit([this] { Resume(); }, Length());
  }

  void OnAccount(const auto& work) {
    const base::WorkingFor working(&account_);
    compute_.AddThreads(1);
    try {
      work();
    } catch (const std::exception&) {
      account_.Cancel(base::StatusOfCurrentException());
    }
    compute_.AddThreads(-1);
  }

  void Resume() {
    record_.queue_seconds += Seconds(Clock::now() - queued_at_);
    const Lane here = pause_.lane;
    while (true) {
      if (pause_.read_into != nullptr && !account_.cancelled()) ParseIncoming();
      Lock lock(mutex_);
      if (account_.cancelled()) {
        parked_ = jobs_ > 0;  // They may use the handler's locals.
        if (parked_) return;
        lock.unlock();
        return End(account_.reason());
      }
      if (pause_.until.has_value()) woken_ = false;
      // A worker's turn is short, so its messages can wait for the end and go in one packet.
      corked_ = here == Lane::kSliced;
      lock.unlock();

      OnAccount([this] { handler_.resume(); });
      if (task_->done()) return End(task_->status());

      if (pause_.until) admission_.InspectAt(*this, *pause_.until);
      lock.lock();
      corked_ = false;
      Proceed(lock);
      if (pause_.read_into != nullptr && !has_incoming_) {
        // After the write, which grants the client its window. A read would send a packet for that.
        if (lock.owns_lock()) lock.unlock();
        BeginRead();
      }
      if (!lock.owns_lock()) lock.lock();
      parked_ = !MayGoOn();
      if (parked_) return;
      lock.unlock();
      // With nobody waiting, staying on this thread saves a wake-up and keeps the caches warm.
      if (pause_.lane != here || resources_.pool(here).queued() > 0) return Schedule();
    }
  }

  void BeginRead() {
    {
      const std::lock_guard lock(mutex_);
      reading_ = true;
      if (!writing_) client_due_since_ = Clock::now();
    }
    has_incoming_ = true;
    StartRead(&incoming_);
  }

  void ParseIncoming() {
    has_incoming_ = false;
    {
      const std::lock_guard lock(mutex_);
      // Only a drain resumes a handler whose read is under way.
      gave_up_reading_ = reading_;
      received_ = !reading_ && read_message_;
    }
    if (!received_) return;
    OnAccount([this] {
      base::Reservation raw;
      raw.Resize(static_cast<std::int64_t>(incoming_.Length()));
      const absl::Status status = Parse(incoming_, *pause_.read_into);
      if (!status.ok()) account_.Cancel(status);
    });
    incoming_.Clear();
  }

  // By value, since the task may own the status.
  void End(absl::Status status) {
    OnAccount([this] { task_.reset(); });
    account_.Cancel();  // For jobs that the handler has left behind.
    Lock lock(mutex_);
    result_ = std::move(status);
    corked_ = false;
    Proceed(lock);
  }

  bool MayGoOn() const {
    if (account_.cancelled()) return jobs_ == 0;
    const bool gives_up = gave_up_reading_ || (pause_.ends_at_drain && resources_.draining);
    if (reading_ && !gives_up) return false;
    // With one message in flight, the next can be computed meanwhile.
    if (outbox_.size() > 1) return false;
    return !pause_.until.has_value() || woken_ || Clock::now() >= *pause_.until;
  }

  void Unpark() {
    if (!parked_ || !MayGoOn()) return;
    parked_ = false;
    Schedule();
  }

  // Does whatever has become possible.
  void Proceed(Lock& lock) {
    Unpark();
    if (writing_ || corked_ || finished_) return;
    const bool is_over = result_.has_value() && jobs_ == 0;
    // gRPC's transport within a process drops a message that is sent together with the status.
    if (is_over && outbox_.size() <= (in_process_ ? 0 : 1)) return SendStatus(lock);
    if (outbox_.empty()) return;
    writing_ = true;
    client_due_since_ = Clock::now();
    grpc::WriteOptions options;
    // gRPC would never finish a first write that waits for more, since it carries the headers.
    if (std::exchange(has_written_, true) && outbox_.size() > 1) options.set_buffer_hint();
    const grpc::ByteBuffer& message = outbox_.front();
    lock.unlock();
    StartWrite(&message, options);
  }

  // With the last message, if one is left.
  void SendStatus(Lock& lock) {
    finished_ = writing_ = true;
    client_due_since_ = Clock::now();
    if (client_gone_ && result_->ok()) result_ = account_.reason();
    lock.unlock();
    const convert::WireStatus wire = convert::ToWire(*result_, *route_.method->input_type());
    grpc::Status status(static_cast<grpc::StatusCode>(result_->code()), wire.message, wire.details);
    if (outbox_.empty()) return Finish(std::move(status));
    StartWriteAndFinish(&outbox_.front(), {}, std::move(status));
  }

  void Inspect(Clock::time_point now) override {
    if (compute_.seconds() > limits().compute_seconds) {
      account_.Cancel(absl::InvalidArgumentError(
          absl::StrCat("the request's compute time is over the server's limit of ",
                       limits().compute_seconds, " seconds (--max-compute-seconds)")));
    }
    const std::lock_guard lock(mutex_);
    const bool place_is_wanted = resources_.last_refusal.load() > client_due_since_;
    const double patience = writing_ && !place_is_wanted ? PatienceWithReader(accepted_bytes_) : 1;
    if ((reading_ || writing_) &&
        Seconds(now - client_due_since_) > patience * limits().idle_seconds) {
      client_due_since_ = now;
      CutOff(absl::DeadlineExceededError(absl::StrCat(
          "the client has ", writing_ ? "read" : "sent", " nothing for ", limits().idle_seconds,
          " seconds, which is the server's limit (--max-idle-seconds)")));
    }
    Unpark();
  }

  // A status cannot pass the messages that the client does not read, so the stream is reset.
  void CutOff(const absl::Status& reason) {
    account_.Cancel(reason);
    if (!writing_) return;
    grpc_call* const call = context_.c_call();
    grpc_call_ref(call);
    resources_.workers.Submit([call, message = std::string(reason.message())] {
      grpc_call_cancel_with_status(call, GRPC_STATUS_DEADLINE_EXCEEDED, message.c_str(), nullptr);
      grpc_call_unref(call);
    });
  }

  void Stop(const absl::Status& reason) override {
    account_.Cancel(reason);
    const std::lock_guard lock(mutex_);
    Unpark();
  }

  void OnReadDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    reading_ = false;
    read_message_ = ok;
    Unpark();
  }

  void OnWriteDone(bool ok) override {
    if (!ok) account_.Cancel();
    Lock lock(mutex_);
    writing_ = false;
    account_.Charge(-static_cast<std::int64_t>(outbox_.front().Length())).IgnoreError();
    accepted_bytes_ += outbox_.front().Length();
    outbox_.pop_front();
    if (!ok) {
      client_gone_ = true;
      outbox_.clear();
    }
    Proceed(lock);
  }

  void OnCancel() override {
    const bool late = context_.deadline() <= std::chrono::system_clock::now();
    Stop(late ? absl::DeadlineExceededError("the deadline has passed")
              : absl::CancelledError("the request was cancelled"));
  }

  void OnDone() override {
    if (absl::IsResourceExhausted(*result_)) resources_.last_refusal = Clock::now();
    record_.status = result_->code();
    record_.total_seconds = Seconds(Clock::now() - arrived_at_);
    LogRequest(record_);
    resources_.on_request_done(record_);
    admission_.Release(*this);
    delete this;
  }

  const Route& route_;
  grpc::CallbackServerContext& context_;
  const bool in_process_;
  Admission& admission_;
  Resources& resources_;
  // Cancelled when the client cancels or vanishes, its deadline passes, the server stops, or the
  // request has used up its compute time or its memory.
  base::Account account_;
  ComputeClock compute_;
  RequestRecord record_;
  const Clock::time_point arrived_at_ = Clock::now();
  Clock::time_point queued_at_;

  std::optional<Task> task_;
  std::coroutine_handle<> handler_;  // The innermost coroutine, where the task goes on.
  Wish pause_;
  grpc::ByteBuffer incoming_;
  bool has_incoming_ = false;  // A read has begun, and is not yet handed over.
  bool received_ = false;      // What was last handed over is a message.

  std::mutex mutex_;
  bool parked_ = false;
  bool woken_ = false;
  int jobs_ = 0;
  bool reading_ = false;
  bool gave_up_reading_ = false;
  bool read_message_ = false;  // The last read gave a message, not the stream's end.
  std::deque<grpc::ByteBuffer> outbox_;
  std::size_t accepted_bytes_ = 0;  // By the client's buffers, whether or not it has read them.
  bool corked_ = false;
  bool has_written_ = false;
  bool writing_ = false;                // The outbox's front, or the status.
  Clock::time_point client_due_since_;  // While reading or writing.
  bool client_gone_ = false;
  std::optional<absl::Status> result_;
  bool finished_ = false;
};

}  // namespace

RawReactor* StartCall(const Route& route, grpc::CallbackServerContext& context, bool in_process,
                      const absl::Status& welcome, Admission& admission, Resources& resources) {
  auto* reactor = new Reactor(route, context, in_process, admission, resources);
  // gRPC holds back whatever is asked of a reactor until it has been returned.
  reactor->Start(welcome);
  return reactor;
}

}  // namespace malkus::service
