#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "server/analysis/calibrate/petab/formulas.h"
#include "server/analysis/calibrate/petab/sheet.h"
#include "server/analysis/calibrate/search/distribution.h"

// The four tables of PEtab version 1, as far as they can be checked without the model.
namespace malkus::calibrate::petab {

// A table whose rows have ids.
template <class Entry>
struct Listed {
  std::vector<Entry> entries;
  absl::flat_hash_map<std::string_view, int> numbers;

  // -1 if there is none.
  int Find(std::string_view id) const {
    const auto found = numbers.find(id);
    return found == numbers.end() ? -1 : found->second;
  }
  // For a message about an id that it lacks.
  std::string Hint(std::string_view wrong) const {
    expr::Nearest nearest(wrong);
    for (const Entry& each : entries) nearest.Consider(each.id);
    return nearest.Hint();
  }
};

struct Parameter {
  const Row* row = nullptr;
  std::string_view id;
  Scale scale = Scale::kLinear;
  double lower = -HUGE_VAL;
  double upper = HUGE_VAL;
  std::optional<double> nominal;
  bool is_estimated = false;
  std::optional<Distribution> objective_prior;
  std::optional<Distribution> initialisation_prior;
};

// Placeholders come in two kinds, in this order.
inline constexpr std::array<std::string_view, 2> kPlaceholders = {"observableParameter",
                                                                  "noiseParameter"};

struct Placeholder {
  int kind = 0;
  int number = 0;  // From 0.
};
// If the name is one of that observable's, such as noiseParameter2_ID.
std::optional<Placeholder> AsPlaceholder(std::string_view name, std::string_view observable);

struct ObservableRow {
  const Row* row = nullptr;
  std::string_view id;
  Written formula;
  Written noise;
  Scale scale = Scale::kLinear;
  Law law = Law::kNormal;
  std::array<int, 2> placeholders{};  // How many of each kind.
};

struct ConditionRow {
  const Row* row = nullptr;
  std::string_view id;
  std::vector<Cell> settings;  // Each is a finite number or an id. NaN and empty ones are left out.
};

struct MeasurementRow {
  const Row* row = nullptr;
  int observable = 0;
  int before = -1;  // The condition of the pre-equilibration.
  int condition = 0;
  double time = 0;
  std::optional<double> value;
  std::array<std::vector<Cell>, 2> overrides;  // For each placeholder: a finite number or an id.
};

// What belongs to one model.
struct Tables {
  Listed<ObservableRow> observables;
  Listed<ConditionRow> conditions;
  std::vector<Cell> targets;  // The headings of what the conditions set.
  std::vector<MeasurementRow> measurements;

  absl::flat_hash_set<std::string_view> NamesInFormulas() const;
};

const Sheet::Columns& ParameterColumns();
const Sheet::Columns& ObservableColumns();
const Sheet::Columns& ConditionColumns();
const Sheet::Columns& MeasurementColumns();

// Each reports the sheet's faults, and adds what it can. Measurements come last.
void AddParameters(const Sheet& sheet, Listed<Parameter>& parameters);
void AddObservables(const Sheet& sheet, const base::Limits& limits, Tables& tables);
void AddConditions(const Sheet& sheet, Tables& tables);
void AddMeasurements(const Sheet& sheet, const language::Diagnostics& diagnostics, Tables& tables);

}  // namespace malkus::calibrate::petab
