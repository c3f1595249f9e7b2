#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/io/tables/reader.h"

namespace malkus::tables {

// For delimited text. `opening`, the file's first bytes, shows the encoding.
std::unique_ptr<Reader> MakeTextReader(std::string source, std::string_view opening, RowKind kind);

}  // namespace malkus::tables
