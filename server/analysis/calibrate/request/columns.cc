#include "server/analysis/calibrate/request/columns.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "server/base/messages.h"
#include "server/io/convert/free_paths.h"
#include "server/io/tables/names.h"
#include "server/language/diagnostics.h"
#include "server/language/flatten/listing.h"
#include "server/language/flatten/recorded_value.h"
#include "server/language/flatten/units.h"

namespace malkus::calibrate {
namespace {

using absl::StrCat;
using base::Mention;

std::string Listed(const std::vector<std::string>& names) {
  return base::Shortened(absl::StrJoin(names, ", "), 300);
}

absl::Status FindInputs(const v1::CalibrateRequest& request, const tables::Table& table,
                        Roles& roles) {
  Roles::OfTable& to = roles.tables.back();
  roles.inputs.clear();
  for (const std::string& each : request.inputs()) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(each, absl::MaxSplits('=', 1));
    const auto& [path, column] = parts;
    const int by_path = column.empty() ? tables::ColumnOfInput(table.columns, path) : -1;
    const absl::StatusOr<int> found =
        by_path >= 0 ? by_path : table.Find(column.empty() ? path : column);
    if (!found.ok()) return found.status();
    if (!table.columns[*found].fault.ok()) return table.columns[*found].fault;
    if (std::ranges::count(request.estimate(), path, &v1::Estimated::path) > 0)
      return absl::InvalidArgumentError(path +
                                        " cannot both be estimated and be driven by a column");
    roles.inputs.push_back(path);
    to.inputs.push_back(*found);
  }
  return absl::OkStatus();
}

// Tells what the headings of columns are in the model.
class PathFinder {
 public:
  PathFinder(const v1::CalibrateRequest& request, const Roles& roles, const base::Limits& limits)
      : request_(request), limits_(limits), overrides_(request.options().overrides()) {
    for (const std::string& path : roles.inputs) {
      v1::Definition& any = *overrides_.add_set();
      any.set_name(path);
      any.set_number(1);
    }
    for (const v1::Estimated& each : request.estimate()) {
      if (each.has_guess()) varied_.push_back(convert::AsVaried(each.path(), each.guess()));
    }
  }

  // The model with those paths as its columns.
  absl::StatusOr<language::Prepared> Recording(std::span<const std::string> paths) {
    overrides_.mutable_record()->Assign(paths.begin(), paths.end());
    return language::Prepare(request_.model(), overrides_, limits_, varied_);
  }

  // The heading, with or without its unit, if that is a path. Else it is empty.
  std::string PathOf(const tables::Column& column) {
    for (const std::string& each : {column.heading, column.name}) {
      if (each.find('=') == each.npos && Recording({&each, 1}).ok()) return each;
    }
    return "";
  }

 private:
  const v1::CalibrateRequest& request_;
  const base::Limits& limits_;
  v1::Overrides overrides_;
  std::vector<language::VariedPath> varied_;
};

// The columns that have no part yet, each heading once.
std::vector<const tables::Column*> OtherColumns(std::span<const tables::Table> tables,
                                                const Roles& roles) {
  std::vector<const tables::Column*> others;
  absl::flat_hash_set<std::string> seen;
  for (std::size_t t = 0; t < tables.size(); ++t) {
    const Roles::OfTable& known = roles.tables[t];
    for (int c = 0; c < std::ssize(tables[t].columns); ++c) {
      const tables::Column& column = tables[t].columns[c];
      if (c != known.time && column.kind != tables::Column::Kind::kIndex &&
          std::ranges::count(known.inputs, c) == 0 && seen.insert(column.name).second) {
        others.push_back(&column);
      }
    }
  }
  return others;
}

absl::Status ChooseByHeadings(const v1::CalibrateRequest& request,
                              std::span<const tables::Table> tables, PathFinder& finder,
                              Roles& roles) {
  const std::vector<const tables::Column*> columns = OtherColumns(tables, roles);
  std::vector<std::string> paths;
  for (const tables::Column* each : columns) paths.push_back(each->heading);
  absl::StatusOr<language::Prepared> model = finder.Recording(paths);
  if (!model.ok()) {
    // A fault of the model itself shows again, with a better message, when it is prepared in full.
    if (!finder.Recording({}).ok()) return absl::OkStatus();
    for (std::size_t i = 0; i < paths.size(); ++i) paths[i] = finder.PathOf(*columns[i]);
    std::vector<std::string> found = paths;
    std::erase(found, "");
    if (model = finder.Recording(found); !model.ok()) return model.status();
  }
  std::vector<std::string> unused;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const engine::System& system = *model->system;
    const expr::NodeId node =
        paths[i].empty() ? expr::kNoNode : language::ColumnOf(system, paths[i]);
    const bool is_driven = std::ranges::count(request.options().overrides().inputs(), paths[i],
                                              &v1::InputSignal::path) > 0;
    if (node == expr::kNoNode || is_driven) {
      if (std::ranges::count(request.data(), columns[i]->heading, &v1::Dataset::by) == 0)
        unused.push_back(columns[i]->heading);
    } else if (system.graph[node].varies) {
      roles.channels.push_back({columns[i]->heading, columns[i]->name, paths[i]});
    } else {
      roles.warnings.push_back(StrCat("the column ", paths[i],
                                      " is not used, and the model keeps its own value; to let the "
                                      "column drive it, give ",
                                      Mention("inputs", paths[i])));
    }
  }
  if (roles.channels.empty()) {
    return absl::InvalidArgumentError(
        StrCat("no column is headed by a variable or an output of the model",
               unused.empty() ? "" : StrCat(" (the data have ", Listed(unused), ")"),
               "; say what a column measures with ", Mention("observe", "COLUMN=EXPRESSION")));
  }
  if (!unused.empty())
    roles.notes.push_back("columns that are not used, as they match nothing in the model: " +
                          Listed(unused));
  return absl::OkStatus();
}

absl::Status ChooseAsAsked(const v1::CalibrateRequest& request,
                           std::span<const tables::Table> tables, PathFinder& finder,
                           Roles& roles) {
  for (const v1::Observed& each : request.observe()) {
    const auto has = [&](const tables::Table& table) { return table.Find(each.column()).ok(); };
    const auto table = std::ranges::find_if(tables, has);
    if (table == tables.end()) return tables[0].Find(each.column()).status();
    const tables::Column& column = table->columns[*table->Find(each.column())];
    if (&column == &table->columns[roles.tables[table - tables.begin()].time])
      return absl::InvalidArgumentError(
          StrCat("the column ", column.heading, " is the time, so it cannot be observed"));
    if (std::ranges::count(roles.channels, column.heading, &Roles::Channel::heading) > 0)
      return absl::InvalidArgumentError(
          StrCat(Mention("observe"), " has ", column.heading, " twice"));
    std::string record = each.expression().empty() ? finder.PathOf(column)
                                                   : StrCat(column.name, "=", each.expression());
    if (record.empty() && finder.Recording({}).ok()) {
      return absl::InvalidArgumentError(
          StrCat("the column ", column.heading,
                 " matches nothing in the model; say what it measures with ",
                 Mention("observe", column.name + "=EXPRESSION")));
    }
    roles.channels.push_back({column.heading, column.name, record.empty() ? column.name : record});
  }
  return absl::OkStatus();
}

// Numbers are compared as they are, so a column in another unit than its port's spoils the fit.
void CompareUnits(const v1::CalibrateRequest& request, std::span<const tables::Table> tables,
                  const base::Limits& limits, Roles& roles) {
  absl::flat_hash_map<std::string, const tables::Column*> by_path;
  for (std::size_t t = 0; t < tables.size(); ++t) {
    for (std::size_t c = 0; const int column : roles.tables[t].observed) {
      const std::string& record = roles.channels[c++].record;
      if (column >= 0 && !tables[t].columns[column].unit.empty())
        by_path.emplace(record.substr(record.find('=') + 1), &tables[t].columns[column]);
    }
  }
  if (by_path.empty()) return;
  v1::CheckModelRequest check;
  *check.mutable_model() = request.model();
  const v1::CheckModelResponse listing = language::Check(check, limits);
  for (const auto& component : listing.components()) {
    for (const v1::PortSummary& port : component.ports()) {
      const std::string path = language::JoinPath(component.path(), port.name());
      const auto found = by_path.find(path);
      if (found == by_path.end()) continue;
      const std::string conversion = language::UnitConversion(found->second->unit, port.unit());
      if (conversion.empty()) continue;
      roles.warnings.push_back(StrCat("the column ", found->second->name, " is in ",
                                      found->second->unit, ", but ", path, " is in ", port.unit(),
                                      "; ", conversion));
    }
  }
}

}  // namespace

absl::StatusOr<Roles> FindRoles(const v1::CalibrateRequest& request,
                                std::span<const tables::Table> tables, const base::Limits& limits) {
  Roles roles;
  for (const tables::Table& table : tables) {
    const absl::StatusOr<int> time = table.FindTime(request.time(), /*may_repeat=*/true);
    if (!time.ok()) return time.status();
    roles.tables.push_back({*time});
    if (absl::Status status = FindInputs(request, table, roles); !status.ok()) return status;
  }
  PathFinder finder(request, roles, limits);
  const auto choose = request.observe().empty() ? ChooseByHeadings : ChooseAsAsked;
  if (absl::Status status = choose(request, tables, finder, roles); !status.ok()) return status;
  for (std::size_t t = 0; t < tables.size(); ++t) {
    const std::vector<tables::Column>& columns = tables[t].columns;
    for (const Roles::Channel& each : roles.channels) {
      auto column = std::ranges::find(columns, each.heading, &tables::Column::heading);
      if (column == columns.end())
        column = std::ranges::find(columns, each.name, &tables::Column::name);
      if (column != columns.end() && !column->fault.ok()) return column->fault;
      roles.tables[t].observed.push_back(
          column == columns.end() ? -1 : static_cast<int>(column - columns.begin()));
    }
  }
  CompareUnits(request, tables, limits, roles);
  return roles;
}

}  // namespace malkus::calibrate
