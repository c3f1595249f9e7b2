#pragma once

#include <span>
#include <string>
#include <vector>

#include "server/analysis/identify/prepare/samples.h"

namespace malkus::identify {

// One of that kind for a measured variable, under a name that the samples do not have.
Unmeasured NewUnmeasured(const Samples& samples, Unmeasured::Kind kind, int source, double time);

// Its value in each row, from the `sound` rows of its source. Before the first of those, the source
// is taken to have been constant.
//
// A rate is the slope of a polynomial through the nearest rows (Savitzky and Golay). They are as
// few as the noise allows, which `noise` then gets.
std::vector<double> ValuesOfUnmeasured(const Unmeasured& unmeasured, std::span<const Piece> sound,
                                       const Samples& samples, double* noise = nullptr);

// Gives the samples that column, or renews it. A new state moves the inputs up by one.
void SetUnmeasured(Unmeasured unmeasured, std::span<const Piece> sound, Samples& samples);
void RemoveUnmeasured(const std::string& name, Samples& samples);

}  // namespace malkus::identify
