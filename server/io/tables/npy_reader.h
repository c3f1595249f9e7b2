#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/io/tables/reader.h"

namespace malkus::tables {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// For NumPy's format: a matrix with a row for each instant, or a vector of records whose fields
// are the columns. A field that holds no numbers or times is a column of text.
std::unique_ptr<Reader> MakeNpyReader(std::string source);

}  // namespace malkus::tables
