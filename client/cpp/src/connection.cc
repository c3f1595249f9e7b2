#include "malkus/connection.h"

#include <fcntl.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <random>
#include <unordered_set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "malkus/v1/errors.pb.h"

namespace malkus::client {
namespace {

using google::protobuf::Message;
using Deadline = std::chrono::system_clock::time_point;

absl::Status FromGrpc(const grpc::Status& wire) {
  // gRPC refuses a large message before the server sees it, with the code that means "busy".
  if (wire.error_code() == grpc::RESOURCE_EXHAUSTED &&
      absl::StartsWith(wire.error_message(), "Received message larger than max")) {
    return absl::InvalidArgumentError(
        absl::StrCat("the request is over the server's limit in bytes (--max-request-bytes): ",
                     wire.error_message()));
  }
  absl::Status status(static_cast<absl::StatusCode>(wire.error_code()), wire.error_message());
  v1::ErrorStatus details;
  if (details.ParseFromString(wire.error_details())) {
    for (const auto& detail : details.details()) {
      status.SetPayload(detail.type_url(), absl::Cord(detail.value()));
    }
  }
  return status;
}

absl::Status CheckOptions(const ConnectionOptions& options) {
  if (!std::ranges::all_of(options.token, absl::ascii_isprint)) {
    return absl::InvalidArgumentError("a token is one line of printable ASCII");
  }
  if (options.timeout.has_value() && !(options.timeout->count() > 0)) {
    return absl::InvalidArgumentError("the timeout must be positive");
  }
  if (options.tls.has_value() && options.tls->certificate.empty() != options.tls->key.empty()) {
    return absl::InvalidArgumentError("a client certificate and its key must be given together");
  }
  return absl::OkStatus();
}

bool IsOnThisMachine(const std::string& address) {
  return std::ranges::any_of(std::array{"unix:", "127.", "localhost:", "[::1]:"},
                             [&](const char* prefix) { return address.starts_with(prefix); });
}

grpc::ChannelArguments CommonArguments(bool on_this_machine) {
  grpc::ChannelArguments arguments;
  // A unary answer about a very large model can pass gRPC's 4 MiB.
  arguments.SetMaxReceiveMessageSize(-1);
  // This library retries by itself, so gRPC need not keep a copy of each request.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // gRPC widens its window to what arrives during one ping, which a long link needs. Without such a
  // link it only measures the reader's pauses, and buffers tens of megabytes for nothing.
  if (on_this_machine) {
    arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 << 20);
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 1 << 20);
  }
  return arguments;
}

// One attempt at a call of any shape, with one operation pending at a time.
class Attempt {
 public:
  Attempt() = default;
  ~Attempt() {
    queue_.Shutdown();
    Wait();
  }

  grpc::ClientContext& context() { return context_; }

  bool Start(const std::shared_ptr<grpc::Channel>& channel, const std::string& path) {
    stream_ = grpc::GenericStub(channel).PrepareCall(&context_, path, &queue_);
    stream_->StartCall(this);
    return Wait();
  }

  bool Write(const Message& request, bool last) {
    grpc::Slice bytes(request.ByteSizeLong());
    request.SerializeWithCachedSizesToArray(const_cast<std::uint8_t*>(bytes.begin()));
    grpc::WriteOptions options;
    if (last) options.set_last_message();
    stream_->Write(grpc::ByteBuffer(&bytes, 1), options, this);
    return Wait();
  }

  void WritesDone() {
    stream_->WritesDone(this);
    Wait();
  }

  // False at the end of the stream.
  absl::StatusOr<bool> Read(Message& response) {
    grpc::ByteBuffer bytes;
    stream_->Read(&bytes, this);
    if (!Wait()) return false;
    if (grpc::SerializationTraits<Message>::Deserialize(&bytes, &response).ok()) return true;
    return absl::InternalError("the server's answer is not a valid " + response.GetTypeName());
  }

  absl::Status Finish() {
    grpc::Status status;
    stream_->Finish(&status, this);
    Wait();
    return FromGrpc(status);
  }

 private:
  bool Wait() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
};

}  // namespace

class Connection::Channel {
 public:
  // Writes an attempt's requests. A write that fails is no error here: Finish() will say why.
  using Writer = std::function<absl::Status(Attempt&)>;

  Channel(std::shared_ptr<grpc::Channel> channel, ConnectionOptions options)
      : channel_(std::move(channel)), options_(std::move(options)) {}

  absl::Status Call(const std::string& method, const Writer& write, Message& response,
                    const std::function<absl::Status()>& on_response) {
    const std::string path = "/malkus.v1." + method;
    const Deadline deadline = NewDeadline();
    for (int retry = 0;; ++retry) {
      Attempt attempt;
      attempt.context().set_deadline(deadline);
      if (!options_.token.empty()) {
        attempt.context().AddMetadata("authorization", "Bearer " + options_.token);
      }
      const Registration registration(*this, attempt.context());

      bool answered = false;
      absl::Status local = attempt.Start(channel_, path) ? write(attempt) : absl::OkStatus();
      while (local.ok()) {
        const absl::StatusOr<bool> read = attempt.Read(response);
        if (read.ok() && !*read) break;
        answered = true;
        local = read.ok() ? on_response() : read.status();
      }
      if (!local.ok()) attempt.context().TryCancel();
      absl::Status remote = attempt.Finish();
      if (!local.ok()) return local;
      const bool may_retry = !answered && retry < options_.busy_retries;
      if (!absl::IsResourceExhausted(remote) || !may_retry) return remote;
      Pause(retry, deadline);
    }
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    for (grpc::ClientContext* call : calls_) call->TryCancel();
    closing_.notify_all();
  }

 private:
  // Lets Close() reach a call.
  class Registration {
   public:
    Registration(Channel& channel, grpc::ClientContext& call) : channel_(channel), call_(call) {
      const std::lock_guard lock(channel_.mutex_);
      channel_.calls_.insert(&call_);
      if (channel_.closed_) call_.TryCancel();
    }
    ~Registration() {
      const std::lock_guard lock(channel_.mutex_);
      channel_.calls_.erase(&call_);
    }

   private:
    Channel& channel_;
    grpc::ClientContext& call_;
  };

  Deadline NewDeadline() const {
    // Any longer would overflow the clock.
    constexpr std::chrono::years kForEver(100);
    if (!options_.timeout.has_value() || *options_.timeout > kForEver) return Deadline::max();
    return std::chrono::system_clock::now() +
           std::chrono::duration_cast<Deadline::duration>(*options_.timeout);
  }

  // The jitter keeps clients that were refused together from returning together.
  void Pause(int retry, Deadline deadline) {
    const int mean_ms = std::min(50 << std::min(retry, 6), 2'000);
    std::random_device random;
    const std::chrono::milliseconds pause(
        std::uniform_int_distribution(mean_ms / 2, mean_ms * 3 / 2)(random));
    std::unique_lock lock(mutex_);
    closing_.wait_until(lock, std::min(deadline, std::chrono::system_clock::now() + pause),
                        [this] { return closed_; });
  }

  const std::shared_ptr<grpc::Channel> channel_;
  const ConnectionOptions options_;
  std::mutex mutex_;
  std::condition_variable closing_;
  std::unordered_set<grpc::ClientContext*> calls_;
  bool closed_ = false;
};

Connection::Connection(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}

absl::StatusOr<Connection> Connection::Open(const std::string& address,
                                            const ConnectionOptions& options) {
  if (address.empty()) return absl::InvalidArgumentError("the server's address is empty");
  if (absl::Status status = CheckOptions(options); !status.ok()) return status;
  grpc::ChannelArguments arguments = CommonArguments(IsOnThisMachine(address));
  // A name with several addresses is a set of replicas.
  arguments.SetLoadBalancingPolicyName("round_robin");
  // A server that has vanished during a call is found within 50 s.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  const auto credentials =
      options.tls.has_value()
          ? grpc::SslCredentials({.pem_root_certs = options.tls->root_certificates,
                                  .pem_private_key = options.tls->key,
                                  .pem_cert_chain = options.tls->certificate})
          : grpc::InsecureChannelCredentials();
  return Connection(std::make_shared<Channel>(
      grpc::CreateCustomChannel(address, credentials, arguments), options));
}

absl::StatusOr<Connection> Connection::Adopt(int socket, const ConnectionOptions& options) {
  if (absl::Status status = CheckOptions(options); !status.ok()) return status;
  if (fcntl(socket, F_GETFD) < 0) return absl::InvalidArgumentError("the socket is not open");
  return Connection(
      std::make_shared<Channel>(grpc::CreateCustomInsecureChannelFromFd(
                                    "localhost", socket, CommonArguments(/*on_this_machine=*/true)),
                                options));
}

absl::Status Connection::Stream(const std::string& method, const Message& request,
                                Message& response,
                                const std::function<absl::Status()>& on_response) const {
  const auto write = [&](Attempt& attempt) {
    attempt.Write(request, /*last=*/true);
    return absl::OkStatus();
  };
  return channel_->Call(method, write, response, on_response);
}

absl::Status Connection::Upload(
    const std::string& method, const Message& request,
    const std::function<absl::StatusOr<bool>(std::size_t)>& next_request, Message& response,
    const std::function<absl::Status()>& on_response) const {
  const auto write = [&](Attempt& attempt) {
    for (std::size_t index = 0;; ++index) {
      const absl::StatusOr<bool> more = next_request(index);
      if (!more.ok()) return more.status();
      if (!*more) attempt.WritesDone();
      if (!*more || !attempt.Write(request, /*last=*/false)) return absl::OkStatus();
    }
  };
  return channel_->Call(method, write, response, on_response);
}

void Connection::Close() const { channel_->Close(); }

}  // namespace malkus::client
