#pragma once

#include <cstddef>
#include <span>

#include "server/io/tables/table.h"

namespace malkus::tables {

// Those rows of the table, which keep their places in the file. It has no notes, and only the
// labels that occur in them.
Table SelectRows(const Table& table, std::span<const std::size_t> rows);

}  // namespace malkus::tables
