#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "server/io/export/c/symbols.h"

// The fixed parts of an exported model, from the C files in template/. There `model` stands for the
// prefix, and a line "//@ NAME" for generated text. The lines from "//@ if A B" to "//@ else" or
// "//@ end" are for a model that has one of those features.
namespace malkus::exporter {

using CParts = std::initializer_list<std::pair<std::string_view, std::string>>;

std::string CFilled(const char* text, const CSymbols& symbols, CParts parts);
std::string CHeader(const CSymbols& symbols, CParts parts);
std::string CSource(const CSymbols& symbols, CParts parts);
std::string CMain(const CSymbols& symbols, CParts parts);
std::string CDeviceHeader(const CSymbols& symbols, CParts parts);
std::string CDeviceSource(const CSymbols& symbols, CParts parts);

// The blocks of operations.c and ranges.c that the symbols call, and those that these call.
std::string COperations(const CSymbols& symbols);
// The same of plain.c.
std::string CPlainOperations(const CSymbols& symbols);

}  // namespace malkus::exporter
