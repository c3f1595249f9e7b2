#include "server/analysis/calibrate/request/petab_results.h"

#include <string>
#include <vector>

namespace malkus::calibrate {

void AddTables(const petab::Files& files, const Setup& setup, const Fit& fit,
               v1::CalibrationResult& result) {
  std::vector<const petab::Row*> rows;
  std::vector<std::string> texts;
  for (const petab::Parameter& each : files.parameters().entries) {
    const auto [kind, index, number] = setup.sources[rows.size()];
    rows.push_back(each.row);
    texts.push_back(expr::NumberText(kind == Source::Kind::kQuantity ? fit.values[index] : number));
  }
  result.set_parameter_table(petab::TableText(rows, "nominalValue", "nominalValue", texts));
  rows.clear();
  texts.clear();
  for (const auto& [model, tables] : files.parts()) {
    for (const petab::MeasurementRow& each : tables.measurements) {
      const auto [e, i] = setup.places[rows.size()];
      rows.push_back(each.row);
      texts.push_back(
          e < 0 ? "NaN"
                : expr::NumberText(OffScale(tables.observables.entries[each.observable].scale,
                                            fit.tracks[e].segments[0].fitted[i])));
    }
  }
  result.set_simulation_table(petab::TableText(rows, "measurement", "simulation", texts));
}

}  // namespace malkus::calibrate
