#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/engine/codegen/llvm/compiler.h"
#include "server/service/operations/server.h"

namespace malkus::service {

// All that the flags of malkus-server say.
struct Settings {
  ServerOptions server;
  double compile_seconds = codegen::CompilerOptions().most_seconds;
  std::string cache_folder;  // Empty for no cache on disk.
  std::int64_t cache_folder_bytes = std::int64_t{256} << 20;
  std::string tls_certificate_file;
  std::string tls_key_file;
  std::string tls_client_ca_file;
  std::string token_file;
  bool allow_anonymous = false;
  bool end_with_stdin = false;
  double drain_seconds = 25;  // Inside the 30 s that Kubernetes allows by default.
  std::string log_level = "info";
  std::string log_format = "text";
};

// From the flags, the environment and the files that they name. Nothing if the flags only asked
// for text, such as the help, which has been printed.
absl::StatusOr<std::optional<Settings>> ReadSettings(int argc, char** argv,
                                                     const std::string& version);

}  // namespace malkus::service
