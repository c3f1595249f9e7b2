#include "server/service/reactor.h"

#include <google/protobuf/message.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "server/service/errors.h"
#include "server/service/log.h"

namespace malkus::service {
namespace {

using Serializer = grpc::SerializationTraits<google::protobuf::Message>;

// A request counts as short, and goes ahead of long ones, until it has had this much time.
constexpr double kShortRequestSeconds = 0.002;

// The handler is in one of four places: in a pool's queue, running, waiting for a read, or
// parked until a write ends. Whoever takes it from there has it alone, so only the outbox, which
// gRPC's threads also touch, needs the lock. gRPC is never called under that lock.
class Reactor final : public Call, public RawReactor {
 public:
  Reactor(std::string_view method, Admission& admission, Resources& resources)
      : admission_(admission), resources_(resources) {
    static std::atomic<std::uint64_t> requests = 0;
    record_.id = ++requests;
    record_.method = method;
  }

  void Start(const Route& route, const absl::Status& credentials) {
    const absl::Status admitted = credentials.ok() ? admission_.Admit(ticket_) : credentials;
    if (!admitted.ok()) return End(admitted);
    task_.emplace(route.handler(*this));
    handler_ = task_->start();
    lane_ = route.lane;
    // Every handler begins by reading, so it needs no thread until the first message is here.
    StartRead(&incoming_);
  }

  void Send(const google::protobuf::Message& response) override {
    // One allocation and one copy. gRPC's own serialiser would cut the bytes into blocks.
    grpc::Slice bytes(response.ByteSizeLong());
    response.SerializeWithCachedSizesToArray(const_cast<std::uint8_t*>(bytes.begin()));
    std::unique_lock lock(mutex_);
    if (client_gone_) return;
    record_.bytes_sent += bytes.size();
    const grpc::ByteBuffer& message = outbox_.emplace_back(&bytes, 1);
    if (outbox_.size() > 1) return;
    lock.unlock();
    StartWrite(&message);
  }

  void AddTimes(double compile_seconds, double solve_seconds) override {
    record_.compile_seconds += compile_seconds;
    record_.solve_seconds += solve_seconds;
  }

  const runtime::Cancellation& cancellation() const override { return ticket_.cancellation; }
  Resources& server() const override { return resources_; }

 private:
  using Clock = std::chrono::steady_clock;

  static double Seconds(Clock::duration d) { return std::chrono::duration<double>(d).count(); }

  // Only notes the wish. Resume() acts on it once the coroutine is safely off the thread.
  void Suspend(std::coroutine_handle<> handler, Lane lane,
               google::protobuf::Message* into) override {
    handler_ = handler;
    lane_ = lane;
    read_into_ = into;
  }
  Lane lane() const override { return lane_; }
  bool read_message() const override { return read_message_; }

  void Schedule() {
    using enum runtime::WorkerPool::Length;
    queued_at_ = Clock::now();
    resources_.pool(lane_).Submit(
        [this] { Resume(); }, ticket_.compute.seconds() < kShortRequestSeconds ? kShort : kLong);
  }

  void Resume() {
    record_.queue_seconds += Seconds(Clock::now() - queued_at_);
    const Lane here = lane_;
    while (true) {
      if (read_into_ != nullptr) ParseIncoming();
      if (ticket_.cancellation.requested()) return End(ticket_.cancellation.status());

      ticket_.compute.Start(Clock::now());
      handler_.resume();
      ticket_.compute.Stop(Clock::now());

      if (task_->done()) return End(task_->status());
      if (read_into_ != nullptr) {
        if (!read_done_) return StartRead(&incoming_);
      } else if (ParkIfClientIsBehind()) {
        return;
      }
      // With nobody waiting, staying on this thread saves a wake-up and keeps the caches warm.
      if (lane_ != here || resources_.pool(here).queued() > 0) return Schedule();
    }
  }

  void ParseIncoming() {
    read_done_ = false;
    if (!read_message_ || Serializer::Deserialize(&incoming_, read_into_).ok()) return;
    ticket_.cancellation.Cancel(absl::InvalidArgumentError(
        "the request is not a valid " + read_into_->GetTypeName() +
        ": it is damaged, holds text that is not UTF-8, or nests more than 100 messages"));
  }

  bool ParkIfClientIsBehind() {
    const std::lock_guard lock(mutex_);
    // With one message in flight, the next can be computed meanwhile.
    parked_ = outbox_.size() > 1;
    return parked_;
  }

  // By value, since the task may own the status.
  void End(absl::Status status) {
    task_.reset();
    std::unique_lock lock(mutex_);
    result_ = std::move(status);
    if (!outbox_.empty()) return;
    lock.unlock();
    SendStatus();
  }

  // After this, the reactor may be deleted at any moment.
  void SendStatus() {
    if (client_gone_ && result_->ok()) result_ = ticket_.cancellation.status();
    const WireStatus wire = ToWire(*result_);
    Finish(
        grpc::Status(static_cast<grpc::StatusCode>(result_->code()), wire.message, wire.details));
  }

  void OnReadDone(bool ok) override {
    read_done_ = true;
    read_message_ = ok;
    Schedule();
  }

  void OnWriteDone(bool ok) override {
    if (!ok) ticket_.cancellation.Cancel();
    std::unique_lock lock(mutex_);
    outbox_.pop_front();
    if (!ok) {
      client_gone_ = true;
      outbox_.clear();
    }
    const grpc::ByteBuffer* next = outbox_.empty() ? nullptr : &outbox_.front();
    const bool wake = outbox_.size() <= 1 && std::exchange(parked_, false);
    const bool finish = next == nullptr && result_.has_value();
    lock.unlock();
    if (wake) Schedule();
    if (next != nullptr) StartWrite(next);
    if (finish) SendStatus();
  }

  // A pending read or write now fails, which wakes a handler that waits for it.
  void OnCancel() override { ticket_.cancellation.Cancel(); }

  void OnDone() override {
    record_.status = result_->code();
    record_.total_seconds = Seconds(Clock::now() - arrived_at_);
    LogRequest(record_);
    admission_.Release(ticket_);
    delete this;
  }

  Admission& admission_;
  Resources& resources_;
  Ticket ticket_;
  RequestRecord record_;
  const Clock::time_point arrived_at_ = Clock::now();
  Clock::time_point queued_at_;

  std::optional<Task> task_;
  std::coroutine_handle<> handler_;  // The innermost coroutine, where the task goes on.
  Lane lane_ = Lane::kSliced;
  grpc::ByteBuffer incoming_;
  google::protobuf::Message* read_into_ = nullptr;  // Set while the handler waits in Read().
  bool read_done_ = false;                          // A read has ended and is not yet handed over.
  bool read_message_ = false;                       // It gave a message, not the stream's end.

  std::mutex mutex_;
  std::deque<grpc::ByteBuffer> outbox_;  // The front is being written.
  bool parked_ = false;
  bool client_gone_ = false;
  std::optional<absl::Status> result_;
};

}  // namespace

RawReactor* StartCall(std::string_view method, const Route& route, const absl::Status& credentials,
                      Admission& admission, Resources& resources) {
  auto* reactor = new Reactor(method, admission, resources);
  // gRPC holds back whatever is asked of a reactor until it has been returned.
  reactor->Start(route, credentials);
  return reactor;
}

}  // namespace malkus::service
