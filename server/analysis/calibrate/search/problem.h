#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/analysis/calibrate/search/distribution.h"
#include "server/analysis/calibrate/search/formula.h"
#include "server/engine/solve/state/options.h"
#include "server/engine/system/system.h"

namespace malkus::calibrate {

// A number to estimate.
struct Quantity {
  std::string name;
  double guess = 0;
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();
  bool is_start = false;              // A start value, whose guess says little of its sign.
  Scale scale = Scale::kLinear;       // On any other, its lower bound is above 0.
  std::optional<Distribution> prior;  // It counts only if the noise is stated.
  std::optional<Distribution>
      draws;  // Of further guesses. By default, the bounds or the guess decide.

  // A uniform one only narrows the bounds.
  bool has_curved_prior() const { return prior && prior->law != Law::kUniform; }
};

struct Measurement {
  int row = 0;
  int column = 0;    // Of the system, or under a condition the problem's reading.
  int channel = 0;   // The measurements of one channel have the same noise, in all experiments.
  double value = 0;  // On its channel's scale.
  int noise = -1;    // The reading that gives its deviation, if that is stated.
};

// Measurements, by their rows, at times that rise.
struct Record {
  std::vector<double> times;
  std::vector<Measurement> measurements;

  // The first measurement at that row or after it.
  int FirstOf(int row) const {
    const auto first = std::ranges::lower_bound(measurements, row, {}, &Measurement::row);
    return static_cast<int>(first - measurements.begin());
  }
};

// One run of a model, and what was measured in it.
struct Experiment {
  struct Use {
    int quantity = 0;
    int parameter = 0;  // The scalar of the system that holds it.
  };

  std::string name;
  std::shared_ptr<const engine::System> system;  // Its columns are scalars.
  solve::RunOptions options;                     // The record gives the times.
  std::vector<Use> uses;
  Record record;
  // If it has one, that gives the run, and there is no system here. The uses are then the
  // quantities of that run and of the readings, and the last time may be infinite.
  int condition = -1;
};

// A run that may start from the steady state of another, and whose rows are read by formulas.
struct Condition {
  std::string name;
  std::shared_ptr<const engine::System> system;  // Its columns are scalars.
  solve::RunOptions options;
  std::vector<Experiment::Use> ties;  // Several parameters may hold one quantity.
  // An earlier condition with the same variables, and for each of them whether it keeps its value
  // from that one's steady state.
  int before = -1;
  std::vector<bool> keeps;
  // Those of them whose start is a parameter of its own, which other start values may read.
  std::vector<int> stand_ins;
};

// A channel whose noise is stated.
struct Observable {
  std::string name;
  Scale scale = Scale::kLinear;
  Law law = Law::kNormal;
};

enum class Noise : std::uint8_t {
  kEach,      // A deviation for each channel,
  kCommon,    // one for all,
  kRelative,  // or for each a share of the value.
  kStated,    // A reading gives each measurement's, and the errors are independent.
};

// Each channel has a measurement, and each experiment a use or a condition.
struct Problem {
  std::vector<Quantity> quantities;
  std::vector<Experiment> experiments;
  int channels = 1;
  Noise noise = Noise::kEach;

  // With stated noise, each channel has an observable, and each experiment a condition.
  std::vector<Observable> observables;
  std::vector<Condition> conditions;
  std::vector<Formula> formulas;
  std::vector<Reading> readings;

  bool is_stated() const { return noise == Noise::kStated; }
  Scale ScaleOf(int channel) const {
    return is_stated() ? observables[channel].scale : Scale::kLinear;
  }
};

}  // namespace malkus::calibrate
