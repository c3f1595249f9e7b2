#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"

namespace malkus::cli {

// What a result is written as.
enum class Format : std::uint8_t {
  kText,
  kCsv,
  kJson,
  kNpy,
  kYaml,
  kLatex,
  kC,
  kSvg,
  kHtml,
  kFmu,
  kTsv,
  kCheckpoint,
  kFolder,
};

// INVALID_ARGUMENT if the path's extension promises another format, as that of out.xlsx does. An
// extension such as .txt or .dat promises none.
absl::Status CheckExtension(const std::string& path, Format format);

}  // namespace malkus::cli
