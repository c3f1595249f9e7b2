#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "malkus/v1/model.pb.h"
#include "server/language/diagnostics.h"

namespace malkus::language {

struct SentFile {
  std::string name;
  std::string_view content;
};
// The file that came with the model, and that the file `from` names as `written`.
using FindSentFile =
    std::function<std::optional<SentFile>(const std::string& from, std::string_view written)>;

// Reads an SBML file and its external models, which may take `most_bytes`. It adds to `bytes` what
// they do take. False after an error.
bool ReadSbmlModel(const SentFile& file, const FindSentFile& find, std::int64_t most_bytes,
                   std::int64_t& bytes, v1::Model& model, Diagnostics& diagnostics);

}  // namespace malkus::language
