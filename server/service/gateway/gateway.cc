#include "server/service/gateway/gateway.h"

#include <sys/resource.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/service/gateway/http/listener.h"
#include "server/service/gateway/origins.h"
#include "server/service/gateway/page.h"
#include "server/service/gateway/protocol.h"
#include "server/service/gateway/relay.h"

namespace malkus::gateway {
namespace {

// Probes and scrapers are few. They have a listener of their own so that no load keeps them out.
constexpr std::size_t kAdminConnections = 64;

// Anyone may open a connection, so they get only half of the process's files. The rest are for
// gRPC and the compilers.
std::size_t AffordableConnections(std::int64_t wanted) {
  rlimit files{.rlim_cur = RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &files);
  return std::min<std::size_t>(wanted, files.rlim_cur / 2);
}

std::string HostOf(const std::string& address) { return address.substr(0, address.rfind(':')); }

// A browser cannot open the address that stands for all of a machine's.
std::string UrlOf(const ListenerOptions& options, int port) {
  std::string host = HostOf(options.address);
  if (host == "0.0.0.0" || host == "[::]") host = "localhost";
  return absl::StrCat(options.tls.certificate.empty() ? "http://" : "https://", host, ":", port,
                      "/");
}

}  // namespace

class Gateway::Impl {
 public:
  struct Door {
    bool admin = false;
    OriginPolicy origins;
    std::unique_ptr<Listener> listener;  // Null if the address is off.
    std::string url;
  };

  explicit Impl(Backend backend) : backend_(std::move(backend)), relay_(std::in_place, backend_) {}

  // A call hands its last part to its listener, so the listeners go last.
  ~Impl() {
    Close();
    relay_.reset();
    main.listener.reset();
    admin.listener.reset();
  }

  absl::Status Open(Door& door, const Options& options, const Tls& tls) {
    ListenerOptions listen{
        .address = door.admin ? options.admin_address : options.address,
        .tls = tls,
        .max_connections =
            door.admin ? kAdminConnections : AffordableConnections(options.connections),
        .timeout = std::chrono::duration_cast<std::chrono::steady_clock::duration>(
            std::chrono::duration<double>(options.timeout_seconds)),
        .handler = [this, &door](const Request& request) { return Handle(door, request); },
        .on_response = backend_.on_response};
    if (listen.address == "off") return absl::OkStatus();

    absl::StatusOr<std::unique_ptr<Listener>> listener = Listener::Start(listen);
    if (absl::IsUnavailable(listener.status()) && !door.admin && options.take_any_port_if_in_use) {
      listen.address = HostOf(listen.address) + ":0";
      listener = Listener::Start(listen);
    }
    if (!listener.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat(door.admin ? "--admin: " : "--http: ", listener.status().message()));
    }
    door.listener = *std::move(listener);
    door.url = UrlOf(listen, door.listener->port());
    door.origins.tls = !tls.certificate.empty();
    door.origins.check_host = door.listener->on_loopback();
    return absl::OkStatus();
  }

  void Close() {
    for (Door* door : {&main, &admin}) {
      if (door->listener != nullptr) door->listener->Close();
    }
  }

  Door main;
  Door admin{.admin = true};

 private:
  Reply Handle(const Door& door, const Request& request) {
    std::optional<Response> early = door.origins.Intercept(request);
    Reply reply = early ? Reply{*std::move(early)} : Route(door, request);
    for (auto& header : door.origins.ResponseHeaders(request)) {
      reply.headers.push_back(std::move(header));
    }
    // No response is taken for another type, or drawn into another site's page.
    reply.headers.emplace_back("x-content-type-options", "nosniff");
    reply.headers.emplace_back("cross-origin-resource-policy", "same-origin");
    return reply;
  }

  Reply Route(const Door& door, const Request& request) {
    if (!door.admin) {
      if (std::optional<Reply> reply = relay_->Handle(request)) return *std::move(reply);
    }
    const bool page = !door.admin && page_.Has(request.path);
    if (!page && request.path != "/healthz" && request.path != "/metrics") {
      return {TextResponse(404, door.admin ? "this address has only /healthz and /metrics"
                                           : "there is nothing here. An RPC has a path such as "
                                             "/malkus.v1.SimulationService/Simulate")};
    }
    if (request.path == "/metrics" && !door.admin) {
      const absl::Status status = backend_.authorize(request.header("authorization"));
      if (!status.ok()) return {ErrorResponse(status)};
    }
    if (request.method != "GET" && request.method != "HEAD") {
      return {TextResponse(405, "this path takes only GET and HEAD"), {{"allow", "GET, HEAD"}}};
    }
    if (page) return {page_.Get(request)};
    return {request.path == "/healthz" ? Health() : Metrics(), {{"cache-control", "no-store"}}};
  }

  Response Health() const {
    return backend_.serving() ? TextResponse(200, "SERVING") : TextResponse(503, "NOT_SERVING");
  }

  Response Metrics() const {
    return {.headers = {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}},
            .body = backend_.metrics()};
  }

  const Backend backend_;
  const Page page_{WebFiles()};
  std::optional<Relay> relay_;
};

absl::StatusOr<std::unique_ptr<Gateway>> Gateway::Create(const Options& options, const Tls& tls,
                                                         Backend backend) {
  auto impl = std::make_unique<Impl>(std::move(backend));
  for (const std::string& text : options.allowed_origins) {
    const absl::StatusOr<std::string> origin = NormalOrigin(text);
    if (!origin.ok()) return origin.status();
    impl->main.origins.allowed.push_back(*origin);
  }
  // The admin address first, so that the default one gives way if they are the same.
  absl::Status status = impl->Open(impl->admin, options, Tls{});
  if (status.ok()) status = impl->Open(impl->main, options, tls);
  if (!status.ok()) return status;
  return std::unique_ptr<Gateway>(new Gateway(std::move(impl)));
}

Gateway::Gateway(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Gateway::~Gateway() = default;

void Gateway::Serve() {
  for (Impl::Door* door : {&impl_->main, &impl_->admin}) {
    if (door->listener != nullptr) door->listener->Serve();
  }
}

const std::string& Gateway::url() const { return impl_->main.url; }
const std::string& Gateway::admin_url() const { return impl_->admin.url; }

std::size_t Gateway::connections() const {
  return impl_->main.listener == nullptr ? 0 : impl_->main.listener->connections();
}

void Gateway::EndKeepAlive() {
  if (impl_->main.listener != nullptr) impl_->main.listener->EndKeepAlive();
}

void Gateway::Drain(std::chrono::steady_clock::time_point deadline) {
  if (impl_->main.listener != nullptr) impl_->main.listener->AwaitResponses(deadline);
  impl_->Close();
}

}  // namespace malkus::gateway
