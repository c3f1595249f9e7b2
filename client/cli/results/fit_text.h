#pragma once

#include <string>
#include <vector>

#include "client/cli/io/json.h"
#include "client/cli/report/html.h"
#include "malkus/identification_client.h"

namespace malkus::cli {

// Shows a fit's stages on a progress bar, which is erased when the observer is destroyed.
client::FitObserver ShowProgress(const std::string& indent = "");

// With brackets around each that is a sum or the like, which a coefficient cannot simply precede.
std::vector<ShownTerm> ShownTerms(const v1::FittedEquation& equation);
// "a*x - b*y", where `product` writes each term with the size of its coefficient.
std::string SumText(const std::vector<ShownTerm>& terms,
                    std::string (*product)(double size, const std::string& name));

// A term of the ensemble that is in its equation, or that many of the refits chose.
struct NotableTerm {
  const std::string& state;
  double coefficient;
  const v1::TermStatistics& statistics;
};
std::vector<NotableTerm> NotableTerms(const v1::FitResult& result);

// `good`, `doubtful` or `bad`.
std::string VerdictWord(const v1::Validation& validation);

// The equations, the ensemble and the verdict, for people.
std::string FitText(const v1::FitResult& result);
// The same and more, as one JSON object.
Json FitJson(const v1::FitResult& result);

}  // namespace malkus::cli
