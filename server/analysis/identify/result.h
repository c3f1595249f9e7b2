#pragma once

#include <vector>

#include "malkus/v1/identification.pb.h"
#include "server/analysis/identify/regress/ensemble.h"
#include "server/analysis/identify/validate/validation.h"

namespace malkus::identify {

// These put a fit's findings into the API's messages.

v1::FitResult DescribeFit(const Samples& samples, const Library& library, const Regression& fit,
                          Remarks remarks);

void AddEnsemble(const std::vector<std::vector<TermStatistics>>& ensemble, const Library& library,
                 v1::FitResult& result);

// Searches each state's best subsets once more, for their errors.
void AddErrorCurves(Regression& fit, v1::FitResult& result);

v1::Validation DescribeValidation(const Samples& samples, const Evidence& evidence,
                                  const Remarks& remarks);

v1::Comparison Compare(const Samples& samples, const Evidence& evidence);

}  // namespace malkus::identify
