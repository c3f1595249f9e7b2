#include "server/io/tables/channels.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "server/base/messages.h"
#include "server/base/poll.h"
#include "server/io/tables/formats.h"
#include "server/io/tables/names.h"
#include "server/io/tables/text.h"

namespace malkus::tables {
namespace {

constexpr std::string_view kValueHeadings = "value values val _value reading measurement wert";
constexpr std::string_view kChannelHeadings =
    "channel chan ch channel_id channel_name kanal sensor sensor_id sensor_name signal signal_name "
    "variable var parameter quantity metric field _field tag tagname tag_name series key topic";
// These as often name a trajectory or a state of the rig, so they need a column of values too.
constexpr std::string_view kVagueHeadings = "name id label type source device entity_id";
// Under `sensor` or `signal`, whole numbers are more likely measurements.
constexpr std::string_view kNumberedHeadings = "channel chan ch channel_id kanal sensor_id";
constexpr std::string_view kUnitHeadings = "unit units uom unit_of_measurement einheit";

struct LongForm {
  int time = 0;
  Column channels;          // With labels.
  std::vector<int> values;  // Usually one column.
};

// The column with labels, if it has text or the numbers of channels in most rows.
std::optional<Column> AsLabels(const Column& column) {
  const bool numbered =
      column.kind == Column::Kind::kNumber && IsNamedOneOf(column, kNumberedHeadings);
  if (!numbered && column.labels.empty()) return std::nullopt;
  Column labelled = column;
  std::map<double, std::size_t> numbers;
  std::size_t filled = 0;
  for (double& value : labelled.values) {
    if (std::isnan(value)) continue;
    ++filled;
    if (!numbered) continue;
    const auto [entry, added] = numbers.emplace(value, numbers.size());
    if (value != std::floor(value) || numbers.size() > kMostChannels) return std::nullopt;
    if (added) labelled.labels.push_back(absl::StrCat(column.name, " ", Shortest(value)));
    value = static_cast<double>(entry->second);
  }
  if (labelled.labels.size() < 2 || 2 * filled <= labelled.values.size()) return std::nullopt;
  return labelled;
}

// Channels take turns, where a state of the rig lasts for some rows.
bool TakeTurns(const Column& channels) {
  std::size_t changes = 0;
  for (std::size_t row = 1; row < channels.values.size(); ++row)
    changes += channels.values[row] != channels.values[row - 1] ? 1 : 0;
  return 2 * changes >= channels.values.size() &&
         2 * channels.labels.size() <= channels.values.size();
}

// Whether the labels come in stretches, as the phases of a test do. Of channels at different rates,
// the slower has single rows.
bool LastForRows(const Column& channels) {
  const std::vector<double>& labels = channels.values;
  std::size_t stretches = 0, single_rows = 0;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    if (std::isnan(labels[row]) || (row > 0 && labels[row] == labels[row - 1])) continue;
    ++stretches;
    if (row + 1 == labels.size() || labels[row + 1] != labels[row]) ++single_rows;
  }
  return 4 * single_rows < stretches;
}

// The columns of the wide table but for time, without values: each channel's in turn.
std::vector<Column> ChannelColumns(const Table& table, const LongForm& form) {
  std::vector<Column> columns;
  for (const std::string& label : form.channels.labels) {
    for (const int c : form.values) {
      const Column& values = table.columns[c];
      // A heading is repeated for each channel, so a long one must not be copied whole.
      const std::string suffix = form.values.size() == 1 ? "" : " " + values.name.substr(0, 100);
      columns.push_back({.heading = label.substr(0, 200) + suffix,
                         .unit = values.unit.substr(0, 100),
                         .position = values.position,
                         .fault = values.fault});
    }
  }
  NameColumns(columns, table.source + ":1");
  return columns;
}

// `timed` is false if the times only count the rows, and so tell nothing.
std::optional<LongForm> FindLongForm(const Table& table, std::string_view input, bool timed) {
  if (table.columns.size() < 3 || table.columns.size() > kWidestLongTable) return std::nullopt;
  const int time = table.GuessTime();
  const std::vector<double>& t = table.columns[time].values;
  const bool time_rises = std::ranges::adjacent_find(t, std::greater_equal()) == t.end();
  const bool lacks_input = !input.empty() && ColumnOfInput(table.columns, input) < 0;
  std::optional<LongForm> best;
  int best_score = 0;
  for (int c = 0; c < std::ssize(table.columns); ++c) {
    std::optional<Column> channels = c == time ? std::nullopt : AsLabels(table.columns[c]);
    if (!channels) continue;
    LongForm form{time, *std::move(channels), table.DataColumns(time)};
    std::erase(form.values, c);
    const auto value = std::ranges::find_if(
        form.values, [&](int each) { return IsNamedOneOf(table.columns[each], kValueHeadings); });
    const bool has_value = value != form.values.end();
    if (has_value) form.values = {*value};
    if (form.values.empty()) continue;
    const bool headed = IsNamedOneOf(form.channels, kChannelHeadings);
    const bool take_turns = TakeTurns(form.channels);
    int score = 0;
    if (lacks_input && form.values.size() == 1 &&
        ColumnOfInput(ChannelColumns(table, form), input) >= 0) {
      score = 4;
    } else if (headed && (has_value || lacks_input || take_turns || !time_rises)) {
      score = 3;
    } else if (has_value && IsNamedOneOf(form.channels, kVagueHeadings) &&
               !(timed && time_rises && LastForRows(form.channels))) {
      score = 2;
    } else if (lacks_input && take_turns && form.values.size() == 1) {
      score = 1;
    }
    if (score <= best_score) continue;
    best_score = score;
    best = std::move(form);
  }
  return best;
}

class Widener {
 public:
  Widener(const Table& table, const LongForm& form)
      : table_(table),
        form_(form),
        time_(table.columns[form.time]),
        columns_(ChannelColumns(table, form)),
        end_(columns_.size()) {}

  absl::Status KeepOnly(std::string_view input) {
    const int found = ColumnOfInput(columns_, input);
    if (found < 0) {
      const Table names{.source = table_.source, .columns = columns_};
      return absl::InvalidArgumentError(absl::StrCat(
          names.Find(input).status().message(), ". These are the channels in its ", "column ",
          Quote(form_.channels.heading),
          "; name the one that is meant, or remove that column if it holds no channels"));
    }
    first_ = found;
    end_ = first_ + 1;
    return absl::OkStatus();
  }

  absl::StatusOr<Table> Run() {
    if (!time_.fault.ok()) return time_.fault;
    std::vector<std::size_t> rows;
    double earliest = HUGE_VAL;
    for (std::size_t row = 0; row < table_.rows; ++row) {
      if (std::isnan(time_.values[row])) return Fault(row, time_, "this row has no time");
      if (std::isnan(form_.channels.values[row])) {
        return Fault(row, form_.channels, "this row has no channel, or one after the first ",
                     kMostChannels);
      }
      earliest = std::min(earliest, time_.values[row]);
      if (FirstColumnOf(row) < end_ && FirstColumnOf(row) + form_.values.size() > first_)
        rows.push_back(row);
    }
    std::ranges::stable_sort(rows, {}, [this](std::size_t row) { return time_.values[row]; });

    Table wide{.source = table_.source, .columns = {time_}, .notes = table_.notes};
    wide.notes.push_back(absl::StrCat(table_.source, ": each channel in column ",
                                      Quote(form_.channels.heading), " is read as a column"));
    for (const int c : table_.DataColumns(form_.time)) {
      const Column& column = table_.columns[c];
      if (column.position == form_.channels.position || std::ranges::count(form_.values, c) > 0)
        continue;
      wide.notes.push_back(absl::StrCat(table_.source, ": the column ", Quote(column.heading),
                                        " is left out; to use it, make it a channel"));
    }
    for (const Column& column : table_.columns) {
      if (!column.labels.empty() && IsNamedOneOf(column, kUnitHeadings)) CheckUnits(column);
    }
    if (absl::Status status = Fill(rows, wide); !status.ok()) return status;
    base::NeedMemory(wide.rows * (end_ - first_) * sizeof(double));
    if (time_.kind == Column::Kind::kTimestamp) {
      for (double& t : wide.columns[0].values) t -= earliest;
    }
    for (std::size_t c = first_; c < end_; ++c) {
      columns_[c].values.resize(wide.rows, NAN);
      wide.columns.push_back(std::move(columns_[c]));
    }
    if (IsShuffled())
      std::ranges::stable_sort(std::span(wide.columns).subspan(1), {}, &Column::name);
    // A run's own number, such as its dose, may be an input.
    for (const Column& column : table_.columns) {
      if (column.kind != Column::Kind::kRun || !column.fault.ok()) continue;
      wide.columns.emplace_back(column).values.assign(wide.rows, column.values[0]);
    }
    NameColumns(wide.columns, table_.source + ":1");
    return wide;
  }

 private:
  absl::Status Fault(std::size_t row, const Column& column, const auto&... cause) const {
    return FaultAt(table_.source, table_.Line(row), column.position, cause...);
  }

  // A channel whose unit changes gets a fault.
  void CheckUnits(const Column& units) {
    std::vector<const std::string*> first(columns_.size());
    for (std::size_t row = 0; row < table_.rows; ++row) {
      if (std::isnan(units.values[row])) continue;
      const std::string& unit = units.labels[static_cast<std::size_t>(units.values[row])];
      for (std::size_t v = 0, c = FirstColumnOf(row); v < form_.values.size(); ++v, ++c) {
        if (first[c] == nullptr) first[c] = &unit;
        if (first[c] == &unit || !columns_[c].fault.ok()) continue;
        columns_[c].fault = Fault(row, units, Quote(columns_[c].heading), " is in ",
                                  Quote(*first[c]), ", but this row is in ", Quote(unit));
      }
    }
  }

  // Whether the channels' times both rise and fall. Their order of appearance is then chance.
  bool IsShuffled() const {
    std::vector<double> latest(form_.channels.labels.size(), NAN);
    bool rises = false, falls = false;
    for (std::size_t row = 0; row < table_.rows; ++row) {
      const double t = time_.values[row];
      const double before =
          std::exchange(latest[static_cast<std::size_t>(form_.channels.values[row])], t);
      rises = rises || t > before;
      falls = falls || t < before;
    }
    return rises && falls;
  }

  std::size_t FirstColumnOf(std::size_t row) const {
    return static_cast<std::size_t>(form_.channels.values[row]) * form_.values.size();
  }

  absl::Status Fill(std::span<const std::size_t> rows, Table& wide) {
    // Channels with clocks of their own would make a table of gaps, far larger than the file.
    constexpr std::size_t kAlwaysCells = 1 << 23;
    const std::size_t most_cells = std::max(kAlwaysCells, 4 * table_.rows * table_.columns.size());
    std::vector<double>& t = wide.columns[0].values;
    t.clear();
    for (const std::size_t row : rows) {
      if (t.empty() || t.back() != time_.values[row]) {
        t.push_back(time_.values[row]);
        wide.lines.emplace_back(wide.rows++, table_.Line(row));
      }
      if (wide.rows * (end_ - first_) > most_cells) {
        return Fault(
            row, time_, "too many channels in column ", Quote(form_.channels.heading),
            " are sampled at different times; remove some, or resample them at common ones");
      }
      for (std::size_t v = 0, c = FirstColumnOf(row); v < form_.values.size(); ++v, ++c) {
        if (c < first_ || c >= end_) continue;
        std::vector<double>& values = columns_[c].values;
        if (values.size() == wide.rows) {
          return Fault(row, time_, "time repeats: ", Quote(columns_[c].heading),
                       " has a second value at ", Shortest(t.back()),
                       "; tell several runs apart with ", base::Mention("by", "COLUMN"));
        }
        values.resize(wide.rows, NAN);
        values.back() = table_.columns[form_.values[v]].values[row];
      }
    }
    return absl::OkStatus();
  }

  const Table& table_;
  const LongForm& form_;
  const Column& time_;
  std::vector<Column> columns_;
  // Those of them that are wanted.
  std::size_t first_ = 0;
  std::size_t end_;
};

}  // namespace

std::vector<double> ChannelOfEachRow(const Table& table) {
  const std::optional<LongForm> form = FindLongForm(table, "", /*timed=*/false);
  return form ? form->channels.values : std::vector<double>();
}

absl::StatusOr<Table> Widen(Table table, std::string_view input) {
  const std::optional<LongForm> form = FindLongForm(table, input, /*timed=*/true);
  if (!form) return table;
  Widener widener(table, *form);
  if (absl::Status status = input.empty() ? absl::OkStatus() : widener.KeepOnly(input);
      !status.ok())
    return status;
  return widener.Run();
}

}  // namespace malkus::tables
