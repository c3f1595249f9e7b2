#include "server/service/operations/settings.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <fstream>
#include <limits>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "server/base/disk_cache.h"
#include "server/base/machine.h"
#include "server/service/gateway/origins.h"

namespace malkus::service {
namespace {

// The rest of the memory is for the program, its helpers and gRPC's buffers.
Settings DefaultSettings() {
  Settings settings;
  ServerOptions& server = settings.server;
  server.workers = base::AvailableCpus();
  server.http.address = "127.0.0.1:8080";
  const std::int64_t memory = base::AvailableMemory();
  server.limits.memory_bytes = memory / 2;
  server.cache_bytes = std::min<std::size_t>(server.cache_bytes, memory / 8);
  return settings;
}

// --max-terms is also MALKUS_MAX_TERMS.
std::string VariableFor(const std::string& flag) {
  return "MALKUS_" + absl::AsciiStrToUpper(absl::StrReplaceAll(flag.substr(2), {{"-", "_"}}));
}

// Shows a flag as "--workers N [4]". The footer explains the variables, once.
class HelpFormatter final : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_type_name().empty()) return "";
    const std::string& value = option->get_default_str();
    return " " + option->get_type_name() + (value.empty() ? "" : " [" + value + "]");
  }
};

void DeclareFlags(CLI::App& app, Settings& settings) {
  std::string group;
  const auto add = [&](const std::string& flag, const char* type, auto& value, const char* help) {
    return app.add_option(flag, value, help)
        ->type_name(type)
        ->envname(VariableFor(flag))
        ->capture_default_str()
        ->group(group);
  };
  const auto between = [](double low, double high) {
    const auto check = [=](const std::string& text) {
      double value = 0;
      if (absl::SimpleAtod(text, &value) && value >= low && value <= high) return std::string();
      return absl::StrCat("\"", text, "\" is not a number from ", low, " to ",
                          static_cast<std::int64_t>(high));
    };
    return CLI::Validator(check, "");
  };
  ServerOptions& server = settings.server;

  group = "Serving";
  add("--listen", "HOST:PORT", server.listen,
      "gRPC address, or unix:PATH; port 0 takes a free one");
  add("--http", "HOST:PORT", server.http.address, "the dashboard and the API over HTTP, or off");
  add("--admin", "HOST:PORT", server.http.admin_address,
      "/healthz and /metrics with no credentials, or off");
  add("--workers", "N", server.workers, "threads that advance runs")->check(between(1, 4096));
  add("--drain-seconds", "S", settings.drain_seconds, "time that requests get after SIGTERM")
      ->check(between(0, 1e6));
  add("--keepalive-seconds", "S", server.keepalive_seconds, "silence before a peer is pinged")
      ->check(between(0.01, 1e6));
  add("--log-level", "info|error|off", settings.log_level, "info logs every request")
      ->check(CLI::IsMember({"info", "error", "off"}).description(""));
  add("--log-format", "text|json", settings.log_format, "of the log, on standard error")
      ->check(CLI::IsMember({"text", "json"}).description(""));

  group = "Security";
  add("--tls-cert", "FILE", settings.tls_certificate_file, "certificate chain, in PEM");
  add("--tls-key", "FILE", settings.tls_key_file, "private key, in PEM");
  add("--tls-client-ca", "FILE", settings.tls_client_ca_file,
      "demand client certificates signed by this authority");
  add("--token-file", "FILE", settings.token_file, "demand this file's text as a bearer token");
  add("--allow-origin", "URL,...", server.http.allowed_origins, "other sites that may call the API")
      ->delimiter(',')
      ->default_str("");
  app.add_flag("--allow-anonymous", settings.allow_anonymous,
               "listen beyond loopback with no token and no client certificates")
      ->envname(VariableFor("--allow-anonymous"))
      ->group(group);

  group = "Limits";
  base::Limits& limits = server.limits;
  const auto limit = [&](const char* flag, std::int64_t& value, double most, const char* help) {
    add(flag, "N", value, help)->check(between(1, most));
  };
  constexpr double kInt = std::numeric_limits<int>::max();
  constexpr double kHuge = 1e15;
  limit("--max-requests", limits.requests, kInt, "requests admitted at once");
  limit("--max-request-bytes", limits.request_bytes, kInt, "size of one request message");
  limit("--max-model-bytes", limits.model_bytes, kInt, "model text, with aliases and imports");
  // The stacks of the recursive readers bound these two.
  limit("--max-component-depth", limits.component_depth, 48, "nesting of components");
  limit("--max-expression-depth", limits.expression_depth, 2'000, "nesting of an expression");
  limit("--max-model-size", limits.model_size, kInt, "components, variables and outputs");
  limit("--max-expression-nodes", limits.expression_nodes, kInt, "nodes, with functions inlined");
  limit("--max-fit-bytes", limits.fit_bytes, kHuge, "data for one fit");
  limit("--max-terms", limits.terms, kInt, "candidate terms in one fit");
  limit("--max-control-states", limits.control_states, kInt, "states of one linearisation");
  limit("--max-sweep-runs", limits.sweep_runs, kHuge, "runs in one sweep");
  add("--max-compute-seconds", "S", limits.compute_seconds, "compute time for one request")
      ->check(between(0.001, 1e9));
  add("--max-compile-seconds", "S", settings.compile_seconds, "time to compile one model")
      ->check(between(0.001, 1e9));
  add("--max-idle-seconds", "S", limits.idle_seconds, "time that a call may wait for its client")
      ->check(between(0.001, 1e9));
  add("--max-memory-bytes", "N", limits.memory_bytes, "memory held by all requests together")
      ->check(between(8 << 20, kHuge));
  limit("--max-http-connections", server.http.connections, kInt, "HTTP connections at once");
  add("--http-timeout-seconds", "S", server.http.timeout_seconds,
      "time for an HTTP request to come")
      ->check(between(0.001, 3600));

  group = "Caches";
  add("--cache-bytes", "N", server.cache_bytes, "models, tables and code kept in memory")
      ->check(between(0, kHuge));
  add("--cache-dir", "DIR", settings.cache_folder, "also keep machine code here, or off")
      ->default_str("off");
  add("--cache-dir-bytes", "N", settings.cache_folder_bytes, "machine code kept there")
      ->check(between(0, kHuge));

  // How `malkus` starts its private server. An empty group hides the flag.
  app.add_option("--connection-fd", server.connection_fd)->group("");
  // How the Python package starts its own.
  app.add_option("--listener-fd", server.listener_fd)->group("");
  app.add_flag("--end-with-stdin", settings.end_with_stdin)->group("");
}

absl::Status ReadSecret(const std::string& flag, const std::string& path, std::string& text) {
  if (path.empty()) return absl::OkStatus();
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  text = std::string(absl::StripAsciiWhitespace(contents.str()));
  if (!text.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(flag, ": ", path, " is empty or cannot be read"));
}

absl::Status CheckAddress(const std::string& flag, const std::string& address) {
  const bool grpc = flag == "--listen";
  if (grpc ? absl::StartsWith(address, "unix:") : address == "off") return absl::OkStatus();
  const std::size_t colon = address.rfind(':');
  int port = 0;
  if (colon != std::string::npos && colon > 0 &&
      absl::SimpleAtoi(address.substr(colon + 1), &port) && port >= 0 && port <= 65'535) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(flag, ": \"", address,
                                                 "\" is neither HOST:PORT, such as 127.0.0.1:",
                                                 grpc ? "50051, nor unix:PATH" : "8080, nor off"));
}

bool IsLocalAddress(const std::string& address) {
  return address.starts_with("unix:") ||
         gateway::IsLoopbackHost(address.substr(0, address.rfind(':')));
}

// Checks what no single flag can, and reads the files that the flags name.
absl::Status Complete(Settings& settings) {
  ServerOptions& server = settings.server;
  const bool is_private = server.connection_fd >= 0 || server.listener_fd >= 0;
  // A shared server outlasts its requests anyway, and writes its users' models nowhere unasked.
  if (is_private && settings.cache_folder.empty())
    settings.cache_folder = base::DiskCache::FolderOfUser();
  if (settings.cache_folder == "off" || settings.cache_folder_bytes == 0)
    settings.cache_folder.clear();
  if (is_private) {
    // Variables meant for a public server must not open a port or lock the CLI out.
    server.listen.clear();
    server.http = {};
    // Its client may wait in a pager for any time.
    server.limits.idle_seconds = std::numeric_limits<double>::infinity();
    return absl::OkStatus();
  }
  absl::Status status = CheckAddress("--listen", server.listen);
  status.Update(CheckAddress("--http", server.http.address));
  status.Update(CheckAddress("--admin", server.http.admin_address));
  status.Update(ReadSecret("--tls-cert", settings.tls_certificate_file, server.tls.certificate));
  status.Update(ReadSecret("--tls-key", settings.tls_key_file, server.tls.key));
  status.Update(ReadSecret("--tls-client-ca", settings.tls_client_ca_file, server.tls.client_ca));
  status.Update(ReadSecret("--token-file", settings.token_file, server.token));
  if (!status.ok()) return status;

  if (server.tls.certificate.empty() != server.tls.key.empty()) {
    return absl::InvalidArgumentError("TLS needs both --tls-cert and --tls-key");
  }
  if (!server.tls.client_ca.empty() && server.tls.key.empty()) {
    return absl::InvalidArgumentError("--tls-client-ca needs --tls-cert and --tls-key");
  }
  if (!std::ranges::all_of(server.token, absl::ascii_isprint)) {
    return absl::InvalidArgumentError("--token-file: a token is one line of printable ASCII");
  }
  if (!server.token.empty() || !server.tls.client_ca.empty() || settings.allow_anonymous) {
    return absl::OkStatus();
  }
  for (const auto& [flag, address] :
       {std::pair{"--listen ", server.listen}, {"--http ", server.http.address}}) {
    if (address == "off" || IsLocalAddress(address)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(flag, address, " would let anyone on the network run models; ",
                     "give --token-file or --tls-client-ca, or else --allow-anonymous"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<Settings>> ReadSettings(int argc, char** argv,
                                                     const std::string& version) {
  Settings settings = DefaultSettings();

  CLI::App app(
      "Compiles models to machine code, runs them and fits surrogates, over gRPC and HTTP.",
      "malkus-server");
  app.set_version_flag("--version", "malkus-server " + version);
  app.formatter(std::make_shared<HelpFormatter>());
  app.footer(
      "Each flag is also an environment variable: MALKUS_WORKERS for --workers.\n\n"
      "Example:\n  malkus-server --listen 127.0.0.1:50051 --workers 4");
  app.get_formatter()->column_width(42);
  DeclareFlags(app, settings);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    app.exit(help);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(error.what());
  }
  settings.server.http.take_any_port_if_in_use = app.count("--http") == 0;
  if (absl::Status status = Complete(settings); !status.ok()) return status;
  return settings;
}

}  // namespace malkus::service
