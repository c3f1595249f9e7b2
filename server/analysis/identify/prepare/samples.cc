#include "server/analysis/identify/prepare/samples.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/analysis/identify/prepare/sensors.h"
#include "server/base/messages.h"
#include "server/base/poll.h"
#include "server/engine/expr/syntax/syntax.h"
#include "server/io/tables/names.h"
#include "server/io/tables/text.h"

namespace malkus::identify {
namespace {

// The columns of one table that a fit uses.
struct ColumnChoice {
  int time = 0;
  std::vector<int> variables;
  std::vector<std::string> names;
};

absl::Status ChooseColumns(const tables::Table& table, std::span<const std::string> requests,
                           ColumnChoice& choice) {
  for (const std::string& request : requests) {
    absl::StatusOr<int> column = table.Find(request);
    std::string name;
    if (const std::size_t equals = request.find('='); !column.ok() && equals != std::string::npos) {
      name = tables::Trim(std::string_view(request).substr(0, equals));
      column = table.Find(tables::Trim(std::string_view(request).substr(equals + 1)));
      if (!expr::IsName(name)) {
        return absl::InvalidArgumentError(tables::Quote(name) + " is not a valid name");
      }
    }
    if (!column.ok()) return column.status();
    choice.variables.push_back(*column);
    choice.names.push_back(name.empty() ? table.columns[*column].name : name);
  }
  return absl::OkStatus();
}

absl::Status CheckDistinct(const tables::Table& table, const ColumnChoice& choice) {
  std::set<int> columns;
  std::set<std::string> names;
  for (std::size_t v = 0; v < choice.variables.size(); ++v) {
    if (choice.variables[v] == choice.time) {
      return absl::InvalidArgumentError(absl::StrCat(
          table.source, ": ", choice.names[v], " is the column of time, so it can be ",
          "neither a state nor an input; ", base::Mention("time", "NAME"), " chooses another"));
    }
    if (!columns.insert(choice.variables[v]).second || !names.insert(choice.names[v]).second) {
      return absl::InvalidArgumentError(choice.names[v] +
                                        " is named twice among the states and inputs");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ColumnChoice> ChooseAll(const tables::Table& table, const ColumnRoles& roles) {
  const absl::StatusOr<int> time = table.FindTime(roles.time);
  if (!time.ok()) return time.status();
  ColumnChoice choice{.time = *time};
  ColumnChoice inputs;
  absl::Status status = ChooseColumns(table, roles.states, choice);
  status.Update(ChooseColumns(table, roles.inputs, inputs));
  if (!status.ok()) return status;
  if (roles.states.empty()) {
    for (const int c : table.DataColumns(*time)) {
      if (std::ranges::count(inputs.variables, c) > 0) continue;
      if (!table.columns[c].fault.ok()) return table.columns[c].fault;
      choice.variables.push_back(c);
      choice.names.push_back(table.columns[c].name);
    }
  }
  if (choice.variables.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(table.source, " has no column of numbers for a state, besides ",
                     table.columns[*time].name, roles.inputs.empty() ? "" : " and the inputs"));
  }
  choice.variables.insert(choice.variables.end(), inputs.variables.begin(), inputs.variables.end());
  choice.names.insert(choice.names.end(), inputs.names.begin(), inputs.names.end());
  if (status = CheckDistinct(table, choice); !status.ok()) return status;
  return choice;
}

// Says what was assumed about the table, and which of its columns were passed over unasked.
void DescribeChoice(const tables::Table& table, const ColumnRoles& roles,
                    const ColumnChoice& choice, Remarks& remarks) {
  using Kind = tables::Column::Kind;
  remarks.notes.insert(remarks.notes.end(), table.notes.begin(), table.notes.end());
  const tables::Column& time = table.columns[choice.time];
  if (time.kind == Kind::kTimestamp) {
    remarks.notes.push_back(table.source + ": time is counted in seconds from the first row");
  } else if (roles.time.empty() && !time.heading.empty() &&
             tables::TimeLikeness(time.heading) == 0) {
    remarks.notes.push_back(absl::StrCat(table.source, ": no column is named like time, so ",
                                         time.name,
                                         " is taken for it; if that line is a title, start it with "
                                         "#; if no column is the time, give ",
                                         base::Mention("sample_time", "H")));
  }
  const std::set<int> used(choice.variables.begin(), choice.variables.end());
  for (int c = 0; roles.states.empty() && c < std::ssize(table.columns); ++c) {
    if (c == choice.time || used.contains(c) || table.columns[c].kind == Kind::kRun) continue;
    const tables::Column& column = table.columns[c];
    remarks.notes.push_back(absl::StrCat(
        table.source, ": column ",
        column.heading.empty() ? absl::StrCat(column.position) : tables::Quote(column.heading),
        " is skipped, as it holds ",
        column.kind == Kind::kText        ? "text"
        : column.kind == Kind::kIndex     ? "row numbers"
        : column.kind == Kind::kTimestamp ? "dates or times"
        : std::ranges::all_of(column.values, [](double v) { return std::isnan(v); })
            ? "nothing"
            : "a variable that the first file lacks"));
  }
}

// What holds for many trajectories is said of the first. The notes from `first` on are of `source`.
void DropRepeatedNotes(const std::string& source, std::size_t first, std::set<std::string>& said,
                       std::vector<std::string>& notes) {
  const auto repeated = [&](const std::string& note) {
    return note.starts_with(source) && !said.insert(note.substr(source.size())).second;
  };
  notes.erase(
      std::remove_if(notes.begin() + static_cast<std::ptrdiff_t>(first), notes.end(), repeated),
      notes.end());
}

// The stretches of whole rows from `after` on, as rows of the table.
std::vector<Piece> WholeRows(const tables::Table& table, const ColumnChoice& choice, int trajectory,
                             std::optional<double> after, Remarks& remarks) {
  const std::vector<double>& t = table.columns[choice.time].values;
  const std::size_t first =
      after ? std::ranges::find_if(t, [&](double v) { return v >= *after; }) - t.begin() : 0;
  std::vector<bool> missing(table.rows);
  std::pair<std::size_t, int> first_gap = {table.rows, 0};
  std::vector<int> columns = choice.variables;
  columns.push_back(choice.time);
  for (const int c : columns) {
    const std::vector<double>& values = table.columns[c].values;
    // A sum shows at little cost whether anything is missing.
    if (!std::isnan(std::reduce(values.begin(), values.end()))) continue;
    for (std::size_t row = first; row < table.rows; ++row) {
      if (!std::isnan(values[row])) continue;
      missing[row] = true;
      first_gap = std::min(first_gap, {row, c});
    }
  }
  if (first == table.rows) return {};
  if (first_gap.first == table.rows) return {{first, table.rows, trajectory}};
  std::vector<Piece> pieces;
  for (std::size_t row = first, end = first; row < table.rows; row = end) {
    while (end < table.rows && missing[end] == missing[row]) ++end;
    if (!missing[row]) {
      pieces.push_back({row, end, trajectory});
    } else if (!std::isnan(t[row] + t[end - 1])) {
      remarks.unused.push_back({trajectory, t[row], t[end - 1], UnusedSpan::Cause::kGap});
    }
  }
  const tables::Column& column = table.columns[first_gap.second];
  const std::size_t more = table.rows - first - RowCount(pieces) - 1;
  remarks.warnings.push_back(absl::StrCat(
      table.Place(first_gap.first, column), ": ", column.name,
      " has no value, so the row is left out and the trajectory is split there",
      more == 0 ? ""
                : absl::StrCat("; the same goes for ", more, " more row", more > 1 ? "s" : "")));
  return pieces;
}

// Numbers are never converted, so a column must have the unit that earlier files gave it, if any.
absl::Status CheckUnit(const tables::Table& table, const tables::Column& column,
                       std::string& unit) {
  if (unit.empty()) unit = column.unit;
  if (column.unit.empty() || column.unit == unit) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(table.source, " has ", column.name, " in ", tables::Quote(column.unit),
                   ", but an earlier file has it in ", tables::Quote(unit)));
}

// A clock or a counter among the states may be the real time, with row numbers taken in its place.
void WarnOfClocks(const Samples& samples, Remarks& remarks) {
  // Over so many rows, no measured signal keeps so close to a line, as a share of its rise.
  constexpr std::size_t kFewestTicks = 10;
  constexpr double kStraight = 1e-4;
  const Piece& piece = *std::ranges::max_element(samples.pieces, {}, &Piece::size);
  if (piece.size() < kFewestTicks) return;
  const std::vector<double>& t = samples.t;
  for (int state = 0; state < samples.states; ++state) {
    const std::vector<double>& x = samples.x[state];
    const double rise = x[piece.end - 1] - x[piece.begin];
    const double slope = rise / (t[piece.end - 1] - t[piece.begin]);
    std::size_t row = piece.begin;
    while (row < piece.end && std::abs(x[row] - x[piece.begin] -
                                       slope * (t[row] - t[piece.begin])) < kStraight * rise) {
      ++row;
    }
    if (row < piece.end) continue;
    remarks.warnings.push_back(absl::StrCat(samples.names[state],
                                            " rises evenly, like a clock or a counter, but is "
                                            "taken for a state; if it is the time give ",
                                            base::Mention("time", samples.names[state]),
                                            ", and choose the states with ",
                                            base::Mention("states")));
  }
}

void AppendRows(std::vector<double> values, std::span<const Piece> pieces,
                std::vector<double>& to) {
  base::Poll();
  auto end = values.begin();
  for (const Piece& piece : pieces) {
    const auto from = values.begin() + static_cast<std::ptrdiff_t>(piece.begin);
    const auto size = static_cast<std::ptrdiff_t>(piece.size());
    end = from == end ? end + size : std::copy(from, from + size, end);
  }
  values.erase(end, values.end());
  if (to.empty()) {
    to = std::move(values);
  } else {
    to.insert(to.end(), values.begin(), values.end());
  }
}

}  // namespace

bool Samples::IsEven(const Piece& piece) const {
  constexpr double kOffGrid = 1e-5;  // Of a step. The error in a rate stays below the least noise.
  base::Poll();
  if (piece.size() < 3) return true;
  const double start = t[piece.begin];
  const double step = (t[piece.end - 1] - start) / static_cast<double>(piece.size() - 1);
  for (std::ptrdiff_t i = 1; i < std::ssize(piece); ++i) {
    const double off_grid = t[piece.begin + i] - start - static_cast<double>(i) * step;
    if (std::abs(off_grid) > kOffGrid * step) return false;
  }
  return true;
}

int Samples::VariableNamed(const std::string& name) const {
  return static_cast<int>(std::ranges::find(names, name) - names.begin());
}

const Unmeasured* Samples::FindUnmeasured(int variable) const {
  const auto found = std::ranges::find(unmeasured, names[variable], &Unmeasured::name);
  return found == unmeasured.end() ? nullptr : &*found;
}

int Samples::MeasuredStates() const {
  int count = states;
  while (!IsMeasured(count - 1)) --count;
  return count;
}

bool Samples::IsHeld(int variable) const {
  // A random switch that may flip at any row has 3 in 4, and a rounded curve needs 42 % of repeats.
  constexpr double kShareBesideRepeats = 2.0 / 3;
  base::Poll();
  if (variable < states || !IsMeasured(variable)) return false;
  const std::vector<double>& u = x[variable];
  double changes = 0, beside_repeats = 0;
  for (std::size_t i = 1; i < u.size(); ++i) {
    if (u[i] == u[i - 1]) continue;
    ++changes;
    if ((i > 1 && u[i - 1] == u[i - 2]) || (i + 1 < u.size() && u[i + 1] == u[i])) ++beside_repeats;
  }
  return beside_repeats >= kShareBesideRepeats * changes;
}

std::vector<Cut> Samples::ChangesOfHeldInputs(std::span<const Piece> within) const {
  std::vector<int> held;
  for (int v = states; v < variables(); ++v) {
    if (IsHeld(v)) held.push_back(v);
  }
  std::vector<Cut> changes;
  for (const Piece& piece : within) {
    for (std::size_t row = piece.begin + 1; row < piece.end && !held.empty(); ++row) {
      if (std::ranges::any_of(held, [&](int v) { return x[v][row] != x[v][row - 1]; }))
        changes.push_back({row, row});
    }
  }
  return changes;
}

absl::StatusOr<Samples> CollectSamples(std::vector<tables::Table> tables, const ColumnRoles& roles,
                                       std::optional<double> after, Remarks& remarks) {
  if (tables.empty()) return absl::InvalidArgumentError("the request holds no data");
  if (after && std::isnan(*after))
    return absl::InvalidArgumentError(base::Mention("after") + " must be a number");
  Samples samples;
  std::set<std::string> said;
  ColumnRoles later_roles = roles;  // Later tables must have the first one's columns.
  for (tables::Table& table : tables) {
    const absl::StatusOr<ColumnChoice> choice = ChooseAll(table, later_roles);
    if (!choice.ok()) return choice.status();
    const std::size_t notes_before = remarks.notes.size();
    DescribeChoice(table, roles, *choice, remarks);
    if (samples.names.empty()) {
      samples.names = choice->names;
      samples.states = static_cast<int>(choice->names.size() - roles.inputs.size());
      samples.x.resize(samples.names.size());
      for (const int c : choice->variables) samples.units.push_back(table.columns[c].unit);
      if (roles.states.empty()) {
        later_roles.states.assign(samples.names.begin(), samples.names.begin() + samples.states);
      }
    }
    const int trajectory = static_cast<int>(samples.sources.size());
    samples.sources.push_back(table.source);
    const std::vector<double> hidden =
        AlignSensors(table, choice->time, choice->variables, samples.states, remarks);
    for (int v = 0; v < samples.variables(); ++v) {
      if (hidden[v] == 0) continue;
      double& noise = samples.hidden_noise[samples.names[v]];
      noise = std::max(noise, hidden[v]);
    }
    DropRepeatedNotes(table.source, notes_before, said, remarks.notes);
    const std::vector<Piece> pieces = WholeRows(table, *choice, trajectory, after, remarks);
    if (pieces.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(table.source, " has no whole row",
                       after ? " at or after t = " + tables::Shortest(*after) : ""));
    }
    for (std::size_t at = samples.t.size(); const Piece& piece : pieces) {
      samples.pieces.push_back({at, at + piece.size(), trajectory});
      at += piece.size();
    }
    tables::Column& time = table.columns[choice->time];
    if (absl::Status status = CheckUnit(table, time, samples.time_unit); !status.ok())
      return status;
    AppendRows(std::move(time.values), pieces, samples.t);
    for (int v = 0; v < samples.variables(); ++v) {
      tables::Column& column = table.columns[choice->variables[v]];
      if (absl::Status status = CheckUnit(table, column, samples.units[v]); !status.ok())
        return status;
      AppendRows(std::move(column.values), pieces, samples.x[v]);
    }
  }
  if (roles.states.empty()) WarnOfClocks(samples, remarks);
  while (std::ranges::count(samples.names, samples.time_name) > 0) samples.time_name += '_';
  return samples;
}

}  // namespace malkus::identify
