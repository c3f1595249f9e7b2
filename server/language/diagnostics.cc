#include "server/language/diagnostics.h"

#include <algorithm>
#include <climits>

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

std::string JoinPath(std::string_view outer, std::string_view inner) {
  return Cat(outer, outer.empty() || inner.empty() ? "" : ".", inner);
}

int Diagnostics::AddFile(std::string name, std::string text) {
  files_.push_back({std::move(name), std::move(text)});
  return static_cast<int>(files_.size()) - 1;
}

void Diagnostics::Error(const Place& place, std::string_view path, const std::string& message) {
  if (!blame || !IsStandard(place)) return AddAtPlace(true, place, path, message);
  auto [users_place, users_path, users_message] = std::tuple(place, std::string(path), message);
  blame(users_place, users_path, users_message);
  AddAtPlace(true, users_place, users_path, users_message);
}

void Diagnostics::Warning(const Place& place, std::string_view path, const std::string& message) {
  if (!IsStandard(place)) AddAtPlace(false, place, path, message);
}

void Diagnostics::WarnRuns(const Place& place, std::string_view path, const std::string& message) {
  constexpr std::size_t kMostBytes = 20'000;
  if (seen_.contains(std::tuple(place.anchor, place.offset, message))) return;
  Warning(place, path, message);
  if (run_warning_bytes_ > kMostBytes) {
    ++run_warnings_omitted_;
    return;
  }
  Position position = PositionOf(place.anchor);
  run_warning_bytes_ +=
      run_warnings_.emplace_back(Describe(false, position, place, path, message)).ByteSizeLong();
}

std::vector<v1::Problem> Diagnostics::run_warnings() const {
  std::vector<v1::Problem> warnings = run_warnings_;
  if (run_warnings_omitted_ == 0) return warnings;
  v1::Problem& rest = warnings.emplace_back();
  rest.set_severity(v1::SEVERITY_WARNING);
  rest.set_message(Cat("and ", run_warnings_omitted_, " more"));
  rest.set_text("warning: " + rest.message());
  return warnings;
}

bool Diagnostics::IsStandard(const Place& place) {
  const int file = PositionOf(place.anchor).file;
  return file >= 0 && files_[file].is_standard;
}

void Diagnostics::ErrorAt(Position position, std::string_view path, const std::string& message) {
  Add(true, position, {}, path, message);
}

void Diagnostics::MissingFile(Position position, std::string_view path, const std::string& message,
                              std::string_view written) {
  v1::Problem* const problem = Add(true, position, {}, path, message);
  if (problem != nullptr && written.size() < PATH_MAX)
    problem->set_missing_file(std::string(written));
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

v1::Problems Diagnostics::problems() const {
  v1::Problems all;
  for (const auto& [order, problem] : problems_) *all.add_problems() = problem;
  all.set_omitted(static_cast<int>(error_count_ + warning_count_ - all.problems_size()));
  return all;
}

void Diagnostics::AddAtPlace(bool error, const Place& place, std::string_view path,
                             const std::string& message) {
  // Past the most that are kept, counting is enough.
  if (!error && warning_count_ >= kMostKept) {
    ++warning_count_;
    return;
  }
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

v1::Problem* Diagnostics::Add(bool error, Position position, const Place& place,
                              std::string_view path, const std::string& message) {
  if (++(error ? error_count_ : warning_count_) > kMostKept) return nullptr;
  v1::Problem problem = Describe(error, position, place, path, message);
  const std::tuple order(!error, position.file, position.line, position.column);
  return &problems_.emplace(order, std::move(problem))->second;
}

// It moves the position on to the place's character.
v1::Problem Diagnostics::Describe(bool error, Position& position, const Place& place,
                                  std::string_view path, const std::string& message) {
  constexpr std::size_t kLongestPath = 400;
  constexpr std::size_t kLongestMessage = 3000;
  v1::Problem problem;
  problem.set_severity(error ? v1::SEVERITY_ERROR : v1::SEVERITY_WARNING);
  problem.set_path(Shortened(path, kLongestPath));
  problem.set_message(Shortened(message, kLongestMessage));
  std::string where;
  std::string excerpt;
  if (position.file >= 0) {
    position = Inside(position, place);
    problem.set_file(files_[position.file].name);
    problem.set_line(position.line);
    problem.set_column(position.column);
    where = Cat(problem.file(), ":", position.line, ":", position.column, ": ");
    excerpt = Excerpt(Cat(position.line), FromLine(position.file, position.line), position.column);
  } else if (!place.text.empty()) {
    std::string line(place.text);
    std::ranges::replace(line, '\n', ' ');
    excerpt = Excerpt("", line, expr::CountCharacters(place.text.substr(0, place.offset)) + 1);
  }
  problem.set_text(Printable(Cat(where, error ? "error: " : "warning: ", problem.path(),
                                 path.empty() ? "" : ": ", problem.message())) +
                   excerpt);
  return problem;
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
