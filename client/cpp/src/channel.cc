#include "client/cpp/src/channel.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <random>
#include <unordered_set>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/src/addresses.h"
#include "client/cpp/src/poller.h"
#include "client/cpp/src/this_machine.h"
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

// One address, and the way to it.
struct Link {
  std::string address;
  std::shared_ptr<grpc::Channel> channel;
  std::shared_ptr<const void> poller;
};

// `authority` is the server's name, if the address is not.
Link Dial(const std::string& address, const ConnectionOptions& options,
          const std::string& authority = "") {
  const bool on_this_machine = IsOnThisMachine(address);
  grpc::ChannelArguments arguments = CommonArguments(on_this_machine);
  // gRPC sends even calls to loopback through https_proxy, and their token with them. It also knows
  // only the address, whereas no_proxy may list the name that the address was found under.
  if (on_this_machine || (!authority.empty() && IsListedAsNoProxy(authority))) {
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  }
  if (!authority.empty()) arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, authority);
  // A name with several addresses is a set of replicas.
  arguments.SetLoadBalancingPolicyName("round_robin");
  // Replicas come and go. By default gRPC waits up to 2 minutes before it tries a lost one again,
  // and 30 s before it looks the name up again.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1'000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 5'000);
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
  return {address, grpc::CreateCustomChannel(address, credentials, arguments), KeepPolling()};
}

enum class Requests : std::uint8_t { kOne, kMany };

// A report of progress can be given twice, unlike rows or results.
bool IsOnlyProgress(const Message& response) {
  const auto* progress = response.GetDescriptor()->FindFieldByName("progress");
  return progress != nullptr && progress->real_containing_oneof() != nullptr &&
         response.GetReflection()->HasField(response, progress);
}

// Parsing would free the last answer's submessage, such as a chunk of rows, and grow the next from
// nothing. If the new answer begins with the same field, its memory is kept.
bool ParseReusing(grpc::ByteBuffer& bytes, Message& response) {
  grpc::ProtoBufferReader reader(&bytes);
  google::protobuf::io::CodedInputStream input(&reader);
  const void* start = nullptr;
  int size = 0;
  const int tag =
      input.GetDirectBufferPointer(&start, &size) ? *static_cast<const std::uint8_t*>(start) : 0;
  constexpr int kLengthDelimited = 2;
  const auto* field = tag < 0x80 && tag % 8 == kLengthDelimited
                          ? response.GetDescriptor()->FindFieldByNumber(tag / 8)
                          : nullptr;
  const google::protobuf::Reflection& access = *response.GetReflection();
  const bool reuses = field != nullptr && field->message_type() != nullptr && !field->is_repeated();
  Message* const kept = reuses ? access.UnsafeArenaReleaseMessage(&response, field) : nullptr;
  response.Clear();
  if (kept != nullptr) {
    kept->Clear();
    access.UnsafeArenaSetAllocatedMessage(&response, kept, field);
  }
  return response.MergeFromCodedStream(&input) && input.ConsumedEntireMessage();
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

  bool Start(const std::shared_ptr<grpc::Channel>& channel, const std::string& path,
             Requests requests) {
    // A lone request goes in one packet with its headers. An upload first learns whether there is a
    // connection, since its data may come from a pipe.
    const bool corked = requests == Requests::kOne;
    context_.set_initial_metadata_corked(corked);
    stream_ = grpc::GenericStub(channel).PrepareCall(&context_, path, &queue_);
    stream_->StartCall(this);
    return corked || Wait();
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
    if (ParseReusing(bytes, response)) return true;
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

class GrpcChannel final : public Channel {
 public:
  GrpcChannel(std::vector<Link> links, ConnectionOptions options,
              Deadline last_deadline = Deadline::max())
      : links_(std::move(links)), options_(std::move(options)), last_deadline_(last_deadline) {}

  absl::Status Stream(const std::string& method, const Message& request, Message& response,
                      const std::function<absl::Status()>& on_response) override {
    const auto write = [&](Attempt& attempt) {
      attempt.Write(request, /*last=*/true);
      return absl::OkStatus();
    };
    return Call(method, Requests::kOne, write, response, on_response);
  }

  absl::Status Upload(const std::string& method, const Message& request,
                      const std::function<absl::StatusOr<bool>(std::size_t)>& next_request,
                      Message& response,
                      const std::function<absl::Status()>& on_response) override {
    const auto write = [&](Attempt& attempt) {
      for (std::size_t index = 0;; ++index) {
        const absl::StatusOr<bool> more = next_request(index);
        if (!more.ok()) return more.status();
        if (!*more) attempt.WritesDone();
        if (!*more || !attempt.Write(request, /*last=*/false)) return absl::OkStatus();
      }
    };
    return Call(method, Requests::kMany, write, response, on_response);
  }

  void Close() override {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    for (grpc::ClientContext* call : calls_) call->TryCancel();
    for (const std::weak_ptr<Channel>& each : replicas_) {
      if (const auto replica = each.lock()) replica->Close();
    }
    closing_.notify_all();
  }

  const std::string& address() const override { return links_.front().address; }

  std::vector<std::shared_ptr<Channel>> Replicas() override {
    std::vector<std::shared_ptr<Channel>> replicas;
    const auto add = [&, deadline = NewDeadline()](const Link& link) {
      replicas.push_back(std::make_shared<GrpcChannel>(std::vector{link}, options_, deadline));
    };
    for (const Link& link : links_) {
      const ResolvedName name = ResolveName(link.address);
      if (name.addresses.empty()) add(link);
      for (const std::string& each : name.addresses) add(Dial(each, options_, name.authority));
    }
    const std::lock_guard lock(mutex_);
    std::erase_if(replicas_, [](const auto& each) { return each.expired(); });
    for (const auto& replica : replicas) {
      if (closed_) replica->Close();
      replicas_.push_back(replica);
    }
    return replicas;
  }

 private:
  // Lets Close() reach a call.
  class Registration {
   public:
    Registration(GrpcChannel& channel, grpc::ClientContext& call) : channel_(channel), call_(call) {
      const std::lock_guard lock(channel_.mutex_);
      channel_.calls_.insert(&call_);
      if (channel_.closed_) call_.TryCancel();
    }
    ~Registration() {
      const std::lock_guard lock(channel_.mutex_);
      channel_.calls_.erase(&call_);
    }

   private:
    GrpcChannel& channel_;
    grpc::ClientContext& call_;
  };

  // Writes an attempt's requests. A write that fails is no error here: Finish() will say why.
  using Writer = std::function<absl::Status(Attempt&)>;

  absl::Status Call(const std::string& method, Requests requests, const Writer& write,
                    Message& response, const std::function<absl::Status()>& on_response) {
    const std::string path = "/malkus.v1." + method;
    const Deadline deadline = NewDeadline();
    std::size_t link = working_link_;
    std::size_t refusals = 0;  // Since the last pause.
    absl::Status busy;
    absl::Status lost;  // The first cause, which says more than a refused connection after it.
    for (int retry = 0;; link = (link + 1) % links_.size()) {
      Attempt attempt;
      attempt.context().set_deadline(deadline);
      if (!options_.token.empty()) {
        attempt.context().AddMetadata("authorization", "Bearer " + options_.token);
      }
      const Registration registration(*this, attempt.context());

      bool answered = false;
      absl::Status local =
          attempt.Start(links_[link].channel, path, requests) ? write(attempt) : absl::OkStatus();
      while (local.ok()) {
        const absl::StatusOr<bool> read = attempt.Read(response);
        if (read.ok() && !*read) break;
        answered = answered || !IsOnlyProgress(response);
        if (options_.field_namer) NameFields(response, options_.field_namer);
        local = read.ok() ? on_response() : read.status();
      }
      if (!local.ok()) attempt.context().TryCancel();
      absl::Status remote = attempt.Finish();
      if (!local.ok()) return local;
      if (answered || !(absl::IsResourceExhausted(remote) || absl::IsUnavailable(remote))) {
        working_link_ = link;
        return options_.field_namer ? NameFields(remote, options_.field_namer) : remote;
      }
      if (absl::IsResourceExhausted(remote)) busy = remote;
      if (absl::IsUnavailable(remote)) lost.Update(remote);
      // A name can stand for several replicas, so a call that has lost one gets a second try.
      if (++refusals < (busy.ok() ? 2 : 1) * links_.size()) continue;
      if (busy.ok()) return lost;
      if (retry >= options_.busy_retries) return busy;
      Pause(retry++, deadline);
      refusals = 0;
      busy = lost = absl::OkStatus();
    }
  }

  Deadline NewDeadline() const {
    // Any longer would overflow the clock.
    constexpr std::chrono::years kForEver(100);
    if (!options_.timeout.has_value() || *options_.timeout > kForEver) return last_deadline_;
    return std::min(last_deadline_,
                    std::chrono::system_clock::now() +
                        std::chrono::duration_cast<Deadline::duration>(*options_.timeout));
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

  const std::vector<Link> links_;
  const ConnectionOptions options_;
  const Deadline last_deadline_;
  std::atomic<std::size_t> working_link_ = 0;
  std::mutex mutex_;
  std::condition_variable closing_;
  std::unordered_set<grpc::ClientContext*> calls_;
  std::vector<std::weak_ptr<Channel>> replicas_;
  bool closed_ = false;
};

}  // namespace

std::shared_ptr<Channel> Channel::To(const std::vector<std::string>& addresses,
                                     const ConnectionOptions& options) {
  std::vector<Link> links;
  links.reserve(addresses.size());
  for (const std::string& each : addresses) links.push_back(Dial(each, options));
  return std::make_shared<GrpcChannel>(std::move(links), options);
}

std::shared_ptr<Channel> Channel::Over(int socket, const ConnectionOptions& options) {
  const Link link{.channel = grpc::CreateCustomInsecureChannelFromFd(
                      "localhost", socket, CommonArguments(/*on_this_machine=*/true))};
  return std::make_shared<GrpcChannel>(std::vector{link}, options);
}

}  // namespace malkus::client
