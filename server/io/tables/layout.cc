#include "server/io/tables/layout.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "server/base/messages.h"
#include "server/io/tables/cells.h"
#include "server/io/tables/formats.h"
#include "server/io/tables/names.h"
#include "server/io/tables/text.h"

namespace malkus::tables {
namespace {

using Cells = std::vector<std::string_view>;

Cells CellsOf(std::string_view text, char delimiter) {
  Cells cells;
  SplitCells(text, delimiter, cells);
  return cells;
}

struct Shape {
  char delimiter = ',';
  std::size_t width = 0;
  std::size_t score = 0;  // The characters that lie in values, in the records of that width.
};

// A delimiter counts for half a character, so that 1,5 2,5 is cut at the space and 1,5 at the
// comma.
std::size_t ScoreOf(std::string_view value) {
  return 1 + 2 * std::ranges::count_if(value, IsDigit);
}

// The right delimiter is the one that turns most of the text into values.
Shape FindShape(std::span<const Record> records) {
  Shape best;
  for (const char delimiter : {'\t', ';', '|', ',', kSpaces}) {
    std::map<std::size_t, std::size_t> scores;
    for (const Record& record : records) {
      if (IsComment(Trim(record.text))) continue;
      const Cells cells = CellsOf(record.text, delimiter);
      for (const std::string_view cell : cells) {
        if (cells.size() > 1 && IsValue(cell)) scores[cells.size()] += ScoreOf(cell);
      }
    }
    for (const auto& [width, score] : scores) {
      if (score > best.score) best = {delimiter, width, score};
    }
  }
  return best;
}

// The file as one column. A semicolon is part of no number, so it cuts none.
Shape SingleColumn(std::span<const Record> records) {
  Shape shape{';', 1};
  for (const Record& record : records) {
    const Cells cells = CellsOf(record.text, shape.delimiter);
    if (cells.size() == 1 && IsValue(cells[0])) shape.score += ScoreOf(cells[0]);
  }
  return shape;
}

// Headings parted by spaces may hold spaces too, as in `Time (s)  Angular speed [rad/s]`.
Cells SpacedHeadings(std::string_view text, std::size_t width) {
  Cells words = CellsOf(text, kSpaces);
  const auto bracketed = [](std::string_view word) {
    return word.starts_with('(') || word.starts_with('[');
  };
  if (std::ranges::all_of(words, bracketed)) return words;
  if (words.size() == width && std::ranges::none_of(words, bracketed)) return words;
  // The cells under `date time` have been joined.
  const auto date = std::ranges::adjacent_find(words, [](auto first, auto second) {
    return Lowercase(first) == "date" && TimeLikeness(second) > 0;
  });
  if (words.size() == width + 1 && date != words.end()) {
    date[1] = {date->data(), date[1].data() + date[1].size()};
    words.erase(date);
    return words;
  }
  enum class Cut : std::uint8_t { kAtWideGaps, kBeforeWords, kAfterUnits };
  for (const Cut cut : {Cut::kAtWideGaps, Cut::kBeforeWords, Cut::kAfterUnits}) {
    Cells headings;
    for (const std::string_view word : words) {
      bool joins = !headings.empty();
      if (joins) {
        const std::string_view last = headings.back();
        const std::string_view gap(last.data() + last.size(), word.data());
        joins = cut == Cut::kAtWideGaps    ? gap == " "
                : cut == Cut::kBeforeWords ? bracketed(word)
                                           : !last.ends_with(')') && !last.ends_with(']');
      }
      if (joins) {
        headings.back() = {headings.back().data(), word.data() + word.size()};
      } else {
        headings.push_back(word);
      }
    }
    if (headings.size() == width) return headings;
  }
  return words;
}

bool NamesTime(const Cells& cells) {
  return std::ranges::any_of(cells, [](auto cell) { return TimeLikeness(cell) > 0; });
}

// `seconds` names a column of time, unless it stands under another such name.
bool GivesUnitOfTime(const Cells& cells, const Cells& above) {
  for (std::size_t c = 0; cells.size() == above.size() && c < cells.size(); ++c) {
    if (IsUnitOfTime(cells[c]) && TimeLikeness(above[c]) > 0) return true;
  }
  return false;
}

// Whether a row that stands under a row of names gives their units, though some may be unfamiliar.
bool LooksLikeUnits(const Cells& cells) {
  // `tau,m,N` are names, so a single letter counts only as the unit of time.
  const auto is_surely_unit = [](std::string_view cell) { return cell.size() > 1 && IsUnit(cell); };
  return IsUnitOfTime(cells[0]) ||
         2 * std::ranges::count_if(cells, is_surely_unit) >= std::ssize(cells);
}

class LayoutFinder {
 public:
  LayoutFinder(const std::string& source, std::span<const Record> records, Shape shape,
               RowKind kind)
      : source_(source), records_(records), shape_(shape), kind_(kind) {}

  absl::StatusOr<Layout> Find() {
    FindKinds();
    Layout layout{.delimiter = shape_.delimiter, .first_row = FirstRow()};
    if (const absl::Status status = FindHeader(layout.first_row); !status.ok()) return status;
    for (std::size_t c = 0; c < shape_.width; ++c) {
      layout.columns.push_back({.heading = c < headings_.size() ? std::string(headings_[c]) : "",
                                .unit = c < units_.size() ? BareUnit(units_[c]) : "",
                                .kind = kinds_[c],
                                .position = static_cast<int>(c + 1)});
    }
    NameColumns(layout.columns, absl::StrCat(source_, ":", header_line_));
    if (headings_.empty()) {
      layout.notes.push_back(
          absl::StrCat(source_, " has no header, so its columns are called t, x1, x2, ..."));
    }
    return layout;
  }

 private:
  static std::string BareUnit(std::string_view unit) {
    const bool bracketed = unit.size() > 1 && (unit.starts_with('(') || unit.starts_with('['));
    return std::string(bracketed ? unit.substr(1, unit.size() - 2) : unit);
  }

  // Empty for a comment.
  Cells Row(std::size_t i) const {
    if (IsComment(Trim(records_[i].text))) return {};
    return CellsOf(records_[i].text, shape_.delimiter);
  }

  // A column holds values unless most of its cells hold text.
  void FindKinds() {
    std::vector<int> numbers(shape_.width), stamps(shape_.width), words(shape_.width);
    bool started = false;
    for (std::size_t i = 0; i < records_.size(); ++i) {
      const Cells cells = Row(i);
      if (cells.size() != shape_.width) continue;
      started = started || std::ranges::any_of(cells, IsValue);
      for (std::size_t c = 0; started && c < cells.size(); ++c) {
        if (IsMissing(cells[c])) continue;
        const bool number = IsNumber(cells[c]);
        ++(number ? numbers : IsValue(cells[c]) ? stamps : words)[c];
      }
    }
    for (std::size_t c = 0; c < shape_.width; ++c) {
      kinds_.push_back(words[c] > numbers[c] + stamps[c] ? Column::Kind::kText
                       : stamps[c] > numbers[c]          ? Column::Kind::kTimestamp
                                                         : Column::Kind::kNumber);
    }
  }

  // Among the cells of the columns that hold values: how many do, and how many hold text.
  std::pair<int, int> Census(const Cells& cells) const {
    std::pair<int, int> census;
    for (std::size_t c = 0; c < std::min(cells.size(), shape_.width); ++c) {
      if (kinds_[c] == Column::Kind::kText || IsMissing(cells[c])) continue;
      ++(IsValue(cells[c]) ? census.first : census.second);
    }
    return census;
  }

  // pandas heads unnamed columns `,0,1,2`.
  static bool IsNumberedHeader(const Cells& cells) {
    for (std::size_t c = 1; c < cells.size(); ++c) {
      if (cells[c] != std::to_string(c - 1)) return false;
    }
    return cells[0].empty();
  }

  std::size_t FirstRow() const {
    std::size_t first = 0;
    for (; first + 1 < records_.size(); ++first) {
      const Cells cells = Row(first);
      const auto [values, words] = Census(cells);
      if (cells.size() == shape_.width && values > 0 && words == 0 && !IsNumberedHeader(cells)) {
        break;
      }
    }
    // A faulty row above it is still a row, and must be reported and not passed over as a title.
    for (std::size_t i = first; i-- > 0;) {
      const Cells cells = Row(i);
      if (cells.empty()) continue;
      const bool mostly_row = cells.size() == shape_.width && Census(cells).first > 0 &&
                              !NamesTime(cells) && !IsNumberedHeader(cells) &&
                              !std::ranges::all_of(cells, IsUnit);
      const bool lone_gap = shape_.width == 1 && IsMissing(cells[0]);
      const bool timeless_gap = kind_ == RowKind::kStep && cells.size() == shape_.width &&
                                Census(cells) == std::pair(0, 0);
      if (!IsValue(cells[0]) && !mostly_row && !lone_gap && !timeless_gap) break;
      if (i == 0 && cells.size() != shape_.width && Census(cells).first < 2) break;
      first = i;
    }
    return first;
  }

  Cells Headings(std::string_view text) const {
    if (shape_.delimiter == kSpaces) return SpacedHeadings(text, shape_.width);
    Cells cells = CellsOf(text, shape_.delimiter);
    // The header and the rows may differ by a delimiter at the end.
    while (cells.size() > shape_.width && cells.back().empty()) cells.pop_back();
    if (cells.size() + 1 == shape_.width && last_is_empty_) cells.emplace_back();
    return cells;
  }

  // A title that a spreadsheet has padded with delimiters is not complete.
  bool IsComplete(const Cells& cells) const {
    if (cells.size() != shape_.width) return false;
    const auto filled = std::ranges::count_if(cells, [](auto cell) { return !cell.empty(); });
    if (filled != 1) return filled > 1;
    return shape_.width == 1 || (shape_.width == 2 && (cells[0].empty() || last_is_empty_));
  }

  // NumPy writes the header as a comment with one name for each column.
  Cells CommentHeadings(std::string_view comment) const {
    comment.remove_prefix(std::min(comment.find_first_not_of("#%/ \t"), comment.size()));
    for (const Cells& cells : {Headings(comment), CellsOf(comment, ','), CellsOf(comment, ';'),
                               SpacedHeadings(comment, shape_.width)}) {
      if (IsComplete(cells) && std::ranges::none_of(cells, IsValue)) return cells;
    }
    return {};
  }

  absl::Status FindHeader(std::size_t first_row) {
    last_is_empty_ = !Row(first_row).empty() && Row(first_row).back().empty();
    struct Candidate {
      Cells cells;
      std::int64_t line;
    };
    std::vector<Candidate> plain, comments;  // Each from the data upwards.
    for (std::size_t i = first_row; i-- > 0;) {
      const std::string_view text = Trim(records_[i].text);
      const bool comment = IsComment(text);
      Cells cells = comment ? CommentHeadings(text) : Headings(records_[i].text);
      if (std::ranges::all_of(cells, &std::string_view::empty)) continue;
      if (!comment && plain.empty() && LacksRowNames(text, cells, first_row))
        cells.insert(cells.begin(), kRowNames);
      (comment ? comments : plain).push_back({std::move(cells), records_[i].line});
    }
    const auto names_time = [&](const Candidate& c) {
      return IsComplete(c.cells) && NamesTime(c.cells) && !std::ranges::all_of(c.cells, IsUnit);
    };
    for (const std::vector<Candidate>* candidates : {&plain, &comments}) {
      auto header = std::ranges::find_if(*candidates, names_time);
      if (candidates->end() - header > 1 && names_time(header[1]) &&
          GivesUnitOfTime(header->cells, header[1].cells)) {
        ++header;
      }
      // Only rows of units or of types may lie between a header and its data.
      if (header == candidates->end() || (candidates == &plain && header - plain.begin() > 3) ||
          (header != candidates->begin() && candidates->front().cells.size() + 1 == shape_.width &&
           NamesTime(candidates->front().cells))) {
        header = candidates->begin();
        if (candidates->size() > 1 && IsComplete(header[1].cells)) {
          // A table of runs never names the time, so there the upper line is a title.
          const bool adjacent = kind_ != RowKind::kRun && header[1].line + 1 == header->line;
          if (std::ranges::all_of(header->cells, IsUnit) ||
              (adjacent && LooksLikeUnits(header->cells))) {
            ++header;
          } else if (adjacent && candidates == &plain && IsComplete(header->cells)) {
            if (kind_ == RowKind::kStep) {
              return FaultAt(source_, header->line, 1,
                             "this line holds neither numbers nor familiar units; if it is the "
                             "header, start the line above with #");
            }
            return FaultAt(
                source_, header[1].line, 1, "this line or line ", header->line,
                " may be the header, as neither names the time; head the column of time t, or "
                "start the other line with #");
          }
        }
      }
      if (header == candidates->end()) continue;
      if (!IsComplete(header->cells)) {
        if (candidates == &comments || IsTitle(header->cells)) continue;
        return Mismatch(header->line, header->cells.size());
      }
      headings_ = header->cells;
      header_line_ = header->line;
      if (header != candidates->begin() && header[-1].cells.size() == shape_.width) {
        units_ = header[-1].cells;
      }
      break;
    }
    return absl::OkStatus();
  }

  bool IsTitle(const Cells& cells) const {
    if (shape_.delimiter == kSpaces) return TimeLikeness(cells[0]) == 0;
    return std::ranges::count_if(cells, [](auto cell) { return !cell.empty(); }) < 2 &&
           (cells.size() > 1 || cells[0].find_first_of(",;\t") == std::string_view::npos);
  }

  // R starts each row with a name of its own, and writes no heading for those. A header that is one
  // name short may also have lost another, or be a title, so the rows must show R's hand.
  bool LacksRowNames(std::string_view header, const Cells& names, std::size_t first_row) const {
    if (names.size() + 1 != shape_.width || std::ranges::any_of(names, IsValue)) return false;
    std::set<std::string_view> seen;
    bool counts = true;  // 1, 2, 3, ...
    bool quoted = true;  // The first cell, and not the last.
    for (std::size_t i = first_row; i < records_.size(); ++i) {
      const Cells cells = Row(i);
      if (cells.size() != shape_.width) continue;
      if (!seen.insert(cells[0]).second) return false;
      counts = counts && (seen.size() > 2 || cells[0] == std::to_string(seen.size()));
      const std::string_view text = Trim(records_[i].text);
      quoted = quoted && text.starts_with('"') && !(text.ends_with('"') && IsValue(cells.back()));
    }
    const bool quoted_header = header.starts_with('"');
    if (quoted && quoted_header) return true;
    if (kinds_[0] == Column::Kind::kNumber)
      return counts && seen.size() > 1 && (quoted_header || NamesTime(names) || !IsTitle(names));
    // Over dates, the heading `date` is theirs.
    return (names.size() > 1 || !IsTitle(names)) &&
           (kinds_[0] == Column::Kind::kText || kinds_[1] == Column::Kind::kTimestamp ||
            TimeLikeness(names[0]) == 0);
  }

  absl::Status Mismatch(std::int64_t line, std::size_t headings) const {
    const bool commas = shape_.delimiter == ',' && headings < shape_.width;
    return FaultAt(
        source_, line, 1, "the header has ", headings, headings == 1 ? " name" : " names",
        ", but the rows have ", shape_.width, " cells",
        commas ? "; if the numbers hold commas, quote them or part the cells by semicolons"
        : shape_.delimiter == kSpaces ? "; put quotes around names that hold spaces"
                                      : "");
  }

  const std::string& source_;
  std::span<const Record> records_;
  Shape shape_;
  RowKind kind_;
  std::vector<Column::Kind> kinds_;
  bool last_is_empty_ = false;
  Cells headings_;
  Cells units_;
  std::int64_t header_line_ = 1;
};

}  // namespace

bool IsComment(std::string_view line) {
  if (line.starts_with("\"#")) line.remove_prefix(1);  // Saved again by a spreadsheet.
  // A row whose first cell is a spreadsheet's error is a faulty row.
  constexpr std::array kErrors = {"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",  "#NAME?",
                                  "#NUM!", "#NULL!",  "#SPILL!", "#CALC!", "#ERROR!"};
  if (!line.starts_with('#')) return line.starts_with('%') || line.starts_with("//");
  return std::ranges::none_of(kErrors, [&](const char* error) { return line.starts_with(error); });
}

absl::StatusOr<Layout> FindLayout(const std::string& source, std::span<const Record> records,
                                  RowKind kind) {
  if (records.empty()) return FaultAt(source, 1, 1, "the file is empty");
  const Shape shape = FindShape(records);
  const Shape single = kind != RowKind::kInstant ? SingleColumn(records) : Shape();
  if (single.score > shape.score) {
    absl::StatusOr<Layout> narrow = LayoutFinder(source, records, single, kind).Find();
    // Under the header k,u the rows 1,2 are two columns, even if one of them is cut short.
    const bool names_several = narrow.ok() && shape.delimiter == ',' &&
                               CellsOf(narrow->columns[0].heading, ',').size() == shape.width;
    if (!names_several) return narrow;
  }
  if (shape.score == 0) {
    return FaultAt(source, records.back().line, 1, "no rows of numbers were found; a table needs ",
                   kind == RowKind::kRun ? "a header and a row for each run"
                                         : "a column of times or " + base::Mention("sample_time") +
                                               ", and a column of values",
                   ", parted by commas, semicolons, tabs or spaces");
  }
  if (shape.width > kMostColumns) {
    return FaultAt(source, records.back().line, 1, "a row has ", shape.width,
                   " cells; each row must hold one instant, in at most ", kMostColumns);
  }
  absl::StatusOr<Layout> layout = LayoutFinder(source, records, shape, kind).Find();
  // One name above 0,5 and 1,5 heads a column with decimal commas.
  if (single.score > 0 && layout.ok() &&
      std::ranges::all_of(layout->columns, &std::string::empty, &Column::heading)) {
    absl::StatusOr<Layout> narrow = LayoutFinder(source, records, single, kind).Find();
    if (narrow.ok() && !narrow->columns[0].heading.empty()) return narrow;
  }
  return layout;
}

}  // namespace malkus::tables
