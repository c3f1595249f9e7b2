#include "server/io/export/c/templates.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "server/engine/expr/check.h"
#include "server/engine/expr/text.h"

namespace malkus::exporter {
namespace {

// A constant for each file: kModelH for model.h, and so on.
#include "c_templates.inc"

std::string WithPrefix(const char* text, const CSymbols& symbols) {
  return absl::StrReplaceAll(text, {{"model_", symbols.prefix + "_"},
                                    {"MODEL_", symbols.macro + "_"},
                                    {"\"model.h\"", expr::Cat("\"", symbols.prefix, ".h\"")}});
}

// The parts hold the model's text, so they are put in last and never searched.
std::string Filled(const char* text, const CSymbols& symbols, CParts parts) {
  constexpr std::string_view kMarker = "//@ ";
  const std::string prefixed = WithPrefix(text, symbols);
  std::string filled;
  std::vector<bool> conditions;
  for (std::string_view rest = prefixed; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(line.size() + 1);
    const std::size_t marker = line.find(kMarker);
    const std::string_view order = marker == line.npos ? "" : line.substr(marker + kMarker.size());
    if (order.starts_with("if ")) {
      const std::vector<std::string> wanted = absl::StrSplit(std::string(order), ' ');
      conditions.push_back(std::ranges::any_of(
          wanted, [&](const std::string& each) { return symbols.features.contains(each); }));
    } else if (order == "else") {
      conditions.back().flip();
    } else if (order == "end") {
      conditions.pop_back();
    } else if (std::ranges::count(conditions, false) > 0) {
      continue;
    } else if (!order.empty()) {
      const auto* part = std::ranges::find(parts, order, &CParts::value_type::first);
      MALKUS_CHECK(part != parts.end());
      filled += part->second;
    } else if (!line.empty() || !filled.ends_with("\n\n")) {
      filled += expr::Cat(line, "\n");
    }
  }
  return filled;
}

std::string NameOfOperation(const std::string& block) {
  const std::size_t end = block.find('(', block.find("static "));
  const std::size_t begin = block.find_last_of(" *", end) + 1;
  return block.substr(begin, end - begin);
}

std::string CalledBlocks(const std::string& library, const CSymbols& symbols) {
  // A block calls only those before it.
  const std::vector<std::string> blocks = absl::StrSplit(library, "\n\n");
  std::string code;
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
    if (block->find("static ") == block->npos) continue;  // A file's own comment.
    const std::string name = NameOfOperation(*block);
    const bool is_called =
        code.find(" " + name + "(") != code.npos || code.find("(" + name + "(") != code.npos;
    if (is_called || symbols.operations.contains(name)) code.insert(0, *block + "\n\n");
  }
  code = WithPrefix(code.c_str(), symbols);
  while (code.ends_with("\n\n")) code.pop_back();
  return code;
}

}  // namespace

std::string CFilled(const char* text, const CSymbols& symbols, CParts parts) {
  return Filled(text, symbols, parts);
}

std::string CHeader(const CSymbols& symbols, CParts parts) {
  return Filled(kModelH, symbols, parts);
}
std::string CSource(const CSymbols& symbols, CParts parts) {
  const auto for_feature = [&](const char* feature, const char* text) {
    return symbols.features.contains(feature) ? text : "";
  };
  const std::string source = absl::StrJoin(
      {kModelC, kStepsC, kCrossingsC, for_feature("clocks", kClocksC),
       for_feature("unknowns", kUnknownsC), for_feature("delays", kDelaysC),
       for_feature("extras", kExtrasC), for_feature("switches", kSlidingC), kInstantsC, kRunC},
      "\n");
  return Filled(source.c_str(), symbols, parts);
}
std::string CMain(const CSymbols& symbols, CParts parts) { return Filled(kMainC, symbols, parts); }

std::string CDeviceHeader(const CSymbols& symbols, CParts parts) {
  return Filled(kDeviceH, symbols, parts);
}
std::string CDeviceSource(const CSymbols& symbols, CParts parts) {
  return Filled(kDeviceC, symbols, parts);
}

std::string COperations(const CSymbols& symbols) {
  return CalledBlocks(expr::Cat(kRandomC, "\n", kOperationsC, "\n", kRangesC), symbols);
}

std::string CPlainOperations(const CSymbols& symbols) {
  return absl::StrReplaceAll(CalledBlocks(expr::Cat(kRandomC, "\n", kPlainC), symbols),
                             {{"double", symbols.real}, {"floor", symbols.Math("floor")}});
}

}  // namespace malkus::exporter
