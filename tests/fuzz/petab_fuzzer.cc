// A PEtab problem is refused, or set up whole. The input holds its YAML file, its four tables and
// its model, parted by form feeds.

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "server/analysis/calibrate/request/petab_setup.h"
#include "server/engine/expr/check.h"
#include "tests/fuzz/fuzzer.h"

namespace malkus::calibrate {
namespace {

void FuzzProblem(const std::vector<std::string>& parts) {
  constexpr std::array kNames = {"problem", "p", "c", "o", "m", "model"};
  v1::CalibrateRequest request;
  v1::ModelText& text = *request.mutable_model()->mutable_text();
  for (std::size_t i = 0; i < std::min(parts.size(), kNames.size()); ++i) {
    v1::File& file = *(i == 0 ? text.mutable_file() : text.add_imports());
    file.set_name(kNames[i]);
    file.set_content(parts[i]);
  }
  const base::Limits limits = {.model_size = 10'000, .expression_nodes = 10'000};
  const std::unique_ptr<petab::Files> files = petab::Files::Read(request.model(), limits);
  if (files == nullptr) return;
  const absl::StatusOr<Setup> setup = SetUpPetab(*files, request, limits);
  if (!setup.ok()) {
    MALKUS_CHECK(absl::IsInvalidArgument(setup.status()));
    return;
  }
  const Problem& problem = setup->problem;
  for (const Quantity& each : problem.quantities)
    MALKUS_CHECK(each.lower <= each.guess && each.guess <= each.upper);
  for (const Reading& each : problem.readings)
    MALKUS_CHECK(each.arguments.size() == problem.formulas.at(each.formula).partials.size());
  for (const Experiment& each : problem.experiments) {
    MALKUS_CHECK(each.condition >= 0 && !each.record.measurements.empty());
    MALKUS_CHECK(std::ranges::is_sorted(each.record.times));
  }
}

}  // namespace
}  // namespace malkus::calibrate

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  malkus::calibrate::FuzzProblem(
      absl::StrSplit(std::string(malkus::fuzz::AsText(data, size)), '\f'));
  return 0;
}
