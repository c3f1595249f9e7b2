#include "server/service/gateway/relay.h"

#include <google/protobuf/descriptor.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "server/base/account.h"
#include "server/base/limits.h"
#include "server/service/gateway/json.h"
#include "server/service/gateway/protocol.h"

namespace malkus::gateway {
namespace {

using Method = google::protobuf::MethodDescriptor;

// A stream's message, as JSON too, is smaller than this. Only larger ones are charged to the memory
// budget, so that a full budget cuts no stream. The number of connections bounds the rest.
constexpr std::size_t kStreamedBytes = std::size_t{1} << 20;

std::string PathOf(const Method& method) {
  return absl::StrCat("/", method.service()->full_name(), "/", method.name());
}

// For a status that says more in HTTP than its code does. A stream's is always 200.
Response WithStatus(int status, Response error) {
  if (error.status != 200) error.status = status;
  return error;
}

}  // namespace

// One message at a time passes from the backend through a converter to the socket, and only then
// is the next read. So one thread at a time has the call, and it needs no lock.
class Relay::Call final : public Exchange,
                          public grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>,
                          public std::enable_shared_from_this<Call> {
 public:
  Call(Relay& relay, const Method& method, const Protocol& protocol, const Request& request,
       std::optional<std::chrono::microseconds> timeout)
      : relay_(relay),
        backend_(relay.backend_),
        method_(method),
        protocol_(protocol),
        expected_bytes_(request.content_length),
        deadline_(timeout ? Clock::now() + *timeout : Clock::time_point::max()) {
    // It has passed the check, so it is a token or the server wants none. gRPC aborts on metadata
    // that is not printable.
    const std::string authorization(request.header("authorization"));
    if (!authorization.empty() && std::ranges::all_of(authorization, absl::ascii_isprint))
      context_.AddMetadata("authorization", authorization);
    if (timeout) context_.set_deadline(std::chrono::system_clock::now() + *timeout);
    const std::lock_guard lock(relay_.mutex_);
    ++relay_.calls_;
  }

  // Once the count is down, the budget may go.
  ~Call() override {
    upload_.reset();
    large_response_.reset();
    const std::lock_guard lock(relay_.mutex_);
    if (--relay_.calls_ == 0) relay_.no_calls_.notify_all();
  }

  std::optional<Response> Take(std::string_view bytes) override {
    const std::size_t limit = protocol_.BodyBytes(backend_.max_request_bytes);
    const std::size_t size = body_.size() + bytes.size();
    if (expected_bytes_.value_or(size) > limit) return WithStatus(413, Refuse(TooLarge()));
    if (size > body_.capacity()) {
      // What has come is charged, not what is promised, so a claim alone takes no room from others.
      const std::size_t capacity = std::min<std::size_t>(2 * size, expected_bytes_.value_or(limit));
      const absl::Status room =
          upload_->Charge(static_cast<std::int64_t>(capacity - body_.capacity()));
      if (!room.ok()) return Refuse(room);
      std::string larger;
      larger.reserve(capacity);
      body_ = std::move(larger += body_);
    }
    body_ += bytes;
    return std::nullopt;
  }

  Response TimedOut() override {
    return WithStatus(408, Refuse(absl::DeadlineExceededError(
                               "the request's body came too slowly (--http-timeout-seconds)")));
  }

  void Answer(Deliver deliver) override {
    deliver_ = std::move(deliver);
    relay_.ConverterFor(body_.size()).Submit([self = shared_from_this()] { self->Start(); });
  }

  void Cancel() override {
    cancelled_ = true;
    if (const auto upload = upload_while_open_.lock()) upload->Cancel();
    context_.TryCancel();
  }

 private:
  using Clock = std::chrono::steady_clock;
  // gRPC does not end the call while this exists, so whoever has it may read.
  using Hold = std::shared_ptr<Call>;

  absl::Status TooLarge() const {
    return base::OverLimit("the request's size in bytes", backend_.max_request_bytes,
                           "--max-request-bytes");
  }

  Response Refuse(const absl::Status& status) {
    std::string().swap(body_);
    upload_.reset();
    backend_.on_refusal(method_.name(), status.code());
    return protocol_.End(status, "", /*first=*/true);
  }

  void Start() {
    absl::StatusOr<std::string> message = Decode();
    if (message.ok() && std::ssize(*message) > backend_.max_request_bytes) message = TooLarge();
    if (!message.ok()) return deliver_(Refuse(message.status()));
    upload_.reset();
    // The slice takes the bytes over, which saves a copy of what may be many megabytes.
    auto* bytes = new std::string(*std::move(message));
    const grpc::Slice slice(
        bytes->data(), bytes->size(), [](void* owned) { delete static_cast<std::string*>(owned); },
        bytes);
    request_ = grpc::ByteBuffer(&slice, 1);
    until_done_ = shared_from_this();
    grpc::GenericStub(backend_.channel).PrepareBidiStreamingCall(&context_, path_, {}, this);
    StartWriteLast(&request_, {});
    AddHold();
    Read(Hold(this, [](Call* call) { call->RemoveHold(); }));
    StartCall();
  }

  absl::StatusOr<std::string> Decode() try {
    const base::WorkingFor working(upload_.get());
    absl::StatusOr<std::string> message = protocol_.Unwrap(std::move(body_));
    if (!message.ok() || !protocol_.json()) return message;
    return FromJson(method_.input_type()->full_name(), *message, deadline_);
  } catch (const std::exception&) {
    return base::StatusOfCurrentException();
  }

  void Read(Hold hold) {
    hold_ = std::move(hold);
    StartRead(&response_);
  }

  void OnWriteDone(bool) override { request_.Clear(); }

  void OnReadDone(bool ok) override {
    const Hold hold = std::move(hold_);
    if (!ok) return;
    std::vector<grpc::Slice> slices;
    (void)response_.Dump(&slices);  // Fails only for a buffer that was never filled.
    std::string message;
    message.reserve(response_.Length() + 8);  // With room for an envelope.
    for (const grpc::Slice& slice : slices) {
      message.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
    }
    response_.Clear();
    if (!protocol_.json()) return Forward(std::move(message), hold);
    base::WorkerPool& converter = relay_.ConverterFor(message.size());
    converter.Submit([this, hold, message = std::move(message)] {
      if (!cancelled_) Forward(ToJson(method_.output_type()->full_name(), message), hold);
    });
  }

  void Forward(absl::StatusOr<std::string> message, const Hold& hold) {
    large_response_.reset();
    failure_ = message.status();
    if (message.ok() && message->size() > kStreamedBytes) {
      failure_ = large_response_.emplace(*backend_.memory).Charge(std::ssize(*message));
    }
    if (!failure_.ok()) return context_.TryCancel();
    Response part = protocol_.Wrap(*std::move(message));
    if (protocol_.sends_whole()) {
      whole_ = std::move(part);
      return Read(hold);
    }
    responding_ = true;
    part.ask_for_next = [hold] { hold->Read(hold); };
    deliver_(std::move(part));
  }

  void OnDone(const grpc::Status& end) override {
    const std::shared_ptr<Call> self = std::move(until_done_);
    const absl::Status status(static_cast<absl::StatusCode>(end.error_code()), end.error_message());
    if (!failure_.ok()) return deliver_(protocol_.End(failure_, "", !responding_));
    if (status.ok() && protocol_.sends_whole()) return deliver_(std::move(whole_));
    deliver_(protocol_.End(status, end.error_details(), !responding_));
  }

  Relay& relay_;
  const Backend& backend_;
  const Method& method_;
  const Protocol protocol_;
  const std::optional<std::uint64_t> expected_bytes_;
  const Clock::time_point deadline_;
  const std::string path_ = PathOf(method_);
  grpc::ClientContext context_;
  std::shared_ptr<Call> until_done_;
  Hold hold_;  // While a read is pending.
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
  std::atomic<bool> cancelled_ = false;
  Deliver deliver_;
  std::string body_;
  // Pays for the body and its conversion. The server charges for the message from then on.
  std::shared_ptr<base::Account> upload_ = std::make_shared<base::Account>(*backend_.memory);
  const std::weak_ptr<base::Account> upload_while_open_ = upload_;
  std::optional<base::Account> large_response_;
  Response whole_;
  bool responding_ = false;
  absl::Status failure_;  // Why the gateway cancelled the call, if it did.
};

Relay::Relay(const Backend& backend) : backend_(backend) {
  for (const Method* method : backend.methods) methods_[PathOf(*method)] = method;
}

Relay::~Relay() {
  std::unique_lock lock(mutex_);
  no_calls_.wait(lock, [this] { return calls_ == 0; });
}

std::optional<Reply> Relay::Handle(const Request& request) {
  const auto found = methods_.find(request.path);
  if (found == methods_.end()) return std::nullopt;
  const Method& method = *found->second;
  const bool streams = method.server_streaming();
  const std::optional<Protocol> protocol = Protocol::Choose(request, streams);
  const auto refusal = [&](const absl::Status& status) {
    backend_.on_refusal(method.name(), status.code());
    return protocol ? protocol->End(status, "", /*first=*/true) : ErrorResponse(status);
  };

  // First, so that no stranger's body is ever kept.
  if (const absl::Status status = backend_.authorize(request.header("authorization"));
      !status.ok()) {
    return Reply{refusal(status)};
  }
  if (request.method != "POST") {
    return Reply{TextResponse(405, "an RPC is called with POST"), {{"allow", "POST"}}};
  }
  if (!protocol) {
    const std::string choices = Protocol::Choices(streams);
    const absl::Status status = absl::InvalidArgumentError(
        absl::StrCat(method.name(),
                     " needs one of these content types (curl --json sets the first): ", choices));
    return Reply{WithStatus(415, refusal(status)), {{"accept-post", choices}}};
  }
  if (method.client_streaming()) {
    return Reply{refusal(absl::UnimplementedError(
        absl::StrCat(method.name(), " takes a stream of requests, which only gRPC carries")))};
  }
  const auto timeout = protocol->ReadHeaders(request);
  if (!timeout.ok()) return Reply{refusal(timeout.status())};
  return Reply{std::make_shared<Call>(*this, method, *protocol, request, *timeout)};
}

base::WorkerPool& Relay::ConverterFor(std::size_t bytes) {
  if (bytes <= std::size_t{16} << 10) return small_;
  return bytes <= kStreamedBytes ? medium_ : large_;
}

}  // namespace malkus::gateway
