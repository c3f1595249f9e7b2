#include "server/service/gateway/gateway.h"

#include <sys/resource.h>

#include <algorithm>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/service/gateway/page.h"
#include "server/service/gateway/protocol.h"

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

Gateway::~Gateway() { Drain(std::chrono::steady_clock::now()); }

absl::Status Gateway::Start(const Options& options, const Tls& tls) {
  for (const std::string& text : options.allowed_origins) {
    const absl::StatusOr<std::string> origin = NormalOrigin(text);
    if (!origin.ok()) return origin.status();
    main_.origins.allowed.push_back(*origin);
  }
  // The admin address first, so that the default one gives way if they are the same.
  absl::Status status = Open(admin_, options, Tls{});
  if (status.ok()) status = Open(main_, options, tls);
  for (Listener* listener : {main_.listener.get(), admin_.listener.get()}) {
    if (status.ok() && listener != nullptr) listener->Serve();
  }
  return status;
}

absl::Status Gateway::Open(Endpoint& endpoint, const Options& options, const Tls& tls) {
  const bool admin = endpoint.admin;
  ListenerOptions listen{
      .address = admin ? options.admin_address : options.address,
      .tls = tls,
      .max_connections = admin ? kAdminConnections : AffordableConnections(options.connections),
      .timeout = std::chrono::duration_cast<std::chrono::steady_clock::duration>(
          std::chrono::duration<double>(options.timeout_seconds)),
      .handler = [this, &endpoint](const Request& request) { return Handle(endpoint, request); },
      .on_response = backend_.on_response};
  if (listen.address == "off") return absl::OkStatus();

  absl::StatusOr<std::unique_ptr<Listener>> listener = Listener::Start(listen);
  if (absl::IsUnavailable(listener.status()) && !admin && options.take_any_port_if_in_use) {
    listen.address = HostOf(listen.address) + ":0";
    listener = Listener::Start(listen);
  }
  if (!listener.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(admin ? "--admin: " : "--http: ", listener.status().message()));
  }
  endpoint.listener = *std::move(listener);
  endpoint.url = UrlOf(listen, endpoint.listener->port());
  endpoint.origins.tls = !tls.certificate.empty();
  endpoint.origins.check_host = endpoint.listener->on_loopback();
  return absl::OkStatus();
}

Reply Gateway::Handle(const Endpoint& endpoint, const Request& request) {
  std::optional<Response> early = endpoint.origins.Intercept(request);
  Reply reply = early ? Reply{*std::move(early)} : Route(endpoint, request);
  std::ranges::move(endpoint.origins.ResponseHeaders(request), std::back_inserter(reply.headers));
  // No response is taken for another type, or drawn into another site's page.
  reply.headers.emplace_back("x-content-type-options", "nosniff");
  reply.headers.emplace_back("cross-origin-resource-policy", "same-origin");
  return reply;
}

Reply Gateway::Route(const Endpoint& endpoint, const Request& request) {
  const bool admin = endpoint.admin;
  if (std::optional<Reply> reply = admin ? std::nullopt : relay_.Handle(request))
    return *std::move(reply);
  std::optional<Response> file = admin ? std::nullopt : PageFile(request);
  if (!file && request.path != "/healthz" && request.path != "/metrics") {
    return {TextResponse(404, admin ? "this address has only /healthz and /metrics"
                                    : "there is nothing here. An RPC has a path such as "
                                      "/malkus.v1.SimulationService/Simulate")};
  }
  if (request.path == "/metrics" && !admin) {
    const absl::Status status = backend_.authorize(request.header("authorization"));
    if (!status.ok()) return {ErrorResponse(status)};
  }
  if (request.method != "GET" && request.method != "HEAD") {
    return {TextResponse(405, "this path takes only GET and HEAD"), {{"allow", "GET, HEAD"}}};
  }
  if (file) return {*std::move(file)};
  Response state =
      backend_.serving() ? TextResponse(200, "SERVING") : TextResponse(503, "NOT_SERVING");
  if (request.path == "/metrics") {
    state = {.headers = {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}},
             .body = backend_.metrics(main_.listener ? main_.listener->connections() : 0)};
  }
  return {std::move(state), {{"cache-control", "no-store"}}};
}

void Gateway::EndKeepAlive() {
  if (main_.listener != nullptr) main_.listener->EndKeepAlive();
}

void Gateway::Drain(std::chrono::steady_clock::time_point deadline) {
  while (main_.listener && main_.listener->Busy() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  for (Listener* listener : {main_.listener.get(), admin_.listener.get()}) {
    if (listener != nullptr) listener->Close();
  }
}

}  // namespace malkus::gateway
