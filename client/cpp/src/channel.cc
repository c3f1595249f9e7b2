#include "client/cpp/src/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <random>
#include <utility>

#include "client/cpp/src/addresses.h"
#include "client/cpp/src/attempt.h"
#include "client/cpp/src/poller.h"
#include "client/cpp/src/this_machine.h"

namespace malkus::client {
namespace {

using google::protobuf::Message;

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

// A report of progress can be given twice, unlike rows or results.
bool IsOnlyProgress(const Message& response) {
  const auto* progress = response.GetDescriptor()->FindFieldByName("progress");
  return progress != nullptr && progress->real_containing_oneof() != nullptr &&
         response.GetReflection()->HasField(response, progress);
}

}  // namespace

Link Dial(const std::string& address, const ConnectionOptions& options,
          const std::string& authority) {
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

Link LinkOver(int socket) {
  return {.channel = grpc::CreateCustomInsecureChannelFromFd(
              "localhost", socket, CommonArguments(/*on_this_machine=*/true))};
}

absl::Status Channel::Stream(const std::string& method, const Message& request, Message& response,
                             const std::function<absl::Status()>& on_response) {
  const auto send_it = [&](const Send& send) {
    send(request);
    return absl::OkStatus();
  };
  return Call(method, /*one_request=*/true, send_it, response, on_response);
}

absl::Status Channel::Upload(const std::string& method,
                             const std::function<absl::Status(const Send&)>& send_all,
                             Message& response, const std::function<absl::Status()>& on_response) {
  return Call(method, /*one_request=*/false, send_all, response, on_response);
}

void Channel::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (grpc::ClientContext* call : calls_) call->TryCancel();
  for (const std::weak_ptr<Channel>& each : replicas_) {
    if (const auto replica = each.lock()) replica->Close();
  }
  closing_.notify_all();
}

std::vector<std::shared_ptr<Channel>> Channel::Replicas() {
  std::vector<std::shared_ptr<Channel>> replicas;
  const auto add = [&, deadline = NewDeadline()](const Link& link) {
    replicas.push_back(std::make_shared<Channel>(std::vector{link}, options_, deadline));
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

absl::Status Channel::Call(const std::string& method, bool one_request,
                           const std::function<absl::Status(const Send&)>& send_all,
                           Message& response, const std::function<absl::Status()>& on_response) {
  return Retry(method, one_request, [&](std::unique_ptr<Attempt> attempt, bool writable) {
    // A write that fails is no error here: Finish() will say why.
    const Send send = [&](const Message& request) {
      return writable = writable && attempt->Write(request, /*last=*/one_request);
    };
    absl::Status local = writable ? send_all(send) : absl::OkStatus();
    if (writable && local.ok() && !one_request) attempt->WritesDone();
    bool answered = false;
    while (local.ok()) {
      const absl::StatusOr<bool> read = attempt->Read(response);
      if (read.ok() && !*read) return Outcome{attempt->Finish(), answered};
      answered = answered || !IsOnlyProgress(response);
      local = read.ok() ? on_response() : read.status();
    }
    return Outcome{local, /*is_final=*/true};
  });
}

absl::StatusOr<std::unique_ptr<Attempt>> Channel::Converse(const std::string& method,
                                                           const Message& request,
                                                           Message& response) {
  std::unique_ptr<Attempt> call;
  const absl::Status status =
      Retry(method, /*one_request=*/false, [&](std::unique_ptr<Attempt> attempt, bool writable) {
        if (writable) attempt->Write(request, /*last=*/false);
        const absl::StatusOr<bool> read = attempt->Read(response);
        if (read.ok() && !*read) return Outcome{attempt->Finish()};
        call = std::move(attempt);
        return Outcome{read.status(), /*is_final=*/true};
      });
  if (!status.ok()) return status;
  if (call == nullptr) return absl::DataLossError("the server ended the call without an answer");
  return call;
}

absl::Status Channel::Retry(
    const std::string& method, bool one_request,
    const std::function<Outcome(std::unique_ptr<Attempt>, bool writable)>& use) {
  const std::string path = "/malkus.v1." + method;
  const Deadline deadline = NewDeadline();
  // An attempt may outlast the connection that made it.
  const auto forget = [self = shared_from_this()](Attempt& attempt) {
    const std::lock_guard lock(self->mutex_);
    self->calls_.erase(&attempt.context());
  };
  std::size_t link = working_link_;
  std::size_t refusals = 0;  // Since the last pause.
  absl::Status busy;
  absl::Status lost;  // The first cause, which says more than a refused connection after it.
  for (int retry = 0;; link = (link + 1) % links_.size()) {
    auto attempt = std::make_unique<Attempt>(options_.field_namer, forget);
    grpc::ClientContext& context = attempt->context();
    context.set_deadline(deadline);
    if (!options_.token.empty()) context.AddMetadata("authorization", "Bearer " + options_.token);
    {
      const std::lock_guard lock(mutex_);
      calls_.insert(&context);
      if (closed_) context.TryCancel();
    }
    const bool writable = attempt->Start(links_[link].channel, path, one_request);
    const auto [remote, is_final] = use(std::move(attempt), writable);
    if (is_final || !(absl::IsResourceExhausted(remote) || absl::IsUnavailable(remote))) {
      working_link_ = link;
      return remote;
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

Channel::Deadline Channel::NewDeadline() const {
  // Any longer would overflow the clock.
  constexpr std::chrono::years kForEver(100);
  if (!options_.timeout.has_value() || *options_.timeout > kForEver) return last_deadline_;
  return std::min(last_deadline_,
                  std::chrono::system_clock::now() +
                      std::chrono::duration_cast<Deadline::duration>(*options_.timeout));
}

// The jitter keeps clients that were refused together from returning together.
void Channel::Pause(int retry, Deadline deadline) {
  const int mean_ms = std::min(50 << std::min(retry, 6), 2'000);
  std::random_device random;
  const std::chrono::milliseconds pause(
      std::uniform_int_distribution(mean_ms / 2, mean_ms * 3 / 2)(random));
  std::unique_lock lock(mutex_);
  closing_.wait_until(lock, std::min(deadline, std::chrono::system_clock::now() + pause),
                      [this] { return closed_; });
}

}  // namespace malkus::client
