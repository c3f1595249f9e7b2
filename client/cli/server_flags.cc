#include "client/cli/server_flags.h"

#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/cli/files.h"

namespace malkus::cli {
namespace {

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : std::string(absl::StripAsciiWhitespace(value));
}

}  // namespace

ServerFlags::ServerFlags() : address_(Environment("MALKUS_SERVER")) {}

void ServerFlags::Declare(Flags& flags) {
  flags.Group("Server");
  flags.Text("--server", "ADDRESS", address_,
             "HOST:PORT, unix:PATH or dns:///HOST:PORT, or several with commas; default: "
             "MALKUS_SERVER, else a private server");
  flags.Number("--timeout", "SECONDS", timeout_, "give up on a call after this long");
  flags.Switch("--tls", tls_, "connect with TLS, trusting the system's authorities");
  flags.Text("--tls-ca", "FILE", tls_ca_file_, "connect with TLS, trusting this authority");
  flags.Text("--tls-cert", "FILE", tls_certificate_file_, "client certificate, for mutual TLS");
  flags.Text("--tls-key", "FILE", tls_key_file_, "its private key");
  flags.NoEffect(
      {"--tls", "--tls-ca", "--tls-cert", "--tls-key"}, [this] { return address_.empty(); },
      "without --server or MALKUS_SERVER");
}

absl::StatusOr<client::Connection> ServerFlags::Connect() {
  client::ConnectionOptions options;
  if (timeout_.has_value()) options.timeout = std::chrono::duration<double>(*timeout_);
  if (address_.empty()) {
    const absl::StatusOr<int> socket = private_server_.Start();
    if (!socket.ok()) return socket.status();
    return client::Connection::Adopt(*socket, options);
  }

  options.token = Environment("MALKUS_TOKEN");
  client::TlsOptions tls;
  bool use_tls = tls_;
  for (const auto& [path, pem] :
       {std::pair{&tls_ca_file_, &tls.root_certificates},
        std::pair{&tls_certificate_file_, &tls.certificate}, std::pair{&tls_key_file_, &tls.key}}) {
    if (path->empty()) continue;
    absl::StatusOr<std::string> contents = ReadFile(*path);
    if (!contents.ok()) return contents.status();
    if (!absl::StrContains(*contents, "-----BEGIN")) {
      return absl::InvalidArgumentError(*path + " is not in PEM format");
    }
    *pem = *std::move(contents);
    use_tls = true;
  }
  if (use_tls) options.tls = tls;
  return client::Connection::Open(address_, options);
}

std::string CauseOfLoss(const absl::Status& status) {
  constexpr std::string_view kBeforeCause = "last error: UNKNOWN: ";
  const std::string cause(status.message());
  const std::size_t found = cause.find(kBeforeCause);
  return found == std::string::npos ? cause : cause.substr(found + kBeforeCause.size());
}

absl::Status ServerFlags::Explain(const absl::Status& status) {
  if (absl::IsDeadlineExceeded(status) && timeout_.has_value()) {
    return absl::DeadlineExceededError(absl::StrCat("gave up after ", *timeout_, " s (--timeout)"));
  }
  if (!absl::IsUnavailable(status)) return status;
  if (!address_.empty()) {
    const bool several = address_.find(',') != std::string::npos;
    return absl::UnavailableError(absl::StrCat(several ? "the servers at " : "the server at ",
                                               address_, several ? " are" : " is",
                                               " unavailable: ", CauseOfLoss(status)));
  }
  return private_server_.ExplainLoss(status);
}

}  // namespace malkus::cli
