#pragma once

#include <cstdint>

#include "malkus/v1/model.pb.h"
#include "server/language/flatten/analysis.h"

namespace malkus::language {

enum class Notation : std::uint8_t { kText, kLatex };

// Fills in the components, equations and events of a model that has no errors, with about
// `most_bytes` at most. In LaTeX, that is the notation of every value, expression and equation's
// path.
void List(const Analysis& analysis, Notation notation, std::int64_t most_bytes,
          v1::CheckModelResponse& response);

// All that CheckModel answers.
v1::CheckModelResponse Check(const v1::CheckModelRequest& request, const base::Limits& limits);

// The built-in models.
v1::ListModelsResponse ListModels();

}  // namespace malkus::language
