#pragma once

#include <string>
#include <vector>

#include "malkus/v1/model.pb.h"
#include "server/identify/library.h"
#include "server/identify/regression.h"

namespace malkus::identify {

// The sum of the terms in the expression language, with every digit of the coefficients.
std::string RateExpression(const Library& library, const std::vector<double>& coefficients);

// The fit as an ordinary model. It starts at the first row used and spans the first trajectory.
// Each input is a port, whose default is its mean there.
v1::Model SurrogateModel(const Samples& samples, const Library& library, const Regression& fit);

}  // namespace malkus::identify
