#include "client/cli/session/session.h"

#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cli/io/terminal.h"
#include "client/cli/session/exit.h"

namespace malkus::cli {
namespace {

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : std::string(absl::StripAsciiWhitespace(value));
}

// A flag has the name of the field that it sets, but for a few.
std::string FlagOf(const v1::Mention& mention) {
  const std::string& path = mention.field();
  std::string flag = "--" + absl::StrReplaceAll(path.substr(path.rfind('.') + 1), {{"_", "-"}});
  if (path.ends_with("overrides.inputs")) flag = "--input";
  if (path == "single_precision") flag = "--float";
  if (path == "fmi_version") flag = "--fmi";
  if (path == "vary.init") flag = "--vary-init";
  if (path.starts_with("estimate.")) flag = path.ends_with("_bound") ? "--bounds" : "--estimate";
  if (path.starts_with("observe.")) flag = "--observe";
  if (mention.value().empty()) return flag;
  const char* quote = mention.value().find_first_of(" ()") == std::string::npos ? "" : "'";
  return absl::StrCat(flag, " ", quote, mention.value(), quote);
}

}  // namespace

Session::Session(Flags& flags) : flags_(flags), address_(Environment("MALKUS_SERVER")) {
  options_.field_namer = FlagOf;
  DeclareServer();
}

void Session::DeclareServer() {
  flags_.Group("Server");
  flags_.Text("--server", "ADDRESS", address_,
              "HOST:PORT, unix:PATH or dns:///HOST:PORT, or several with commas; default: "
              "MALKUS_SERVER, else a private server");
  flags_.Number(
      "--timeout", "SECONDS",
      [this](double seconds) { options_.timeout = std::chrono::duration<double>(seconds); },
      "give up on a call after this long");
  flags_.Switch("--tls", tls_, "connect with TLS, trusting the system's authorities");
  flags_.Text("--tls-ca", "FILE", tls_ca_file_, "connect with TLS, trusting this authority");
  flags_.Text("--tls-cert", "FILE", tls_certificate_file_, "client certificate, for mutual TLS");
  flags_.Text("--tls-key", "FILE", tls_key_file_, "its private key");
  flags_.NoEffect({"--tls", "--tls-ca", "--tls-cert", "--tls-key"},
                  "without --server or MALKUS_SERVER", [this] { return address_.empty(); });
}

absl::Status Session::Start() {
  DeclareServer();
  MALKUS_TRY(flags_.Parse());
  BlockSignals();
  MALKUS_TRY_ASSIGN(connection_, Connect());
  CloseOnInterrupt(*connection_);
  return absl::OkStatus();
}

absl::StatusOr<client::Connection> Session::Connect() {
  if (address_.empty()) {
    MALKUS_TRY_ASSIGN(const int socket, private_server_.Start());
    return client::Connection::Adopt(socket, options_);
  }
  options_.token = Environment("MALKUS_TOKEN");
  client::TlsOptions tls;
  for (const auto& [path, pem] :
       {std::pair{&tls_ca_file_, &tls.root_certificates},
        std::pair{&tls_certificate_file_, &tls.certificate}, std::pair{&tls_key_file_, &tls.key}}) {
    if (path->empty()) continue;
    MALKUS_TRY_ASSIGN(*pem, ReadFile(*path));
    if (!absl::StrContains(*pem, "-----BEGIN"))
      return absl::InvalidArgumentError(*path + " is not in PEM format");
    tls_ = true;
  }
  if (tls_) options_.tls = tls;
  return client::Connection::Open(address_, options_);
}

void Session::DeclareStatistics() {
  flags_.Switch("--stats", wants_statistics_,
                "end standard error with a line of JSON: steps, times, ...");
}

Json StatisticsJson(const v1::RunStatistics& statistics) {
  Json json = {{"solver", statistics.solver()},
               {"steps", statistics.steps()},
               {"switches", statistics.switches()},
               {"events", statistics.events()},
               {"rows", statistics.rows()},
               {"stopped", statistics.stopped()},
               {"cache_hit", statistics.cache_hit()},
               {"compile_seconds", statistics.compile_seconds()},
               {"solve_seconds", statistics.solve_seconds()}};
  for (const v1::ControllerStatistics& each : statistics.controllers()) {
    json["controllers"][each.path()] = {{"ticks", each.ticks()},
                                        {"iterations", each.iterations()},
                                        {"unconverged", each.unconverged()},
                                        {"inaccurate", each.inaccurate()},
                                        {"undefined", each.undefined()},
                                        {"infeasible", each.infeasible()},
                                        {"seconds", each.seconds()},
                                        {"longest_seconds", each.longest_seconds()}};
  }
  return json;
}

void Session::Report(const v1::RunStatistics& statistics) {
  statistics_ = StatisticsJson(statistics);
  for (const v1::ControllerStatistics& each : statistics.controllers()) {
    const auto warn = [&](std::uint64_t count, const char* what, const char* rest) {
      if (count == 0) return;
      PrintMessage(absl::StrCat("warning: ", each.path(), " ", what, " at ", count, " of ",
                                each.ticks(), " ticks", rest));
    };
    warn(each.unconverged(), "did not converge", ", and used its best plan");
    warn(each.inaccurate(), "predicted inaccurately", "; raise its `steps`");
    warn(each.undefined(), "met a prediction or a cost that is not finite", "");
    warn(each.infeasible(), "found no plan that holds `keep`", "");
  }
}

// The server reports no figures of such a call, so those that only it could know are null.
void Session::ReportCall(std::chrono::duration<double> elapsed) {
  Report({});
  for (const char* key : {"solver", "cache_hit", "compile_seconds", "solve_seconds"})
    statistics_[key] = nullptr;
  statistics_["call_seconds"] = elapsed.count();
}

void Session::NoteIfUnfinished(const Output& output) {
  if (!output.partial_path().empty())
    last_lines_.push_back("the rows so far are in " + output.partial_path());
}

int Session::End(const absl::Status& status) {
  const auto failure = client::ErrorDetail<v1::RunFailure>(status);
  if (failure && statistics_.is_null()) Report(failure->statistics());
  const int exit_status = PrintOutcome(Explain(status));
  PrintEach("", last_lines_);
  if (wants_statistics_ && !statistics_.is_null()) PrintMessage(JsonText(statistics_));
  return exit_status;
}

std::string CauseOfLoss(const absl::Status& status) {
  constexpr std::string_view kBeforeCause = "last error: UNKNOWN: ";
  const std::string cause(status.message());
  const std::size_t found = cause.find(kBeforeCause);
  return found == std::string::npos ? cause : cause.substr(found + kBeforeCause.size());
}

// Puts gRPC's words for a failed connection or a deadline into the user's.
absl::Status Session::Explain(const absl::Status& status) {
  if (absl::IsDeadlineExceeded(status) && options_.timeout) {
    return absl::DeadlineExceededError(
        absl::StrCat("gave up after ", options_.timeout->count(), " s (--timeout)"));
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
