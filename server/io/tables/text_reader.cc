#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "server/io/encoding/encoding.h"
#include "server/io/tables/cells.h"
#include "server/io/tables/channels.h"
#include "server/io/tables/column_parser.h"
#include "server/io/tables/dates.h"
#include "server/io/tables/formats.h"
#include "server/io/tables/layout.h"
#include "server/io/tables/names.h"
#include "server/io/tables/text.h"

namespace malkus::tables {
namespace {

// Long records end the sample for the layout sooner.
constexpr std::size_t kSampleBytes = 256 << 10;
constexpr std::size_t kLongestRecord = 4 << 20;

// Follows a record's quotes, line by line. One opens a cell only at that cell's start, so the
// inches of a title such as `3" pipe` do not.
bool EndsWithinQuotes(std::string_view line, bool within) {
  for (std::size_t at = line.find('"'); at != std::string_view::npos; at = line.find('"', at + 1)) {
    if (within && at + 1 < line.size() && line[at + 1] == '"') {
      ++at;
    } else {
      within = !within &&
               (at == 0 || std::string_view(",;\t|").find(line[at - 1]) != std::string_view::npos);
    }
  }
  return within;
}

bool IsRowNumbers(const Column& column) {
  const std::string heading = Lowercase(column.heading);
  if (!heading.empty() && heading != "index" && heading != kRowNames &&
      !heading.starts_with("unnamed: 0")) {
    return false;
  }
  const auto whole = [](double v) { return v == std::floor(v); };
  return column.kind == Column::Kind::kNumber && std::ranges::all_of(column.values, whole);
}

// 20250131 is a number too. It is a date under a heading that says so. In a column that may be the
// time, it is one if every other number there is.
void ReadDigitsAsDates(const Table& table, Column& column, bool may_be_time) {
  const bool headed =
      IsNamedOneOf(column, "date datum datetime date_time day month yyyymmdd yyyymm");
  const bool counts =
      IsUnitOfTime(column.unit) ||
      IsUnitOfTime(std::string_view(column.name).substr(column.name.rfind('_') + 1));
  if (column.kind != Column::Kind::kNumber || !(headed || (may_be_time && !counts))) return;
  std::optional<absl::Time> origin;
  std::vector<double> seconds;
  for (const double number : column.values) {
    // Too many counts of six digits spell a month.
    const std::optional<absl::Time> date =
        headed || number > 1e6 ? DateInDigits(number) : std::nullopt;
    if (!date && !std::isnan(number)) {
      if (!headed || !origin) return;
      column.fault.Update(FaultAt(table.source, table.Line(seconds.size()), column.position,
                                  Shortest(number), " is not a valid date"));
    }
    if (!origin) origin = date;
    seconds.push_back(date ? absl::ToDoubleSeconds(*date - *origin) : NAN);
  }
  if (!origin) return;
  column.kind = Column::Kind::kTimestamp;
  column.values = std::move(seconds);
}

// Loggers often write the date and the time of day in two cells.
std::optional<std::size_t> DateBeforeClock(const std::vector<std::string_view>& cells) {
  for (std::size_t c = 0; c + 1 < cells.size(); ++c) {
    if (cells[c].find(':') == std::string_view::npos && cells[c + 1].find(':') <= 2 &&
        ParseTimestamp(cells[c]) && ParseTimestamp(cells[c + 1])) {
      return c;
    }
  }
  return std::nullopt;
}

// Each counts seconds from the first row. Afterwards either can serve as the time.
void JoinDateAndClock(Column& date, Column& clock) {
  if (date.kind != Column::Kind::kTimestamp || clock.kind != Column::Kind::kTimestamp) return;
  clock.fault.Update(date.fault);
  date.fault = clock.fault;
  if (!clock.fault.ok()) return;
  for (std::size_t row = 0; row < clock.values.size(); ++row) {
    // A date may be written only where it changes.
    if (row > 0 && std::isnan(date.values[row])) date.values[row] = date.values[row - 1];
    clock.values[row] += date.values[row];
  }
  date.values = clock.values;
}

class TextReader final : public Reader {
 public:
  TextReader(std::string source, std::string_view opening, ReadOptions options)
      : table_{.source = std::move(source)},
        kind_(options.kind),
        by_(std::move(options.by)),
        decoder_(encoding::EncodingOf(opening)) {}

  absl::Status Append(std::string_view bytes) override {
    constexpr std::size_t kPart = 64 << 10;  // Its text stays in the processor's cache.
    absl::Status status;
    for (std::size_t at = 0; status.ok() && at < bytes.size(); at += kPart)
      status = AddText(decoder_.Decode(bytes.substr(at, kPart), /*last=*/false));
    return status;
  }

  absl::StatusOr<Table> Finish() override {
    absl::Status status = AddText(decoder_.Decode(""));
    if (status.ok()) status = AddLine(partial_);
    if (status.ok() && open_.line > 0) status = OpenQuote();
    if (status.ok() && parsers_.empty()) status = StartRows();
    if (!status.ok()) return status;
    if (footer_.line > 0) {
      table_.notes.push_back(absl::StrCat(table_.source, ":", footer_.line, ": ",
                                          Quote(footer_.text), " follows the data and is skipped"));
    }
    const auto shown = [&](char mark) {
      return std::ranges::any_of(parsers_, [&](const auto& p) { return p.mark() == mark; });
    };
    const bool points = shown('.');
    const bool commas = shown(',');
    std::vector<Column> columns;
    columns.reserve(parsers_.size());
    for (ColumnParser& parser : parsers_) columns.push_back(parser.Finish(points, commas));
    for (std::size_t c = 0; kind_ == RowKind::kInstant && c < columns.size(); ++c) {
      const bool may_be_time = c == 0 || c == date_ || TimeLikeness(columns[c].heading) > 0;
      ReadDigitsAsDates(table_, columns[c], may_be_time);
    }
    if (date_) JoinDateAndClock(columns[*date_], columns[*date_ + 1]);
    for (Column& column : columns) {
      // A delimiter at the end of each line makes no column.
      const bool empty = column.fault.ok() &&
                         std::ranges::all_of(column.values, [](double v) { return std::isnan(v); });
      if (!empty || !column.heading.empty()) table_.columns.push_back(std::move(column));
    }
    const bool headed =
        std::ranges::any_of(table_.columns, [](const Column& c) { return !c.heading.empty(); });
    for (Column& column : table_.columns) {
      if (!headed || !IsRowNumbers(column)) break;
      column.kind = Column::Kind::kIndex;
    }
    return std::move(table_);
  }

  std::size_t bytes_held() const override {
    return table_.rows * parsers_.size() * sizeof(double) +
           table_.lines.size() * sizeof(table_.lines[0]);
  }

 private:
  absl::Status Fault(std::int64_t line, const std::string& cause) const {
    return FaultAt(table_.source, line, 1, cause);
  }
  absl::Status OpenQuote() const { return Fault(open_.line, "a quote opens and never closes"); }

  absl::Status AddText(std::string_view text) {
    while (!text.empty()) {
      if (std::exchange(after_return_, false) && text[0] == '\n') {
        text.remove_prefix(1);
        continue;
      }
      std::size_t end = 0;
      while (end < text.size() && text[end] != '\n' && text[end] != '\r') ++end;
      if (partial_.size() + open_.text.size() + end > kLongestRecord) {
        return open_.line > 0 ? OpenQuote() : Fault(line_ + 1, "the line is longer than 4 MiB");
      }
      std::string_view line = text.substr(0, end);
      if (end == text.size() || !partial_.empty()) line = partial_ += line;
      if (end == text.size()) break;
      after_return_ = text[end] == '\r';
      text.remove_prefix(end + 1);
      if (absl::Status status = AddLine(line); !status.ok()) return status;
      partial_.clear();
    }
    return absl::OkStatus();
  }

  absl::Status AddLine(std::string_view line) {
    ++line_;
    constexpr std::string_view kByteOrderMark = "\uFEFF";
    while (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    if (open_.line > 0) {
      (open_.text += ' ') += line;
      if (EndsWithinQuotes(line, true)) return absl::OkStatus();
      const Record record = std::exchange(open_, {});
      return AddRecord(record.line, record.text);
    }
    if (line.find_first_not_of(" \t,;|\"\x1A") == std::string_view::npos) {
      after_empty_line_ = true;
      return absl::OkStatus();
    }
    if (!IsComment(Trim(line)) && EndsWithinQuotes(line, false)) {
      open_ = {line_, std::string(line)};
      return absl::OkStatus();
    }
    return AddRecord(line_, line);
  }

  absl::Status AddRecord(std::int64_t line, std::string_view text) {
    const bool spaced = std::exchange(after_empty_line_, false);
    if (!parsers_.empty()) return AddRow(line, text, spaced);
    if (text.find('\0') != std::string_view::npos) {
      return Fault(line, "the file is not text, .xlsx or .npy; save the data as CSV");
    }
    if (sample_.empty() && Lowercase(text.substr(0, 4)) == "sep=") return absl::OkStatus();
    sample_.push_back({line, std::string(text), spaced});
    sample_bytes_ += text.size();
    const bool enough =
        sample_.size() >= kSampleRecords || (sample_bytes_ >= kSampleBytes && sample_.size() >= 8);
    return enough ? StartRows() : absl::OkStatus();
  }

  absl::Status StartRows() {
    absl::StatusOr<Layout> layout = FindLayout(table_.source, sample_, kind_);
    if (!layout.ok()) return layout.status();
    delimiter_ = layout->delimiter;
    table_.notes = std::move(layout->notes);
    rows_count_time_ = kind_ == RowKind::kStep && by_.empty() && !HasColumnOfTime(layout->columns);
    for (Column& column : layout->columns) {
      const bool labelled = layout->columns.size() <= kWidestLongTable || IsCalled(column, by_);
      parsers_.emplace_back(table_.source, std::move(column), labelled);
    }
    for (std::size_t i = layout->first_row; i < sample_.size(); ++i) {
      if (absl::Status status = AddRow(sample_[i].line, sample_[i].text, sample_[i].spaced);
          !status.ok()) {
        return status;
      }
    }
    sample_ = {};
    return absl::OkStatus();
  }

  absl::Status AddRow(std::int64_t line, std::string_view text, bool spaced) {
    if (IsComment(Trim(text))) return absl::OkStatus();
    if (!SplitCells(text, delimiter_, cells_)) return Fault(line, "a quote opens and never closes");
    while (cells_.size() > parsers_.size() && cells_.back().empty()) cells_.pop_back();
    if (IsRemark()) {
      if (footer_.line == 0) footer_ = {line, std::string(text)};
      return absl::OkStatus();
    }
    if (footer_.line > 0) {
      return Fault(footer_.line,
                   Quote(footer_.text) +
                       (kind_ == RowKind::kRun
                            ? " stands among the rows, and is no run; start a remark with #"
                            : " stands among the rows; start a remark with #, and put each "
                              "trajectory in a file of its own"));
    }
    if (cells_.size() != parsers_.size()) {
      return FaultAt(table_.source, line, std::min(cells_.size(), parsers_.size()) + 1,
                     "this row has ", cells_.size(), cells_.size() == 1 ? " cell" : " cells",
                     ", but the table has ", parsers_.size(), " columns");
    }
    // Some programs put one after every row.
    if (rows_count_time_ && table_.rows > 0 && spaced != spaced_.value_or(spaced)) {
      return Fault(spaced ? line - 1 : next_line_ - 2,
                   "an empty line could be a missing reading, which would shift the later times; "
                   "write NaN in each of its cells, or remove it");
    }
    if (table_.rows > 0) spaced_ = spaced;
    if (table_.rows == 0) date_ = DateBeforeClock(cells_);
    if (line != next_line_) table_.lines.emplace_back(table_.rows, line);
    next_line_ = line + 1;
    for (std::size_t c = 0; c < cells_.size(); ++c) parsers_[c].Add(cells_[c], line);
    ++table_.rows;
    return absl::OkStatus();
  }

  // Words, with no value in a row of full width or at the start of a shorter one.
  bool IsRemark() const {
    if (cells_.empty() || (!cells_[0].empty() && (IsDigit(cells_[0][0]) || cells_[0][0] == '-'))) {
      return false;
    }
    if (cells_.size() != parsers_.size()) return !IsMissing(cells_[0]) && !IsValue(cells_[0]);
    return std::ranges::none_of(cells_, IsValue) && !std::ranges::all_of(cells_, IsMissing);
  }

  Table table_;
  RowKind kind_;
  std::string by_;
  encoding::TextDecoder decoder_;
  std::string partial_;        // A line whose end has not arrived.
  bool after_return_ = false;  // A line feed now would belong to the line before.
  std::int64_t line_ = 0;
  bool after_empty_line_ = false;
  bool rows_count_time_ = false;
  std::optional<bool> spaced_;  // Whether an empty line lies between the last two rows.
  Record open_;                 // A record within whose quotes a line has ended.
  Record footer_;               // The first remark after the rows so far.
  std::vector<Record> sample_;
  std::size_t sample_bytes_ = 0;
  char delimiter_ = ',';
  std::vector<ColumnParser> parsers_;
  std::vector<std::string_view> cells_;
  std::int64_t next_line_ = 0;
  std::optional<std::size_t> date_;  // A column of dates whose times of day are in the next.
};

}  // namespace

std::unique_ptr<Reader> MakeTextReader(std::string source, std::string_view opening,
                                       ReadOptions options) {
  return std::make_unique<TextReader>(std::move(source), opening, std::move(options));
}

}  // namespace malkus::tables
