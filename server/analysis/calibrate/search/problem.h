#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "server/engine/solve/state/options.h"
#include "server/engine/system/system.h"

namespace malkus::calibrate {

// A number to estimate.
struct Quantity {
  std::string name;
  double guess = 0;
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();
  bool is_start = false;  // A start value, whose guess says little of its sign.
};

struct Measurement {
  int row = 0;
  int column = 0;   // Of the system.
  int channel = 0;  // The measurements of one channel have the same noise, in all experiments.
  double value = 0;
};

// Measurements, by their rows, at times that rise.
struct Record {
  std::vector<double> times;
  std::vector<Measurement> measurements;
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
};

enum class Noise : std::uint8_t {
  kEach,      // A deviation for each channel,
  kCommon,    // one for all,
  kRelative,  // or for each a share of the value.
};

// Each channel has a measurement, and each experiment a use.
struct Problem {
  std::vector<Quantity> quantities;
  std::vector<Experiment> experiments;
  int channels = 1;
  Noise noise = Noise::kEach;
};

}  // namespace malkus::calibrate
