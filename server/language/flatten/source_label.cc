#include "server/language/flatten/source_label.h"

#include <algorithm>
#include <string_view>
#include <variant>

#include "server/engine/expr/syntax/print.h"
#include "server/engine/expr/syntax/syntax.h"

namespace malkus::language {
namespace {

constexpr std::string_view kAfterSource = " in the full model";

// Whether it is `name`, `child.name` or one of those with an index, and nothing more.
bool IsPlainPath(const std::string& text) {
  using enum expr::Term::Kind;
  const auto parsed = expr::Parse(text, /*max_depth=*/4, /*max_terms=*/4);
  const auto* syntax = std::get_if<expr::Syntax>(&parsed);
  if (syntax == nullptr || syntax->terms[0].kind != kName) return false;
  const auto& terms = syntax->terms;
  return expr::ToText(*syntax) == text &&
         (terms.size() == 1 ||
          (terms.size() == 3 && terms[1].kind == kNumber && terms[2].kind == kSubscript));
}

}  // namespace

void LabelSource(v1::Component& surrogate, const std::string& port, const std::string& path) {
  auto& labels = *surrogate.mutable_ports();
  const auto found = std::ranges::find(labels, port, &v1::PortLabel::name);
  v1::PortLabel& label = found == labels.end() ? *labels.Add() : *found;
  label.set_name(port);
  label.set_description(path + std::string(kAfterSource));
}

std::optional<std::string> SourceOf(const v1::Component& surrogate, const std::string& port) {
  const auto label = std::ranges::find(surrogate.ports(), port, &v1::PortLabel::name);
  if (label == surrogate.ports().end() || !label->description().ends_with(kAfterSource))
    return std::nullopt;
  std::string path = label->description();
  path.resize(path.size() - kAfterSource.size());
  if (!IsPlainPath(path)) return std::nullopt;
  return path;
}

}  // namespace malkus::language
