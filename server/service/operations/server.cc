#include "server/service/operations/server.h"

#include <google/protobuf/descriptor.h>
#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/codegen/server_callback_handlers.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "server/service/gateway/gateway.h"
#include "server/service/handlers/handlers.h"
#include "server/service/operations/acceptor.h"
#include "server/service/operations/credentials.h"
#include "server/service/operations/goaway.h"
#include "server/service/operations/heartbeat.h"
#include "server/service/operations/metrics.h"
#include "server/service/rpc/log.h"
#include "server/service/rpc/reactor.h"

namespace malkus::service {
namespace {

using Clock = std::chrono::steady_clock;

// The time allowed for bytes that have been written to reach a client, and for its answer to come.
constexpr std::chrono::milliseconds kRoundTrip(200);

// The RPCs of one service, registered as generated code would register raw callback methods.
// gRPC's generic service would also do, but reflection does not list it.
class RawService final : public grpc::Service {
 public:
  using Start = std::function<RawReactor*(grpc::CallbackServerContext*)>;

  void Add(const google::protobuf::MethodDescriptor& method, Start start) {
    namespace internal = grpc::internal;
    const std::string& path =
        paths_.emplace_back(absl::StrCat("/", method.service()->full_name(), "/", method.name()));
    AddMethod(new internal::RpcServiceMethod(path.c_str(), internal::RpcMethod::BIDI_STREAMING,
                                             /*handler=*/nullptr));
    MarkMethodRawCallback(
        static_cast<int>(paths_.size()) - 1,
        new internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>(std::move(start)));
  }

 private:
  std::deque<std::string> paths_;  // gRPC keeps pointers to them.
};

// The time that a peer has to answer a ping.
std::chrono::milliseconds PatienceOf(const ServerOptions& options) {
  return std::chrono::milliseconds(static_cast<int>(1000 * options.keepalive_seconds * 2 / 3));
}

void SetTransportOptions(const ServerOptions& options, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(options.limits.request_bytes));
  // A message is in gRPC's buffers, and outside the memory budget, until all of it has come.
  grpc::ResourceQuota quota;
  quota.Resize(std::max(options.limits.memory_bytes / 2, 2 * options.limits.request_bytes));
  // Each open call of reflection holds a thread. No other call does.
  constexpr int kMostReflectionCalls = 128;
  quota.SetMaxThreads(kMostReflectionCalls);
  builder.SetResourceQuota(quota);
  // A private server's one client may be suspended from the terminal for any time.
  if (options.listen.empty()) return;
  // As long as gRPC's clients wait for a connection.
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20'000);
  // gRPC's clients report what has been read only after megabytes, or along with something else
  // that they send, such as the answer to a ping. So pings are how a slow reader shows progress,
  // and several must fall within the limit on idleness.
  const double ping_seconds = std::min(options.keepalive_seconds, options.limits.idle_seconds / 8);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS,
                             static_cast<int>(1000 * std::max(ping_seconds, 0.01)));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS,
                             static_cast<int>(PatienceOf(options).count()));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Clients may probe this often.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
}

// After GOAWAY, gRPC closes a connection as soon as its last status is written. If the client then
// sends anything, the kernel resets the connection and drops what it has not yet delivered. So
// while the server drains, a status waits until the messages before it have had time to arrive.
Task HandleAndLinger(Call& call, Task handler, const std::atomic<bool>& serving) {
  const absl::Status status = co_await handler;
  if (serving) co_return status;
  for (const auto end = Clock::now() + kRoundTrip; Clock::now() < end;) {
    co_await call.Wait(Lane::kSliced, end);
  }
  co_return status;
}

// A gRPC server with the services that it refers to.
struct Entrance {
  std::map<std::string, RawService> services;
  std::unique_ptr<grpc::Server> server;
};

class GrpcServer final : public Server {
 public:
  explicit GrpcServer(const ServerOptions& options)
      : options_(options), resources_{options.limits, options.workers, options.cache_bytes} {
    resources_.on_request_done = [this](const auto& record) { metrics_.CountRequest(record); };
    for (Route& route : routes_) {
      metrics_.AddMethod(route.method->name());
      route.handler = [this, handler = route.handler](Call& call) {
        return HandleAndLinger(call, handler(call), serving_);
      };
    }
  }

  ~GrpcServer() override { Shutdown(Clock::now()); }

  absl::Status Start() {
    grpc::ServerBuilder builder;
    SetTransportOptions(options_, builder);
    credentials_.GuardReflection(builder);
    std::shared_ptr<grpc::experimental::ExternalConnectionAcceptor> handover;
    if (!options_.listen.empty()) {
      if (absl::Status status = acceptor_.emplace().Listen(options_.listen); !status.ok())
        return status;
      address_ = acceptor_->address();
    }
    if (options_.listener_fd >= 0) acceptor_.emplace().Adopt(options_.listener_fd);
    if (acceptor_) {
      handover = builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
          TransportCredentials(options_.tls));
    }
    absl::Status status = Open(for_sockets_, builder);
    if (status.ok()) status = StartGateway();
    if (!status.ok()) return status;

    grpc::Server& server = *for_sockets_.server;
    for (const auto& [name, service] : for_sockets_.services) {
      server.GetHealthCheckService()->SetServingStatus(name, true);
    }
    heartbeat_ = StartHeartbeat(server.InProcessChannel({}));
    if (options_.connection_fd >= 0)
      grpc::AddInsecureChannelFromFd(&server, options_.connection_fd);
    if (handover == nullptr) return absl::OkStatus();
    acceptor_->Serve(PatienceOf(options_), [handover](int socket) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
      connection.fd = socket;
      handover->HandleNewConnection(&connection);
    });
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }
  const std::string& http_url() const override { return http_->url(); }
  const std::string& admin_url() const override { return http_->admin_url(); }

  void Drain(std::chrono::duration<double> grace) override {
    const Clock::time_point end = Clock::now() + std::chrono::duration_cast<Clock::duration>(grace);
    grpc::Server& server = *for_sockets_.server;
    acceptor_.reset();
    serving_ = false;
    resources_.draining = true;
    server.GetHealthCheckService()->Shutdown();
    heartbeat_.reset();  // GOAWAY closes its channel, on which a call would then crash.
    SendGoaway(server);
    http_->EndKeepAlive();
    LogInfo(absl::StrCat("draining for up to ", grace.count(), " s"));

    // Calls may be on their way. A connection that was in its handshake has missed the GOAWAY.
    std::this_thread::sleep_until(std::min(end, Clock::now() + kRoundTrip));
    while (!admission_.AwaitEmpty(std::min(end, Clock::now() + kRoundTrip)) && Clock::now() < end) {
      SendGoaway(server);
    }
    const std::size_t cut = admission_.Close();
    if (cut > 0) LogInfo(absl::StrCat("the grace period is over; requests cut short: ", cut));
    // Time for the last statuses to be written.
    admission_.AwaitEmpty(Clock::now() + 2 * kRoundTrip);
    Shutdown(std::max(end, Clock::now() + kRoundTrip));
  }

 private:
  absl::Status Open(Entrance& entrance, grpc::ServerBuilder& builder) {
    const bool over_http = &entrance == &for_gateway_;
    for (const Route& route : routes_) {
      RawService& service = entrance.services[route.method->service()->full_name()];
      service.Add(*route.method, [&, over_http](auto* context) {
        absl::Status welcome = credentials_.Check(*context);
        // HTTP/1.1 has no GOAWAY, so a refusal is what sends its clients to another server.
        if (over_http && !serving_) welcome.Update(ShuttingDown());
        return StartCall(route, *context, /*in_process=*/over_http, welcome, admission_,
                         resources_);
      });
    }
    for (auto& [name, service] : entrance.services) builder.RegisterService(&service);
    entrance.server = builder.BuildAndStart();
    return entrance.server != nullptr ? absl::OkStatus() : absl::InternalError("gRPC cannot start");
  }

  // The gateway is a gRPC client, through a channel within the process.
  absl::Status StartGateway() {
    gateway::Backend backend{
        .max_request_bytes = options_.limits.request_bytes,
        .memory = &resources_.memory,
        .authorize = [this](std::string_view header) { return credentials_.CheckToken(header); },
        .serving = [this] { return serving_.load(); },
        .metrics =
            [this](std::size_t connections) {
              return metrics_.Text({serving_, admission_.admitted(), connections});
            },
        .on_refusal =
            [this](std::string_view method, absl::StatusCode code) {
              const RequestRecord record{.id = NewRequestId(), .method = method, .status = code};
              LogRequest(record);
              metrics_.CountRequest(record);
            },
        .on_response = [this](int status) { metrics_.CountHttpResponse(status); }};
    for (const Route& route : routes_) backend.methods.push_back(route.method);
    if (options_.http.address != "off") {
      grpc::ServerBuilder builder;
      builder.SetMaxReceiveMessageSize(-1);  // The gateway has checked the size.
      if (absl::Status status = Open(for_gateway_, builder); !status.ok()) return status;
      grpc::ChannelArguments arguments;
      arguments.SetMaxReceiveMessageSize(-1);
      backend.channel = for_gateway_.server->InProcessChannel(arguments);
    }
    return http_.emplace(backend).Start(options_.http, options_.tls);
  }

  // Ends every call. HTTP responses have until the deadline to be written. This waits for every
  // reactor, so none outlives the pools.
  void Shutdown(Clock::time_point deadline) {
    acceptor_.reset();
    if (http_) http_->Drain(deadline);
    heartbeat_.reset();
    for (Entrance* entrance : {&for_sockets_, &for_gateway_}) {
      // With no time left, this sends the last GOAWAY even to a client that has not answered the
      // first. That tells it to repeat elsewhere whatever it sends on this connection.
      if (entrance->server != nullptr) entrance->server->Shutdown(std::chrono::system_clock::now());
    }
  }

  const ServerOptions options_;
  const Credentials credentials_{options_.token, options_.tls};
  std::vector<Route> routes_ = Routes();
  Resources resources_;
  Admission admission_{options_.limits.requests};
  Metrics metrics_{resources_};
  std::atomic<bool> serving_ = true;
  std::string address_;
  // These are apart because GOAWAY would cut the gateway's calls short.
  Entrance for_sockets_;
  Entrance for_gateway_;
  std::optional<gateway::Gateway> http_;
  std::optional<std::jthread> heartbeat_;
  std::optional<Acceptor> acceptor_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  static std::once_flag once;
  std::call_once(once, [] {
    // Debian's Abseil tracks the order of every lock that gRPC takes, which slows each call.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    // For good, or gRPC would start and stop its threads for a temporary object, and start again.
    grpc_init();
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    gpr_set_log_function(
        [](gpr_log_func_args* entry) { LogError(absl::StrCat("gRPC: ", entry->message)); });
    // Protobuf's complaints about a client's bad message would bypass the log. The client is told.
    google::protobuf::SetLogHandler(nullptr);
  });

  // gRPC would pass over a faulty certificate or key, and then take no connection.
  if (!options.tls.certificate.empty()) {
    if (absl::Status status = gateway::MakeTlsContext(options.tls).status(); !status.ok())
      return status;
  }
  auto server = std::make_unique<GrpcServer>(options);
  if (absl::Status status = server->Start(); !status.ok()) return status;
  return server;
}

}  // namespace malkus::service
