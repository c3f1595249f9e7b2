#include "server/analysis/calibrate/petab/tables.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "server/base/poll.h"
#include "server/io/tables/text.h"

namespace malkus::calibrate::petab {
namespace {

using expr::Cat;
using expr::Quoted;

constexpr double kLargestMeasured = 1e140;  // Its square is still a double.

// A YAML model's paths have dots.
bool IsId(std::string_view text) {
  const auto is_part = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.' || (c & 0x80) != 0;
  };
  return !text.empty() && !absl::ascii_isdigit(text[0]) && text[0] != '.' &&
         std::ranges::all_of(text, is_part);
}

// The number of the word. A missing one is the first.
int Choose(const Cell& cell, std::initializer_list<std::string_view> words) {
  if (cell.is_missing()) return 0;
  std::string list;
  for (int i = 0; const std::string_view word : words) {
    if (tables::Lowercase(word) == tables::Lowercase(cell.text)) return i;
    list += Cat(i == 0 ? "" : i + 1 == std::ssize(words) ? " or " : ", ", word);
    ++i;
  }
  cell.Error(Cat("this must be ", list, ", not ", Quoted(cell.text)));
  return 0;
}

Scale ScaleIn(const Cell& cell) {
  return static_cast<Scale>(Choose(cell, {"lin", "log", "log10"}));
}

std::optional<double> FiniteNumber(const Cell& cell) {
  const std::optional<double> number = cell.Number();
  if (number && std::isinf(*number)) cell.Error("this number must be finite");
  return number;
}

void CheckNumberOrId(const Cell& cell) {
  if (cell.AsNumber() || !IsId(cell.text)) FiniteNumber(cell);
}

// Null if the row has no id of its own. One that repeats another is no fault.
template <class Entry>
Entry* AddEntry(const Row& row, std::string_view heading, Listed<Entry>& list) {
  base::Poll();
  const Cell id = row[heading];
  if (!IsId(id.text)) {
    id.Error(id.text.empty()
                 ? "an id is needed here"
                 : Cat(Quoted(id.text),
                       " is no id, which has letters, digits and _, and no digit first"));
    return nullptr;
  }
  const auto [number, is_new] = list.numbers.emplace(id.text, std::ssize(list.entries));
  if (is_new) return &list.entries.emplace_back(Entry{&row, id.text});
  const Row& first = *list.entries[number->second].row;
  const auto is_same = [&](const Cell& each) {
    return first[each.text].text == row[each.text].text;
  };
  if (first.texts.size() != row.texts.size() ||
      !std::ranges::all_of(row.sheet->Headings(), is_same))
    id.Error(Cat("there is a row for ", id.text, " already"));
  return nullptr;
}

std::optional<Distribution> ReadPrior(const Cell& type, const Cell& numbers, const Parameter& of) {
  using enum Law;
  constexpr std::array kLaws = {kUniform, kNormal,  kLaplace, kUniform,
                                kNormal,  kLaplace, kNormal,  kLaplace};
  const int kind =
      Choose(type, {"parameterScaleUniform", "parameterScaleNormal", "parameterScaleLaplace",
                    "uniform", "normal", "laplace", "logNormal", "logLaplace"});
  Distribution prior{.law = kLaws[kind],
                     .scale = kind < 3   ? of.scale
                              : kind < 6 ? Scale::kLinear
                                         : Scale::kLog,
                     .is_of_value = kind >= 3};
  const std::vector<Cell> items = numbers.Items();
  if (items.empty() && kind == 0) return std::nullopt;
  const bool spans_bounds =
      items.empty() && prior.law == kUniform && std::isfinite(of.upper - of.lower);
  if (items.size() != 2 && !spans_bounds) {
    numbers.Error(Cat("this prior needs two numbers, with a semicolon between them"));
    return std::nullopt;
  }
  const double a = spans_bounds ? of.lower : FiniteNumber(items[0]).value_or(0);
  const double b = spans_bounds ? of.upper : FiniteNumber(items[1]).value_or(std::abs(a) + 1);
  prior.middle = prior.law == kUniform ? std::midpoint(a, b) : a;
  prior.spread = prior.law == kUniform ? b / 2 - a / 2 : b;
  if (!(prior.spread > 0)) {
    numbers.Error(prior.law == kUniform ? "the first number must be below the second"
                                        : "the second number is a spread, which must be above 0");
  }
  return prior;
}

template <class Entry>
int Refer(const Cell& cell, const Listed<Entry>& list, std::string_view noun) {
  const int number = list.Find(cell.text);
  if (number < 0) {
    cell.Error(cell.text.empty()
                   ? "an id is needed here"
                   : Cat("the ", noun, " table has no ", Quoted(cell.text), list.Hint(cell.text)));
  }
  return number;
}

}  // namespace

std::optional<Placeholder> AsPlaceholder(std::string_view name, std::string_view observable) {
  for (int kind = 0; kind < std::ssize(kPlaceholders); ++kind) {
    if (!name.starts_with(kPlaceholders[kind])) continue;
    int number = 0;
    const std::string_view rest(
        std::from_chars(name.data() + kPlaceholders[kind].size(), name.end(), number).ptr,
        name.end());
    if (number > 0 && rest == Cat("_", observable)) return Placeholder{kind, number - 1};
  }
  return std::nullopt;
}

absl::flat_hash_set<std::string_view> Tables::NamesInFormulas() const {
  absl::flat_hash_set<std::string_view> names;
  for (const ObservableRow& each : observables.entries) {
    for (const Written* written : {&each.formula, &each.noise}) {
      for (const expr::Symbol& symbol : written->syntax.names) names.insert(symbol.name);
    }
  }
  return names;
}

const Sheet::Columns& ParameterColumns() {
  static const Sheet::Columns columns = {
      {"parameterId", "parameterScale", "estimate"},
      {"lowerBound", "upperBound", "nominalValue", "initializationPriorType",
       "initializationPriorParameters", "objectivePriorType", "objectivePriorParameters"}};
  return columns;
}

const Sheet::Columns& ObservableColumns() {
  static const Sheet::Columns columns = {{"observableId", "observableFormula", "noiseFormula"},
                                         {"observableTransformation", "noiseDistribution"}};
  return columns;
}

const Sheet::Columns& ConditionColumns() {
  static const Sheet::Columns columns = {{"conditionId"}, {}};
  return columns;
}

const Sheet::Columns& MeasurementColumns() {
  static const Sheet::Columns columns = {
      {"observableId", "simulationConditionId", "measurement", "time"},
      {"preequilibrationConditionId", "observableParameters", "noiseParameters"}};
  return columns;
}

void AddParameters(const Sheet& sheet, Listed<Parameter>& parameters) {
  for (const Row& row : sheet.rows()) {
    Parameter* const each = AddEntry(row, "parameterId", parameters);
    if (each == nullptr) continue;
    each->scale = ScaleIn(row["parameterScale"]);
    const Cell estimate = row["estimate"];
    const std::string word = tables::Lowercase(estimate.text);
    each->is_estimated = estimate.AsNumber() == 1 || word == "true";
    if (!each->is_estimated && estimate.AsNumber() != 0 && word != "false")
      estimate.Error(Cat("this must be 1 or 0, not ", Quoted(estimate.text)));
    if (const Cell nominal = row["nominalValue"]; !nominal.is_missing()) {
      each->nominal = FiniteNumber(nominal);
    } else if (!each->is_estimated) {
      nominal.Error(Cat(each->id, " is not estimated, so it needs a value here"));
    }
    for (const auto& [cell, bound] :
         {std::pair(row["lowerBound"], &each->lower), {row["upperBound"], &each->upper}}) {
      if (each->is_estimated || !cell.is_missing()) *bound = cell.Number().value_or(*bound);
    }
    if (!each->is_estimated) continue;
    if (each->lower > each->upper) row["lowerBound"].Error("this is above the upper bound");
    if (each->scale != Scale::kLinear && (each->lower < 0 || each->upper <= 0) &&
        each->lower > -HUGE_VAL) {
      row[each->lower < 0 ? "lowerBound" : "upperBound"].Error(
          "on a logarithmic scale a bound must be above 0; it is the value itself, and not its "
          "logarithm");
    }
    each->objective_prior =
        ReadPrior(row["objectivePriorType"], row["objectivePriorParameters"], *each);
    each->initialisation_prior =
        ReadPrior(row["initializationPriorType"], row["initializationPriorParameters"], *each);
  }
}

void AddObservables(const Sheet& sheet, const base::Limits& limits, Tables& tables) {
  for (const Row& row : sheet.rows()) {
    ObservableRow* const each = AddEntry(row, "observableId", tables.observables);
    if (each == nullptr) continue;
    each->formula = ParseFormula(row["observableFormula"], limits);
    each->noise = ParseFormula(row["noiseFormula"], limits);
    each->scale = ScaleIn(row["observableTransformation"]);
    each->law = static_cast<Law>(Choose(row["noiseDistribution"], {"normal", "laplace"}));
    for (const Written* written : {&each->formula, &each->noise}) {
      for (const expr::Symbol& symbol : written->syntax.names) {
        if (const auto found = AsPlaceholder(symbol.name, each->id))
          each->placeholders[found->kind] =
              std::max(each->placeholders[found->kind], found->number + 1);
      }
    }
  }
}

void AddConditions(const Sheet& sheet, Tables& tables) {
  std::vector<Cell> targets = sheet.Headings();
  std::erase_if(targets, [](const Cell& each) {
    return each.text == "conditionId" || each.text == "conditionName";
  });
  tables.targets.insert(tables.targets.end(), targets.begin(), targets.end());
  for (const Row& row : sheet.rows()) {
    ConditionRow* const each = AddEntry(row, "conditionId", tables.conditions);
    // A row's cells end with its last that is not empty.
    for (std::size_t c = 0; each != nullptr && c < std::min(targets.size(), row.texts.size());
         ++c) {
      const Cell cell = row[targets[c].text];
      if (!cell.is_missing()) CheckNumberOrId(each->settings.emplace_back(cell));
    }
  }
}

void AddMeasurements(const Sheet& sheet, const language::Diagnostics& diagnostics, Tables& tables) {
  for (const Row& row : sheet.rows()) {
    base::Poll();
    if (diagnostics.halted()) return;
    MeasurementRow each{&row, Refer(row["observableId"], tables.observables, "observable")};
    each.condition = Refer(row["simulationConditionId"], tables.conditions, "condition");
    const Cell before = row["preequilibrationConditionId"];
    each.before = before.is_missing() ? tables.conditions.Find(before.text)
                                      : Refer(before, tables.conditions, "condition");
    each.time = row["time"].Number().value_or(0);
    if (each.time < 0) row["time"].Error("a simulation starts at 0, so no time is before that");
    if (each.observable < 0) continue;
    const ObservableRow& of = tables.observables.entries[each.observable];
    if (const Cell cell = row["measurement"]; !cell.is_missing()) {
      each.value = cell.Number();
      if (each.value && std::abs(*each.value) > kLargestMeasured)
        cell.Error("this is too large to be squared; if it marks a gap, empty the cell");
      if (each.value && *each.value <= 0 && of.scale != Scale::kLinear)
        cell.Error(Cat(of.id, " is compared by its logarithm, so this must be above 0"));
    }
    for (const int kind : {0, 1}) {
      const Cell cell = row[kind == 0 ? "observableParameters" : "noiseParameters"];
      each.overrides[kind] = cell.Items();
      std::ranges::for_each(each.overrides[kind], CheckNumberOrId);
      if (!each.value || std::ssize(each.overrides[kind]) == of.placeholders[kind]) continue;
      cell.Error(Cat("the formulas of ", of.id, " have ",
                     expr::Counted(of.placeholders[kind], "placeholder"), " such as ",
                     kPlaceholders[kind], "1_", of.id, ", but this cell has ",
                     expr::Counted(std::ssize(each.overrides[kind]), "value")));
    }
    tables.measurements.push_back(std::move(each));
  }
}

}  // namespace malkus::calibrate::petab
