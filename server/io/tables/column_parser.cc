#include "server/io/tables/column_parser.h"

#include <cmath>
#include <utility>

#include "server/io/tables/cells.h"
#include "server/io/tables/channels.h"
#include "server/io/tables/dates.h"
#include "server/io/tables/formats.h"
#include "server/io/tables/text.h"

namespace malkus::tables {

ColumnParser::ColumnParser(const std::string& source, Column column, bool labelled)
    : source_(&source),
      column_(std::move(column)),
      keeps_labels_(column_.kind == Column::Kind::kText && labelled) {}

void ColumnParser::Add(std::string_view cell, std::int64_t line) {
  if (column_.kind == Column::Kind::kNumber) {
    column_.values.push_back(ReadNumber(cell, line));
  } else if (column_.kind == Column::Kind::kTimestamp) {
    column_.values.push_back(ReadTimestamp(cell, line));
  } else {
    if (keeps_labels_) column_.values.push_back(ReadLabel(cell));
    if (column_.fault.ok() && !IsMissing(cell))
      Fail(line, column_.name + " holds text, such as " + Quote(cell));
  }
}

double ColumnParser::ReadLabel(std::string_view cell) {
  const auto known = label_numbers_.find(absl::string_view(cell.data(), cell.size()));
  if (known != label_numbers_.end()) return known->second;
  if (IsMissing(cell) || column_.labels.size() == kMostChannels) return NAN;
  const int number = static_cast<int>(column_.labels.size());
  return label_numbers_[column_.labels.emplace_back(cell)] = number;
}

double ColumnParser::ReadNumber(std::string_view cell, std::int64_t line) {
  if (!cell.empty() && !IsDigit(cell.back())) {
    if (const std::string_view unit = TakeUnit(cell); !unit.empty()) {
      if (column_.unit.empty()) column_.unit = unit;
      if (column_.unit != unit) {
        Fail(line, absl::StrCat(column_.name, " is in ", Quote(column_.unit),
                                ", but this cell is in ", Quote(unit)));
      }
    }
  }
  std::optional<double> value = ParseNumber(cell, mark_ == 0 ? '.' : mark_);
  if (mark_ == 0 && cell.find_first_of(".,") != std::string_view::npos) {
    const std::optional<double> other = ParseNumber(cell, ',');
    if (value && other) {
      const char separator = cell[cell.find_first_of(".,")];
      (separator == '.' ? with_point_ : with_comma_).push_back(column_.values.size());
      if (!first_doubt_) first_doubt_ = {std::string(cell), line, separator};
      if (separator == ',') value = other;
    } else if (value || other) {
      Settle(value ? '.' : ',');
      if (other) value = other;
    }
  }
  if (value && !std::isinf(*value)) [[likely]] {
    any_value_ = true;
    return *value;
  }
  if (!column_.fault.ok() || IsMissing(cell)) return NAN;
  if (value) {
    Fail(line, column_.name + " is infinite");
  } else if (mark_ != 0 && ParseNumber(cell, mark_ == '.' ? ',' : '.')) {
    Fail(line, absl::StrCat(Quote(cell), " has another decimal mark than the numbers above it in ",
                            column_.name, ", which have a ", mark_ == '.' ? "point" : "comma"));
  } else if (!any_value_ && column_.values.size() > 100) {
    column_.kind = Column::Kind::kText;  // A column for remarks, of which this is the first.
    Fail(line, column_.name + " holds text, such as " + Quote(cell));
  } else if (cell == column_.heading) {
    Fail(line, "the header is repeated here; put each trajectory in a file of its own");
  } else {
    Fail(line, Quote(cell) + " in column " + column_.name + " is not a number");
  }
  return NAN;
}

double ColumnParser::ReadTimestamp(std::string_view cell, std::int64_t line) {
  if (const std::optional<absl::Time> stamp = ParseTimestamp(cell)) {
    if (!origin_) origin_ = stamp;
    return absl::ToDoubleSeconds(*stamp - *origin_);
  }
  if (column_.fault.ok() && !IsMissing(cell)) {
    Fail(line, Quote(cell) +
                   (IsAmbiguousDate(cell) ? " may have the day or the month first"
                                          : " is not a valid date or time") +
                   "; write times as 2025-12-31T23:59:59, or as numbers");
  }
  return NAN;
}

void ColumnParser::Settle(char mark) {
  mark_ = mark;
  for (const std::size_t row : mark == '.' ? with_comma_ : with_point_) {
    column_.values[row] = std::round(1000 * column_.values[row]);
  }
  with_point_ = with_comma_ = {};
}

void ColumnParser::Fail(std::int64_t line, const std::string& cause) {
  column_.fault.Update(FaultAt(*source_, line, column_.position, cause));
}

Column ColumnParser::Finish(bool points, bool commas) {
  if (mark_ == 0 && first_doubt_) {
    // Points are decimal unless the file shows otherwise, and commas only if it shows so.
    const bool clear = first_doubt_->separator == '.' ? !commas && with_comma_.empty()
                                                      : commas && !points && with_point_.empty();
    if (!clear) {
      column_.fault = absl::OkStatus();  // Another fault shows as a gap, but this one would not.
      Fail(first_doubt_->line,
           absl::StrCat(Quote(first_doubt_->cell), " is ambiguous: the ",
                        first_doubt_->separator == '.' ? "point" : "comma",
                        " may mark decimals or thousands; save the numbers with one kind of ",
                        "decimal mark and no separator of thousands"));
    }
  }
  if (column_.kind == Column::Kind::kText) {
    if (!keeps_labels_) column_.values = {};
    // It has a fault already, unless all its words were in rows that were then left out.
    column_.fault.Update(absl::InvalidArgumentError(absl::StrCat(
        *source_, ": column ", column_.position, ", ", column_.name, ", holds no numbers")));
  }
  return std::move(column_);
}

}  // namespace malkus::tables
