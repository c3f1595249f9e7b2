#include "server/io/export/fmu/xml.h"

#include <unicode/utf8.h>

#include <cmath>

#include "absl/strings/str_replace.h"
#include "server/engine/expr/text.h"

namespace malkus::exporter {
namespace {

// With a space for each character that XML 1.0 lacks.
std::string XmlCharacters(std::string_view text, bool keeps_lines) {
  std::string kept;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t first = at;
    UChar32 code = 0;
    U8_NEXT(text, at, text.size(), code);
    const bool is_allowed = code < ' ' ? keeps_lines && (code == '\n' || code == '\t')
                                       : code != 0xFFFE && code != 0xFFFF;
    kept += is_allowed ? text.substr(first, at - first) : " ";
  }
  return kept;
}

}  // namespace

std::string XmlLine(std::string_view text) { return XmlCharacters(text, /*keeps_lines=*/false); }

std::string XmlAttribute(std::string_view name, std::string_view value) {
  if (value.empty()) return "";
  const std::string escaped =
      absl::StrReplaceAll(XmlCharacters(value, /*keeps_lines=*/true), {{"&", "&amp;"},
                                                                       {"<", "&lt;"},
                                                                       {">", "&gt;"},
                                                                       {"\"", "&quot;"},
                                                                       {"\n", "&#10;"},
                                                                       {"\t", "&#9;"}});
  return expr::Cat(" ", name, "=\"", escaped, "\"");
}

std::string XmlAttribute(std::string_view name, double value) {
  return XmlAttribute(name, std::isfinite(value) ? expr::NumberText(value)
                            : std::isnan(value)  ? "NaN"
                            : value > 0          ? "INF"
                                                 : "-INF");
}

}  // namespace malkus::exporter
