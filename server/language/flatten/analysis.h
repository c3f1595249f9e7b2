#pragma once

#include <memory>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "malkus/v1/model.pb.h"
#include "server/language/diagnostics.h"
#include "server/language/flatten/flatten.h"
#include "server/language/flatten/network.h"
#include "server/language/flatten/prepare.h"
#include "server/language/plan/plan.h"

namespace malkus::language {

// A model taken through every stage: read into a message, planned, instantiated, overridden,
// ordered and flattened. Each stage works around the errors of those before it, so that
// independent faults are found together. It refers to the source, the overrides and the varied
// paths. With `component`, the model is cut around that one: see component.h.
//
// `opened` names a recorded port at which a loop can be opened. Its readers get s + a (s - b) in
// place of its value s, where a and b are the system's first two parameters, and both start as 0.
class Analysis {
 public:
  Analysis(const v1::ModelSource& source, const v1::Overrides& overrides,
           const base::Limits& limits, MayLackValue may_lack,
           std::span<const VariedPath> varied = {}, const KnobOptions* live = nullptr,
           const std::string* component = nullptr, std::string_view opened = {});
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  // As Prepare() describes it.
  absl::Status status() const;
  // Errors and warnings.
  v1::Problems problems() const { return diagnostics_.problems(); }
  // Those that every run repeats.
  std::vector<v1::Problem> run_warnings() const { return diagnostics_.run_warnings(); }

  // These need a status that is OK.
  const v1::Model& model() const { return *model_; }
  const Network& network() const { return network_; }
  const Flattened& flattened() const { return flattened_; }
  engine::System TakeSystem() { return std::move(flattened_.system); }

 private:
  Diagnostics diagnostics_;
  v1::Model storage_;
  const v1::Model* model_;
  std::unique_ptr<Plans> plans_;
  Network network_;
  Flattened flattened_;
};

// As Prepare() describes it. `where_more` follows the number of errors that it has no room for.
absl::Status StatusOf(const Diagnostics& diagnostics, std::string_view where_more);

// As Prepare() describes it. The analysis gives up its system.
absl::StatusOr<Prepared> TakePrepared(Analysis& analysis);

}  // namespace malkus::language
