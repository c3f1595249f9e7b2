#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "server/engine/system/jump.h"
#include "server/engine/system/values.h"
#include "server/language/flatten/knobs.h"
#include "server/language/flatten/prepare.h"

namespace malkus::language {

class Analysis;

// A model that has been flattened for a live run, and the values that its steps have set. Errors
// are INVALID_ARGUMENT. The source and the overrides must outlive it.
class LiveModel {
 public:
  using Definitions = google::protobuf::RepeatedPtrField<v1::Definition>;
  using Result = absl::StatusOr<std::unique_ptr<LiveModel>>;

  struct Change {
    std::vector<int> parameters;  // That now have other values.
    std::vector<engine::Jump> jumps;
  };

  // Fails as Prepare() does.
  static Result Open(const v1::ModelSource& source, const v1::Overrides& overrides,
                     const base::Limits& limits);
  ~LiveModel();

  const Prepared& prepared() const { return prepared_; }
  const engine::Values& values() const { return values_; }

  // Each of these two does all or nothing. `at_start` says that the time has yet to move.
  absl::StatusOr<Change> Set(const Definitions& definitions, bool at_start);
  absl::Status Restore(const Settings& settings, bool at_start);
  // Takes back the last of them.
  void Undo();
  // What has been set, for Restore().
  Settings settings(bool at_start) const;

  // Whether the system still fits the values, after the last change. Flattening has relied on some,
  // as on a count of copies, or on a condition that is required.
  bool Fits();
  // If not: the model flattened with them, unless it is faulty or has other variables or columns.
  Result Flattened(bool at_start) const;

 private:
  // What a path leads to: the same stretch of a knob, or of each of a variable's leaves.
  struct Spot {
    struct Leaf {
      bool is_held = false;
      int number = 0;
      int update = -1;  // The held value that replaces it at the next tick.
    };

    int knob = -1;
    std::vector<Leaf> leaves;
    int first = 0;
    int count = 0;
  };

  LiveModel(const v1::ModelSource& source, const v1::Overrides& overrides,
            const base::Limits& limits, KnobOptions options);
  static Result Make(const v1::ModelSource& source, const v1::Overrides& overrides,
                     const base::Limits& limits, KnobOptions options);

  const Knobs& knobs() const;
  absl::StatusOr<Spot> Find(const std::string& path) const;
  absl::Status Set(const v1::Definition& definition, std::vector<engine::Jump>& jumps);
  std::span<double> Alter(int parameter);
  void FollowStarts();

  const v1::ModelSource& source_;
  const v1::Overrides& overrides_;
  const base::Limits limits_;
  const KnobOptions options_;
  std::unique_ptr<Analysis> analysis_;
  Prepared prepared_;
  engine::Values values_;
  std::vector<bool> is_set_;      // For each knob.
  std::vector<bool> is_assumed_;  // For each parameter, like the next.
  std::vector<bool> is_altered_;
  std::vector<std::pair<int, std::vector<double>>> before_;  // Of those that are altered.
  std::optional<expr::Evaluator> assumed_;
  absl::flat_hash_map<std::string, Spot> spots_;
};

}  // namespace malkus::language
