#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "malkus/v1/identification.pb.h"

namespace malkus::cli {

// A term that is not in its equation is shown only if this share of an ensemble chose it.
inline constexpr double kNotableInclusion = 0.25;

// Whether a term is a sum or the like, which a coefficient cannot simply precede.
bool NeedsBrackets(const std::string& term);

// `good`, `doubtful` or `bad`.
const char* VerdictWord(const v1::Validation& validation);

// The equation's term of that name, or null.
const v1::FittedTerm* FindTerm(const v1::FittedEquation& equation, const std::string& name);

// The equations, the ensemble and the verdict, for people.
std::string FitText(const v1::FitResult& result);

// The same and more, as one JSON object.
nlohmann::ordered_json FitJson(const v1::FitResult& result);

}  // namespace malkus::cli
