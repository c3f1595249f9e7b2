#pragma once

#include <string>

#include "client/cli/io/files.h"
#include "client/cli/session/flags.h"

namespace malkus::cli {

// -o and --json, for a command with one result.
struct OutputFlags {
  explicit OutputFlags(Flags& flags, const char* path_help = "write here",
                       const char* json_help = "write one JSON object") {
    flags.Text("-o,--output", "FILE", path, path_help);
    flags.Switch("--json", json, json_help);
  }

  // `plain` is the format without --json.
  absl::StatusOr<Output> Open(Format plain) const {
    return Output::Open(path, json ? Format::kJson : plain);
  }

  std::string path;
  bool json = false;
};

}  // namespace malkus::cli
