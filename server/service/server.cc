#include "server/service/server.h"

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
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "server/expr/check.h"
#include "server/gateway/gateway.h"
#include "server/gateway/http/tls.h"
#include "server/service/acceptor.h"
#include "server/service/admission.h"
#include "server/service/credentials.h"
#include "server/service/heartbeat.h"
#include "server/service/log.h"
#include "server/service/metrics.h"
#include "server/service/reactor.h"
#include "server/service/resources.h"
#include "server/service/route.h"

namespace malkus::service {
namespace {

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
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS,
                             static_cast<int>(1000 * options.keepalive_seconds));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS,
                             static_cast<int>(PatienceOf(options).count()));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Clients may probe this often.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
}

}  // namespace

struct Server::Impl {
  explicit Impl(const ServerOptions& options)
      : credentials(options),
        resources(options.limits, options.workers, options.cache_bytes),
        admission(options.limits) {
    resources.on_request_done = [this](const auto& record) { metrics.CountRequest(record); };
  }

  void Register(grpc::ServerBuilder& builder) {
    for (const Route& route : routes) {
      const auto& method = MethodOf(route);
      metrics.AddMethod(method.name());
      services[method.service()->full_name()].Add(method, [&](auto* context) {
        return StartCall(method.name(), route, *context, credentials.Check(*context), admission,
                         resources);
      });
    }
    for (auto& [name, service] : services) builder.RegisterService(&service);
  }

  // The gateway is a client of the gRPC server, through a channel within the process.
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
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    backend.channel = server->InProcessChannel(arguments);

    auto created = gateway::Gateway::Create(options.http, TlsOf(options), backend);
    if (!created.ok()) return created.status();
    http = *std::move(created);
    http->Serve();
    return absl::OkStatus();
  }

  const Credentials credentials;
  const std::vector<Route> routes = Routes();
  Resources resources;
  Admission admission;
  Metrics metrics{resources};
  std::atomic<bool> serving = true;
  std::map<std::string, RawService> services;
  std::string address;
  std::unique_ptr<grpc::Server> server;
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
  impl->Register(builder);
  std::shared_ptr<grpc::experimental::ExternalConnectionAcceptor> entrance;
  if (!options.listen.empty()) {
    absl::StatusOr<std::unique_ptr<Acceptor>> acceptor = Acceptor::Listen(options.listen);
    if (!acceptor.ok()) return acceptor.status();
    impl->acceptor = *std::move(acceptor);
    impl->address = impl->acceptor->address();
    entrance = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        TransportCredentials(options));
  }
  impl->server = builder.BuildAndStart();
  if (impl->server == nullptr) return absl::InternalError("gRPC cannot start");

  if (const absl::Status status = impl->StartGateway(options); !status.ok()) return status;

  for (const auto& [name, service] : impl->services) {
    impl->server->GetHealthCheckService()->SetServingStatus(name, true);
  }
  impl->heartbeat.emplace(impl->server->InProcessChannel({}));
  if (options.connection_fd >= 0) {
    grpc::AddInsecureChannelFromFd(impl->server.get(), options.connection_fd);
  }
  if (entrance != nullptr) {
    impl->acceptor->Serve(PatienceOf(options), [entrance](int socket) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
      connection.fd = socket;
      entrance->HandleNewConnection(&connection);
    });
  }
  return std::unique_ptr<Server>(new Server(std::move(impl)));
}

Server::Server(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Server::~Server() {
  impl_->acceptor.reset();
  impl_->heartbeat.reset();
  impl_->http->Drain(std::chrono::steady_clock::now());
  // This waits for every reactor, so none outlives the pools.
  impl_->server->Shutdown(std::chrono::system_clock::now());
}

const std::string& Server::address() const { return impl_->address; }
const std::string& Server::http_url() const { return impl_->http->url(); }
const std::string& Server::admin_url() const { return impl_->http->admin_url(); }

void Server::Drain(std::chrono::duration<double> grace) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point end = Clock::now() + std::chrono::duration_cast<Clock::duration>(grace);
  impl_->admission.Close();
  impl_->serving = false;
  impl_->server->GetHealthCheckService()->Shutdown();
  LogInfo(absl::StrCat("draining for up to ", grace.count(), " s"));
  const std::size_t cut = impl_->admission.Drain(grace);
  if (cut > 0) LogInfo(absl::StrCat("the grace period is over; requests cut short: ", cut));
  // Time for the last statuses to reach their clients.
  constexpr std::chrono::milliseconds kLastWords(200);
  impl_->http->Drain(std::max(end, Clock::now() + kLastWords));
  impl_->acceptor.reset();
  impl_->heartbeat.reset();
  impl_->server->Shutdown(std::chrono::system_clock::now() + kLastWords);
}

}  // namespace malkus::service
