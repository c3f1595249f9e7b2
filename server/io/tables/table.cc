#include "server/io/tables/table.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "server/base/messages.h"
#include "server/engine/expr/text.h"
#include "server/io/tables/names.h"
#include "server/io/tables/text.h"

namespace malkus::tables {
namespace {

bool IsEmpty(const Column& column) {
  return std::ranges::all_of(column.values, [](double v) { return std::isnan(v); });
}

}  // namespace

std::int64_t Table::Line(std::size_t row) const {
  const auto after = std::ranges::upper_bound(lines, row, {}, [](auto& l) { return l.first; });
  if (after == lines.begin()) return static_cast<std::int64_t>(row + 1);
  return after[-1].second + static_cast<std::int64_t>(row - after[-1].first);
}

std::string Table::Place(std::size_t row, const Column& column) const {
  return absl::StrCat(source, ":", Line(row), ":", column.position);
}

absl::StatusOr<int> Table::Find(std::string_view name) const {
  const std::string valid = ValidName(name);
  for (int pass = 0; pass < 2; ++pass) {
    for (int c = 0; c < std::ssize(columns); ++c) {
      const Column& column = columns[c];
      if (name.empty() || (pass == 0 ? column.heading != name : column.name != valid)) continue;
      if (!column.fault.ok()) return column.fault;
      if (IsEmpty(column))
        return absl::InvalidArgumentError(
            absl::StrCat(Place(0, column), ": ", column.name, " holds no numbers"));
      return c;
    }
  }
  constexpr std::size_t kListed = 20;
  std::string message = absl::StrCat(source, " has no column ", Quote(name));
  expr::Nearest nearest(name);
  for (const Column& column : columns) nearest.Consider(column.name);
  if (!nearest.likely().empty())
    absl::StrAppend(&message, " (did you mean ", Quote(nearest.likely()), "?)");
  for (std::size_t c = 0; c < std::min(columns.size(), kListed); ++c) {
    absl::StrAppend(&message, c == 0 ? "; it has " : ", ", columns[c].name.substr(0, 200));
  }
  return absl::InvalidArgumentError(message + (columns.size() > kListed ? ", ..." : ""));
}

int Table::GuessTime() const {
  int best = 0;
  int best_score = -1;
  for (int c = 0; c < std::ssize(columns); ++c) {
    const Column& column = columns[c];
    const int likeness = TimeLikeness(column.heading);
    // Text named like time is chosen too, so that its fault is reported.
    int score = 2 * likeness + 1;
    // R's row names yield to any column that is named like time.
    if (column.kind == Column::Kind::kTimestamp)
      score = column.heading == kRowNames ? 2 : std::max(score - 1, 4);
    if (column.kind == Column::Kind::kIndex || column.kind == Column::Kind::kRun) score = 0;
    if (column.kind == Column::Kind::kText && likeness < 2) score = 0;
    if (score > best_score) {
      best = c;
      best_score = score;
    }
  }
  return best;
}

absl::StatusOr<int> Table::FindTime(std::string_view name, bool may_repeat) const {
  if (rows == 0 || columns.empty()) return absl::InvalidArgumentError(source + " has no rows");
  absl::StatusOr<int> found = name.empty() ? GuessTime() : Find(name);
  if (!found.ok()) return found;
  const Column& time = columns[*found];
  if (!time.fault.ok()) return time.fault;
  double before = -HUGE_VAL;
  for (std::size_t row = 0; row < time.values.size(); ++row) {
    const double now = time.values[row];
    if (now < before || (now == before && !may_repeat)) {
      const bool guessed =
          name.empty() && time.kind != Column::Kind::kTimestamp && TimeLikeness(time.heading) == 0;
      return absl::InvalidArgumentError(absl::StrCat(
          Place(row, time), ": time ",
          now == before ? "repeats: " + time.name + " is " + Shortest(now) + " twice"
                        : "runs backwards: " + time.name + " goes from " + Shortest(before) +
                              " to " + Shortest(now),
          guessed ? "; no column is named like time, so the first was taken: give " +
                        base::Mention("time", "NAME") + " or " + base::Mention("sample_time", "H")
          : std::ranges::any_of(columns, [](const Column& c) { return c.labels.size() > 1; })
              ? "; if a column names channels, head it `channel`, and if it names runs, give " +
                    base::Mention("by", "COLUMN")
          : now == before ? "; remove the repeated row, or save the times with more digits"
                          : "; sort the rows, or tell several runs apart with " +
                                base::Mention("by", "COLUMN")));
    }
    if (!std::isnan(now)) before = now;
  }
  return found;
}

std::vector<int> Table::DataColumns(int time) const {
  std::vector<int> found;
  for (int c = 0; c < std::ssize(columns); ++c) {
    const Column& column = columns[c];
    if (c != time && column.kind == Column::Kind::kNumber &&
        (!column.fault.ok() || !IsEmpty(column))) {
      found.push_back(c);
    }
  }
  return found;
}

}  // namespace malkus::tables
