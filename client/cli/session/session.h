#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/io/files.h"
#include "client/cli/io/json.h"
#include "client/cli/session/flags.h"
#include "client/cli/session/private_server.h"
#include "malkus/connection.h"
#include "malkus/v1/run.pb.h"

namespace malkus::cli {

// One run of one command: the server that it calls, and how it ends.
class Session {
 public:
  // Declares the flags that choose the server, which may come before the command or after it.
  explicit Session(Flags& flags);

  // A command calls it once its own flags are declared. It parses them, and connects to the server
  // that the user named, or to a private one that lasts as long as this object.
  absl::Status Start();
  // Ctrl-C closes it.
  const client::Connection& connection() const { return *connection_; }

  // For the line of --stats.
  void DeclareStatistics();
  void Report(const v1::RunStatistics& statistics);
  // Makes a call that simulates nothing, and reports its time.
  auto Timed(const auto& call) {
    const auto start = std::chrono::steady_clock::now();
    auto response = call();
    ReportCall(std::chrono::steady_clock::now() - start);
    return response;
  }
  // If the output was begun and not committed, the last lines will say where it is.
  void NoteIfUnfinished(const Output& output);

  // Prints the command's error, if any, and the last lines. Returns the exit status: 2 for bad
  // input, 3 for trouble with the server, and 1 for any other failure.
  int End(const absl::Status& status);

 private:
  void DeclareServer();
  absl::StatusOr<client::Connection> Connect();
  absl::Status Explain(const absl::Status& status);
  void ReportCall(std::chrono::duration<double> elapsed);

  Flags& flags_;
  std::string address_;
  client::ConnectionOptions options_;
  bool tls_ = false;
  std::string tls_ca_file_;
  std::string tls_certificate_file_;
  std::string tls_key_file_;
  PrivateServer private_server_;
  std::optional<client::Connection> connection_;
  std::vector<std::string> last_lines_;
  bool wants_statistics_ = false;
  Json statistics_;
};

Json StatisticsJson(const v1::RunStatistics& statistics);

// The message of a failed call, without gRPC's account of its attempts to connect.
std::string CauseOfLoss(const absl::Status& status);

}  // namespace malkus::cli
