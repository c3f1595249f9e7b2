#include "server/language/read/yaml_text.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "server/base/poll.h"
#include "server/engine/expr/syntax/tokens.h"
#include "server/engine/expr/text.h"
#include "server/io/encoding/encoding.h"

namespace malkus::language {
namespace {

void BlankIdleTabs(std::string& text) {
  for (std::size_t start = 0; start < text.size();) {
    base::Poll();
    const std::size_t first = std::min(text.find_first_not_of(" \t", start), text.size());
    if (first == text.size() || text[first] == '\n' || text[first] == '#') {
      text.replace(start, first - start, first - start, ' ');
    }
    start = std::min(text.find('\n', first), text.size()) + 1;
  }
}

// The code unit of a \uXXXX escape at the start of the text, or 0.
std::uint32_t EscapedUnit(std::string_view text) {
  std::uint32_t unit = 0;
  if (text.size() >= 6 && text.starts_with("\\u"))
    std::from_chars(&text[2], &text[5] + 1, unit, 16);
  return unit;
}

std::string JoinSurrogates(std::string_view text) {
  std::string joined;
  for (std::size_t at = 0; (at = text.find('\\')) != text.npos;) {
    joined += text.substr(0, at);
    text.remove_prefix(at);
    const std::uint32_t high = EscapedUnit(text);
    const std::uint32_t low = high >> 10 == 0x36 ? EscapedUnit(text.substr(6)) : 0;
    const bool pair = low >> 10 == 0x37;
    joined += pair ? absl::StrFormat("\\U%08X", 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF)))
                   : std::string(text.substr(0, 2));
    text.remove_prefix(std::min<std::size_t>(text.size(), pair ? 12 : 2));
  }
  return joined.append(text);
}

}  // namespace

std::string CleanYaml(std::string_view bytes) {
  std::string text = encoding::DecodeFile(bytes);
  base::Poll();
  text = absl::StrReplaceAll(text, {{"\r\n", "\n"},
                                    {"\r", "\n"},
                                    {"\u00A0", " "},
                                    {"\u0085", " "},
                                    {"\u2028", " "},
                                    {"\u2029", " "},
                                    {"\uFEFF", ""}});
  base::Poll();
  BlankIdleTabs(text);
  base::Poll();
  return JoinSurrogates(text);
}

std::string WithSpacesAfterColons(std::string_view text) {
  return absl::StrReplaceAll(
      std::string(text),
      {{":,", ": ,"}, {":}", ": }"}, {":]", ": ]"}, {":[", ": ["}, {":{", ": {"}});
}

std::string ExplainYamlError(std::string_view problem, std::string_view context,
                             std::string_view line) {
  const auto has = [](std::string_view text, std::string_view part) {
    return text.find(part) != text.npos;
  };
  const std::string message = expr::Cat("not valid YAML: ", problem);
  if (has(line.substr(0, line.find_first_not_of(" \t-")), "\t") || has(problem, "tab")) {
    return "this line is indented with a tab, which YAML forbids; indent with spaces";
  }
  if (const std::string advice = expr::PastedCharacterAdvice(line); !advice.empty()) {
    return expr::Cat(message, "; ", advice);
  }
  if (line.starts_with("```")) return "this is a Markdown fence; the file must hold only the model";
  if (line.substr(std::min(line.find_first_not_of(' '), line.size())).starts_with("//")) {
    return message + "; a comment starts with #";
  }
  if (has(context, "tag") || has(line, ": !"))
    return R"("!" starts a YAML tag; to negate, write "not")";
  if (has(problem, "control characters")) return message + "; is this a text file?";
  if (has(context, "quoted scalar")) return message + "; is a closing quote missing?";
  if (has(context, "flow")) {
    return message +
           "; close each { and [, put commas between their items, and put quotes around "
           "an expression there that has square brackets";
  }
  if (has(context, "simple key")) return message + "; a definition is written name: value";
  if (has(problem, "mapping values")) {
    return message + "; check the indentation, and put quotes around text that holds \": \"";
  }
  if (has(line, ": [") || has(line, ": *") || has(line, ": - ") || has(line, ": >")) {
    return message + "; put quotes around an expression that starts with a symbol such as [ or -";
  }
  return message + "; check the indentation";
}

}  // namespace malkus::language
