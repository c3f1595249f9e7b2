#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "malkus/v1/calibration.pb.h"
#include "server/analysis/calibrate/search/problem.h"
#include "server/language/flatten/prepare.h"

namespace malkus::calibrate {

// The model of a PEtab problem. It is flattened once for all conditions that set the same ids.
class PetabModel {
 public:
  // What an id of the model stands for.
  struct Entity {
    std::string path;  // The id, unless that is a word of the model language.
    bool is_settable = false;
    std::string variable;  // The path of the one that it gives the start of, if there is one.

    bool takes_value() const { return is_settable || !variable.empty(); }
  };
  // A value for an id, or its start value.
  struct Setting {
    std::string id;
    Source source;        // A number or a quantity,
    std::string follows;  // unless it is this other id of the model.
  };

  static absl::StatusOr<PetabModel> Read(v1::ModelSource source, v1::RunOptions options,
                                         const base::Limits& limits);

  const absl::flat_hash_map<std::string, Entity>& entities() const { return entities_; }
  // Null if there is none.
  const Entity* Find(std::string_view id) const;
  // The column that records it. All must be asked for before the first condition is made.
  int ColumnOf(std::string_view id);

  // With no name, and nothing before it.
  absl::StatusOr<Condition> MakeCondition(std::span<const Setting> settings,
                                          std::span<const Quantity> quantities, double t_end);

  const v1::ModelSource& source() const { return source_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  // The settings as the overrides of a run, and as the paths that vary. The latter are those that
  // follow no other id, in their order.
  v1::Overrides OverridesOf(std::span<const Setting> settings) const;
  std::vector<language::VariedPath> VariedOf(std::span<const Setting> settings,
                                             std::span<const Quantity> quantities) const;

 private:
  PetabModel(v1::ModelSource source, v1::RunOptions options, const base::Limits& limits)
      : source_(std::move(source)), options_(std::move(options)), limits_(limits) {}

  absl::StatusOr<language::Prepared> Flatten(std::span<const Setting> settings,
                                             std::span<const Quantity> quantities);

  v1::ModelSource source_;
  v1::RunOptions options_;
  base::Limits limits_;
  absl::flat_hash_map<std::string, Entity> entities_;
  absl::flat_hash_map<std::string, int> columns_;
  std::vector<std::string> records_;
  std::map<std::string, language::Prepared> flattened_;
  std::vector<std::string> warnings_;
};

}  // namespace malkus::calibrate
