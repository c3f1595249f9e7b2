#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "malkus/v1/model.pb.h"
#include "server/base/limits.h"
#include "server/language/flatten/prepare.h"

// The numbers by which a run is differentiated.
namespace malkus::convert {

// Each has a tangent of this length, so their cost grows as its square.
inline constexpr int kMostFreePaths = 1000;

struct FreePath {
  std::string name;             // An input or parameter, or PATH.init for a start value.
  std::optional<double> value;  // By default the model's.
};

language::VariedPath AsVaried(std::string_view name, double value);

// Flattens the model with each of them as a parameter, in Prepared::varied. Errors blame that field
// of the request. It is also checked that the system is small enough to have so many tangents.
absl::StatusOr<language::Prepared> PrepareFree(const v1::ModelSource& source,
                                               const v1::Overrides& overrides,
                                               std::span<const FreePath> paths,
                                               std::string_view field, const base::Limits& limits);

absl::Status CheckSizeOfTangents(const engine::System& system, std::int64_t directions,
                                 const base::Limits& limits);

// The same, with the derivatives by each of them as further columns.
absl::StatusOr<language::Prepared> PrepareSensitivities(const v1::ModelSource& source,
                                                        const v1::Overrides& overrides,
                                                        std::span<const std::string> names,
                                                        const base::Limits& limits);

}  // namespace malkus::convert
