#include "server/analysis/calibrate/petab/sheet.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "server/base/poll.h"
#include "server/io/encoding/encoding.h"
#include "server/io/tables/cells.h"
#include "server/io/tables/text.h"

namespace malkus::calibrate::petab {
namespace {

using expr::Cat;
using expr::Quoted;

// Takes a line off the text, or more while a quoted cell goes on.
std::string_view TakeRecord(std::string_view& text, char delimiter) {
  std::size_t end = 0;
  for (bool opens_cell = true; end < text.size() && text[end] != '\n'; ++end) {
    // Two quotes together close the cell and open it again.
    const bool opens_quote = opens_cell && text[end] == '"';
    if (opens_quote) end = std::min(text.find('"', end + 1), text.size() - 1);
    opens_cell = opens_quote || text[end] == delimiter || (opens_cell && text[end] == ' ');
  }
  const std::string_view record = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return record;
}

// So that every cell has a place.
void KeepWithin(std::string_view record, std::vector<std::string_view>& cells) {
  const char* place = record.data();
  for (std::string_view& cell : cells) {
    if (cell.empty() && !(cell.data() >= place && cell.data() <= record.end()))
      cell = {place, place};
    place = cell.end();
  }
}

// But for case and spaces, or for a slip of one letter.
bool IsNearly(std::string_view heading, std::string_view known) {
  const std::string plain = absl::StrReplaceAll(tables::Lowercase(heading), {{" ", ""}, {"_", ""}});
  const std::string wanted = tables::Lowercase(known);
  const auto [a, b] = std::ranges::mismatch(plain, wanted);
  const auto [y, z] = std::mismatch(plain.rbegin(), std::make_reverse_iterator(a), wanted.rbegin(),
                                    std::make_reverse_iterator(b));
  return (y.base() - a) + (z.base() - b) <= 2;
}

}  // namespace

bool Cell::is_missing() const {
  // The spellings of R and pandas.
  constexpr auto kWords =
      std::to_array<std::string_view>({"", "NaN", "nan", "NAN", "NA", "NULL", "null", "None"});
  return std::ranges::all_of(text, absl::ascii_isalpha) ? std::ranges::count(kWords, text) > 0
                                                        : tables::IsMissing(text);
}

std::optional<double> Cell::AsNumber() const {
  double number = 0;
  const std::string plain = absl::StrReplaceAll(std::string(text), {{"\u2212", "-"}});
  return absl::SimpleAtod(plain, &number) && !std::isnan(number) ? std::optional(number)
                                                                 : std::nullopt;
}

std::optional<double> Cell::Number() const {
  if (const std::optional<double> number = AsNumber()) return number;
  // In 1,234 nothing tells a decimal comma from one between thousands.
  const bool has_comma = text.find(',') != text.npos && tables::IsNumber(text);
  Error(text.empty() ? "a number is needed here"
                     : Cat(Quoted(text), " is not a number",
                           has_comma ? "; write it with a decimal point, and no commas" : ""));
  return std::nullopt;
}

std::vector<Cell> Cell::Items() const {
  std::vector<Cell> items;
  if (is_missing()) return items;
  std::vector<std::string_view> texts;
  if (!tables::SplitCells(text, ';', texts)) return {*this};
  KeepWithin(text, texts);
  if (texts.back().empty()) texts.pop_back();
  for (const std::string_view each : texts) items.push_back({sheet, heading, each});
  return items;
}

void Cell::Error(const std::string& message, std::size_t offset) const {
  sheet->Error(text.substr(std::min(offset, text.size())), heading, message);
}

Cell Row::operator[](std::string_view heading) const {
  const auto column = sheet->columns_.find(heading);
  const bool is_there = column != sheet->columns_.end() && column->second < std::ssize(texts);
  return {sheet, heading,
          is_there ? texts[column->second] : texts.back().substr(texts.back().size())};
}

Sheet::Sheet(std::string name, std::string_view bytes, const Columns& columns,
             language::Diagnostics& diagnostics)
    : diagnostics_(diagnostics),
      file_(diagnostics.AddFile(
          std::move(name), absl::StrReplaceAll(encoding::DecodeFile(bytes),
                                               {{"\r\n", "\n"}, {"\r", "\n"}, {"\uFEFF", ""}}))) {
  std::string_view text = diagnostics.text(file_);
  if (text.find('\0') != text.npos) {
    Error(text, "", "this is not text; save the table with tabs between its cells");
    return;
  }
  std::vector<std::string_view> cells;
  while (!text.empty() && !diagnostics.halted()) {
    base::Poll();
    if (text.starts_with('#')) {
      text.remove_prefix(std::min(text.find('\n'), text.size()));
      continue;
    }
    const std::string_view record = TakeRecord(text, delimiter_);
    if (tables::Trim(record).empty()) continue;
    if (headings_.empty()) {
      if (ReadHeader(record, columns)) continue;
      return;
    }
    if (!tables::SplitCells(record, delimiter_, cells)) {
      Error(record, "", "a quote is not closed");
      return;
    }
    KeepWithin(record, cells);
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (cells.size() > headings_.size()) {
      Error(cells[headings_.size()], "",
            Cat("this row has ", cells.size(), " cells, but the header has ", headings_.size()));
    } else if (!cells.empty() && cells != headings_) {
      rows_.push_back({this, cells});
    }
  }
  if (headings_.empty()) Error(diagnostics.text(file_), "", "the file is empty");
}

bool Sheet::ReadHeader(std::string_view record, const Columns& columns) {
  const auto shows_key = [&](char delimiter) {
    return tables::SplitCells(record, delimiter_ = delimiter, headings_) &&
           std::ranges::count(headings_, columns.required[0]) > 0;
  };
  if (std::ranges::none_of(std::string_view("\t,;"), shows_key)) shows_key('\t');
  KeepWithin(record, headings_);
  const std::int64_t errors = diagnostics_.error_count();
  for (int c = 0; c < std::ssize(headings_) && !diagnostics_.halted(); ++c) {
    if (!headings_[c].empty() && !columns_.emplace(headings_[c], c).second)
      Error(headings_[c], "", Cat("there are two columns ", Quoted(headings_[c])));
  }
  for (const auto* names : {&columns.required, &columns.optional}) {
    for (const std::string_view name : *names) {
      if (columns_.contains(name)) continue;
      const auto near =
          std::ranges::find_if(headings_, [&](auto each) { return IsNearly(each, name); });
      if (near != headings_.end()) {
        Error(*near, "",
              Cat("there is no column ", Quoted(*near), " in PEtab; did you mean ", Quoted(name),
                  "?"));
      } else if (names == &columns.required) {
        Error(record, "",
              Cat("the table has no column ", Quoted(name),
                  headings_.size() == 1 ? "; are there tabs between its cells?" : ""));
        return false;
      }
    }
  }
  return diagnostics_.error_count() == errors;
}

std::vector<Cell> Sheet::Headings() const {
  std::vector<Cell> cells;
  for (const std::string_view each : headings_) {
    if (!each.empty()) cells.push_back({this, "", each});
  }
  return cells;
}

void Sheet::Error(std::string_view at, std::string_view heading, const std::string& message) const {
  if (diagnostics_.halted()) return;
  const std::string_view before(diagnostics_.text(file_).data(), at.data());
  diagnostics_.ErrorAt({file_, static_cast<int>(std::ranges::count(before, '\n')) + 1,
                        expr::CountCharacters(before.substr(before.rfind('\n') + 1)) + 1},
                       heading, message);
}

std::string TableText(std::span<const Row* const> rows, std::string_view heading,
                      std::string_view new_heading, std::span<const std::string> texts) {
  std::vector<std::string_view> headings;
  absl::flat_hash_set<std::string_view> seen = {new_heading};
  if (heading == new_heading) seen.clear();
  for (const Sheet* last = nullptr; const Row* row : rows) {
    if (std::exchange(last, row->sheet) == row->sheet) continue;
    for (const Cell& each : last->Headings()) {
      if (seen.insert(each.text).second) headings.push_back(each.text);
    }
  }
  if (!seen.contains(heading)) headings.push_back(heading);
  std::string table;
  const auto add_line = [&](const auto& text_under) {
    base::Poll();
    for (const std::string_view each : headings) {
      // Such a cell was in quotes, so its own are doubled already.
      const std::string_view text = text_under(each);
      const char* quote =
          text.find_first_of("\t\n") != text.npos || text.find("\"\"") != text.npos ? "\"" : "";
      table += Cat(quote, text, quote, "\t");
    }
    table.back() = '\n';
  };
  add_line([&](std::string_view each) { return each == heading ? new_heading : each; });
  for (std::size_t i = 0; i < rows.size(); ++i) {
    add_line([&](std::string_view each) {
      return each == heading ? std::string_view(texts[i]) : (*rows[i])[each].text;
    });
  }
  return table;
}

}  // namespace malkus::calibrate::petab
