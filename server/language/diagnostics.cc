#include "server/language/diagnostics.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace malkus::language {
namespace {

// A long line is cut to this many characters around the fault.
constexpr int kExcerptWidth = 110;
constexpr int kExcerptLead = 60;

// The text up to its first line end, and a caret under the column.
std::string Excerpt(std::string_view gutter, std::string_view text, int column) {
  text = text.substr(0, text.find('\n'));
  const int skipped = column > kExcerptWidth - 10 ? column - kExcerptLead : 0;
  text.remove_prefix(expr::SkipCharacters(text, skipped));
  const std::size_t end = expr::SkipCharacters(text, kExcerptWidth);
  std::string shown =
      Cat(skipped > 0 ? "..." : "", text.substr(0, end), end < text.size() ? "..." : "");
  std::ranges::replace_if(shown, absl::ascii_iscntrl, ' ');
  const int indent = column - 1 - skipped + (skipped > 0 ? 3 : 0);
  return Cat("\n  ", gutter, " | ", shown, "\n  ", std::string(gutter.size(), ' '), " | ",
             std::string(std::max(indent, 0), ' '), "^");
}

std::string Printable(std::string text) {
  std::ranges::replace_if(text, absl::ascii_iscntrl, '?');
  return text;
}

}  // namespace

std::string Diagnostic::Text() const {
  const std::string where =
      position.line > 0 ? Cat(file, ":", position.line, ":", position.column, ": ") : "";
  return Printable(
             Cat(where, error ? "error: " : "warning: ", path, path.empty() ? "" : ": ", message)) +
         excerpt;
}

std::string JoinPath(std::string_view outer, std::string_view inner) {
  return Cat(outer, outer.empty() || inner.empty() ? "" : ".", inner);
}

int Diagnostics::AddFile(std::string name, std::string text) {
  files_.push_back({std::move(name), std::move(text)});
  return static_cast<int>(files_.size()) - 1;
}

void Diagnostics::Error(const Place& place, std::string_view path, const std::string& message) {
  AddAtPlace(true, place, path, message);
}

void Diagnostics::Warning(const Place& place, std::string_view path, const std::string& message) {
  AddAtPlace(false, place, path, message);
}

void Diagnostics::ErrorAt(Position position, std::string_view path, const std::string& message) {
  Add(true, position, {}, path, message);
}

void Diagnostics::WarningAt(Position position, std::string_view path, const std::string& message) {
  Add(false, position, {}, path, message);
}

std::string Diagnostics::OverLimit(Limit limit, std::string_view what) {
  over_limit_ = true;
  const auto sentence = [what](std::int64_t value, std::string_view flag) {
    return std::string(base::OverLimit(what, value, flag).message());
  };
  switch (limit) {
    case Limit::kBytes:
      return sentence(limits_.model_bytes, "--max-model-bytes");
    case Limit::kComponentDepth:
      return sentence(limits_.component_depth, "--max-component-depth");
    case Limit::kExpressionDepth:
      return sentence(limits_.expression_depth, "--max-expression-depth");
    case Limit::kSize:
      return sentence(limits_.model_size, "--max-model-size");
    default:
      return sentence(limits_.expression_nodes, "--max-expression-nodes");
  }
}

std::vector<Diagnostic> Diagnostics::Sorted() const {
  std::vector<Diagnostic> sorted = diagnostics_;
  std::ranges::stable_sort(sorted, {}, [](const Diagnostic& each) {
    return std::tuple(!each.error, each.position.file, each.position.line, each.position.column);
  });
  return sorted;
}

void Diagnostics::AddAtPlace(bool error, const Place& place, std::string_view path,
                             const std::string& message) {
  // Past the most that are kept, counting is enough.
  if (!error && warning_count_ >= kMostKept) return Add(error, {}, place, path, message);
  if (place.anchor != nullptr && !seen_.emplace(place.anchor, place.offset, message).second) return;
  Add(error, PositionOf(place.anchor), place, path, message);
}

Position Diagnostics::PositionOf(const void* anchor) {
  // An address that a reader freed and used again is marked again, so the later mark counts.
  for (const auto& [marked, position] : marks_) positions_[marked] = position;
  marks_.clear();
  const auto found = positions_.find(anchor);
  return found == positions_.end() ? Position{} : found->second;
}

void Diagnostics::Add(bool error, Position position, const Place& place, std::string_view path,
                      const std::string& message) {
  if (++(error ? error_count_ : warning_count_) > kMostKept) return;
  constexpr std::size_t kLongestPath = 400;
  constexpr std::size_t kLongestMessage = 3000;
  Diagnostic diagnostic{.error = error,
                        .path = Shortened(path, kLongestPath),
                        .message = Shortened(message, kLongestMessage)};
  if (position.file >= 0) {
    diagnostic.position = position = Inside(position, place);
    diagnostic.file = files_[position.file].name;
    diagnostic.excerpt =
        Excerpt(Cat(position.line), FromLine(position.file, position.line), position.column);
  } else if (!place.text.empty()) {
    std::string line(place.text);
    std::ranges::replace(line, '\n', ' ');
    diagnostic.excerpt =
        Excerpt("", line, expr::CountCharacters(place.text.substr(0, place.offset)) + 1);
  }
  diagnostics_.push_back(std::move(diagnostic));
}

std::string_view Diagnostics::FromLine(int file, int line) {
  const std::string_view text = files_[file].text;
  std::vector<std::size_t>& starts = files_[file].line_starts;
  if (starts.empty()) {
    for (std::size_t at = 0; starts.push_back(at), (at = text.find('\n', at)) != text.npos;) ++at;
  }
  return line > std::ssize(starts) ? "" : text.substr(starts[line - 1]);
}

// Quotes, escapes and folded lines make a scalar's source differ from its value, so the two are
// matched character by character. If they part for good, the start of the scalar has to do.
Position Diagnostics::Inside(Position start, const Place& place) {
  if (place.text.empty()) return start;
  constexpr int kLongestGap = 16;
  std::string_view source = FromLine(start.file, start.line);
  source.remove_prefix(expr::SkipCharacters(source, start.column - 1));
  Position at = start;
  const auto advance = [&] {
    if (source[0] == '\n') at = {at.file, at.line + 1, 0};
    source.remove_prefix(1);
    at.column += source.empty() || expr::StartsCharacter(source[0]) ? 1 : 0;
  };
  const auto offset = static_cast<std::size_t>(place.offset);
  for (std::size_t i = 0; i <= offset && i < place.text.size(); ++i) {
    if (absl::ascii_isspace(place.text[i])) continue;
    for (int gap = 0; !source.starts_with(place.text[i]); advance()) {
      if (source.empty() || (!absl::ascii_isspace(source[0]) && ++gap > kLongestGap)) return start;
    }
    if (i < offset) advance();
  }
  return at;
}

}  // namespace malkus::language
