#include "server/service/operations/server.h"

#include <google/protobuf/descriptor.h>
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
#include "server/engine/expr/check.h"
#include "server/service/gateway/gateway.h"
#include "server/service/gateway/http/tls.h"
#include "server/service/operations/acceptor.h"
#include "server/service/operations/credentials.h"
#include "server/service/operations/goaway.h"
#include "server/service/operations/heartbeat.h"
#include "server/service/operations/metrics.h"
#include "server/service/rpc/admission.h"
#include "server/service/rpc/log.h"
#include "server/service/rpc/reactor.h"
#include "server/service/rpc/resources.h"
#include "server/service/rpc/route.h"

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

const google::protobuf::MethodDescriptor& MethodOf(const Route& route) {
  const auto* method = route.request->file()->pool()->FindMethodByName("malkus.v1." + route.method);
  MALKUS_CHECK(method != nullptr && method->input_type() == route.request);
  return *method;
}

gateway::Tls TlsOf(const ServerOptions& options) {
  return {options.tls_certificate, options.tls_key, options.tls_client_ca};
}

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

}  // namespace

struct Server::Impl {
  explicit Impl(const ServerOptions& options)
      : credentials(options),
        resources(options.limits, options.workers, options.cache_bytes),
        admission(options.limits) {
    resources.on_request_done = [this](const auto& record) { metrics.CountRequest(record); };
    for (Route& route : routes) {
      metrics.AddMethod(MethodOf(route).name());
      route.handler = [this, handler = route.handler](Call& call) {
        return HandleAndLinger(call, handler(call), serving);
      };
    }
  }

  absl::Status Open(Entrance& entrance, grpc::ServerBuilder& builder) {
    const bool over_http = &entrance == &for_gateway;
    for (const Route& route : routes) {
      const auto& method = MethodOf(route);
      entrance.services[method.service()->full_name()].Add(method, [&, over_http](auto* context) {
        absl::Status welcome = credentials.Check(*context);
        // HTTP/1.1 has no GOAWAY, so a refusal is what sends its clients to another server.
        if (over_http && !serving) welcome.Update(ShuttingDown());
        return StartCall(method.name(), route, *context, welcome, admission, resources);
      });
    }
    for (auto& [name, service] : entrance.services) builder.RegisterService(&service);
    entrance.server = builder.BuildAndStart();
    return entrance.server != nullptr ? absl::OkStatus() : absl::InternalError("gRPC cannot start");
  }

  // Ends every call. This waits for every reactor, so none outlives the pools.
  void Shutdown() {
    heartbeat.reset();
    for (Entrance* entrance : {&for_sockets, &for_gateway}) {
      // With no time left, this sends the last GOAWAY even to a client that has not answered the
      // first. That tells it to repeat elsewhere whatever it sends on this connection.
      if (entrance->server != nullptr) entrance->server->Shutdown(std::chrono::system_clock::now());
    }
  }

  // The gateway is a gRPC client, through a channel within the process.
  absl::Status StartGateway(const ServerOptions& options) {
    gateway::Backend backend{
        .max_request_bytes = options.limits.request_bytes,
        .memory = &resources.memory,
        .authorize = [this](std::string_view header) { return credentials.CheckToken(header); },
        .serving = [this] { return serving.load(); },
        .metrics =
            [this] { return metrics.Text({serving, admission.admitted(), http->connections()}); },
        .on_refusal =
            [this](std::string_view method, absl::StatusCode code) {
              const RequestRecord record{.id = NewRequestId(), .method = method, .status = code};
              LogRequest(record);
              metrics.CountRequest(record);
            },
        .on_response = [this](int status) { metrics.CountHttpResponse(status); }};
    for (const Route& route : routes) backend.methods.push_back(&MethodOf(route));
    if (options.http.address != "off") {
      grpc::ServerBuilder builder;
      builder.SetMaxReceiveMessageSize(-1);  // The gateway has checked the size.
      if (absl::Status status = Open(for_gateway, builder); !status.ok()) return status;
      grpc::ChannelArguments arguments;
      arguments.SetMaxReceiveMessageSize(-1);
      backend.channel = for_gateway.server->InProcessChannel(arguments);
    }

    auto created = gateway::Gateway::Create(options.http, TlsOf(options), backend);
    if (!created.ok()) return created.status();
    http = *std::move(created);
    http->Serve();
    return absl::OkStatus();
  }

  const Credentials credentials;
  std::vector<Route> routes = Routes();
  Resources resources;
  Admission admission;
  Metrics metrics{resources};
  std::atomic<bool> serving = true;
  std::string address;
  // These are apart because GOAWAY would cut the gateway's calls short.
  Entrance for_sockets;
  Entrance for_gateway;
  std::unique_ptr<gateway::Gateway> http;
  std::optional<Heartbeat> heartbeat;
  std::unique_ptr<Acceptor> acceptor;
};

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  static std::once_flag once;
  std::call_once(once, [] {
    // Debian's Abseil tracks the order of every lock that gRPC takes, which slows each call.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    gpr_set_log_function(
        [](gpr_log_func_args* entry) { LogError(absl::StrCat("gRPC: ", entry->message)); });
    // Protobuf's complaints about a client's bad message would bypass the log. The client is told.
    google::protobuf::SetLogHandler(nullptr);
  });

  // gRPC would pass over a faulty certificate or key, and then take no connection.
  if (!options.tls_certificate.empty()) {
    const absl::Status status = gateway::MakeTlsContext(TlsOf(options)).status();
    if (!status.ok()) return status;
  }

  auto impl = std::make_unique<Impl>(options);
  grpc::ServerBuilder builder;
  SetTransportOptions(options, builder);
  impl->credentials.GuardReflection(builder);
  std::shared_ptr<grpc::experimental::ExternalConnectionAcceptor> handover;
  if (!options.listen.empty()) {
    absl::StatusOr<std::unique_ptr<Acceptor>> acceptor = Acceptor::Listen(options.listen);
    if (!acceptor.ok()) return acceptor.status();
    impl->acceptor = *std::move(acceptor);
    impl->address = impl->acceptor->address();
    handover = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        TransportCredentials(options));
  }
  absl::Status status = impl->Open(impl->for_sockets, builder);
  if (status.ok()) status = impl->StartGateway(options);
  if (!status.ok()) return status;

  grpc::Server& server = *impl->for_sockets.server;
  for (const auto& [name, service] : impl->for_sockets.services) {
    server.GetHealthCheckService()->SetServingStatus(name, true);
  }
  impl->heartbeat.emplace(server.InProcessChannel({}));
  if (options.connection_fd >= 0) grpc::AddInsecureChannelFromFd(&server, options.connection_fd);
  if (handover != nullptr) {
    impl->acceptor->Serve(PatienceOf(options), [handover](int socket) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
      connection.fd = socket;
      handover->HandleNewConnection(&connection);
    });
  }
  return std::unique_ptr<Server>(new Server(std::move(impl)));
}

Server::Server(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Server::~Server() {
  impl_->acceptor.reset();
  impl_->http->Drain(Clock::now());
  impl_->Shutdown();
}

const std::string& Server::address() const { return impl_->address; }
const std::string& Server::http_url() const { return impl_->http->url(); }
const std::string& Server::admin_url() const { return impl_->http->admin_url(); }

void Server::Drain(std::chrono::duration<double> grace) {
  const Clock::time_point end = Clock::now() + std::chrono::duration_cast<Clock::duration>(grace);
  grpc::Server& server = *impl_->for_sockets.server;
  impl_->acceptor.reset();
  impl_->serving = false;
  server.GetHealthCheckService()->Shutdown();
  impl_->heartbeat.reset();  // GOAWAY closes its channel, on which a call would then crash.
  SendGoaway(server);
  impl_->http->EndKeepAlive();
  LogInfo(absl::StrCat("draining for up to ", grace.count(), " s"));

  // Calls may be on their way. A connection that was in its handshake has missed the GOAWAY.
  std::this_thread::sleep_until(std::min(end, Clock::now() + kRoundTrip));
  while (!impl_->admission.AwaitEmpty(std::min(end, Clock::now() + kRoundTrip)) &&
         Clock::now() < end) {
    SendGoaway(server);
  }
  const std::size_t cut = impl_->admission.Close();
  if (cut > 0) LogInfo(absl::StrCat("the grace period is over; requests cut short: ", cut));
  // Time for the last statuses to be written.
  impl_->admission.AwaitEmpty(Clock::now() + 2 * kRoundTrip);
  impl_->http->Drain(std::max(end, Clock::now() + kRoundTrip));
  impl_->Shutdown();
}

}  // namespace malkus::service
