#include "server/io/sbml/remarks.h"

#include <sbml/SBase.h>

#include <algorithm>

namespace malkus::sbml {
namespace {

void Fill(Translation::Remark& remark, Location location, std::string_view path,
          const std::string& message) {
  *remark.mutable_location() = std::move(location);
  remark.set_path(std::string(path));
  remark.set_message(message);
}

}  // namespace

Remarks::Remarks(const Request& request, Translation& translation)
    : request_(request), translation_(translation) {
  for (const Request::File& file : request.files()) {
    std::vector<std::size_t>& starts = line_starts_.emplace_back(1, 0);
    for (std::size_t at = 0; (at = file.text().find('\n', at)) != std::string::npos;)
      starts.push_back(++at);
  }
}

void Remarks::SetFile(SBase& element, const Request::File& file) {
  element.setUserData(const_cast<Request::File*>(&file));
}

// libSBML counts the line of the XML declaration that it is given.
Location Remarks::Locate(int file, unsigned line, unsigned column) const {
  const std::string& text = request_.files(file).text();
  const std::vector<std::size_t>& starts = line_starts_[file];
  const std::size_t first = starts[std::clamp<std::size_t>(line, 2, starts.size() + 1) - 2];
  std::size_t at = text.rfind('<', first + std::max(column, 1U) - 1);
  if (at == std::string::npos) at = first;
  const auto next_line = std::ranges::upper_bound(starts, at);
  Location location;
  location.set_file(file);
  location.set_line(static_cast<int>(next_line - starts.begin()));
  location.set_column(static_cast<int>(at - next_line[-1]) + 1);
  return location;
}

Location Remarks::Locate(const SBase& element) const {
  int file = request_.files_size() - 1;
  while (file > 0 && element.getUserData() != &request_.files(file)) --file;
  return Locate(file, element.getLine(), element.getColumn());
}

void Remarks::Error(int file, unsigned line, unsigned column, const std::string& message) {
  if (translation_.errors_size() < kMostRemarks)
    Fill(*translation_.add_errors(), Locate(file, line, column), "", message);
}

void Remarks::Error(const SBase& element, std::string_view path, const std::string& message) {
  if (translation_.errors_size() < kMostRemarks)
    Fill(*translation_.add_errors(), Locate(element), path, message);
}

void Remarks::Warning(const SBase& element, std::string_view path, const std::string& message) {
  if (translation_.warnings_size() < kMostRemarks)
    Fill(*translation_.add_warnings(), Locate(element), path, message);
}

void Remarks::Mark(const std::string& key, const SBase& element) {
  Translation::Mark& mark = *translation_.add_marks();
  mark.set_key(key);
  *mark.mutable_location() = Locate(element);
}

void Remarks::Spend(std::size_t bytes) {
  if ((spent_ += static_cast<std::int64_t>(bytes)) <= request_.most_bytes()) return;
  translation_.set_is_too_large(true);
  throw Refusal{"the length of the formulas, with rules and functions written out,"};
}

}  // namespace malkus::sbml
