#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "server/engine/codegen/lanes/builder.h"

// What a caller chooses of the routine that does a whole run, and what it gets back.
namespace malkus::codegen::lanes {

// Writes the part of the routine that takes a run's rows, and puts what it makes of them in
// outputs.
class Reducer {
 public:
  struct Code {
    std::function<void(std::span<const Expr> row)> add;  // With t first. All are finite.
    // After the last row. It returns whether the outputs are sound.
    std::function<Expr()> finish;
    // If there is one: while this holds, the call ends and no row is added.
    std::function<Expr()> is_full;
  };

  virtual ~Reducer() = default;
  // Equal only where the code is.
  virtual std::string Key() const = 0;
  // What it writes now is done at the start of each call. The builder outlives the result.
  virtual Code Open(Builder& b, std::size_t row_width) const = 0;
};

// Further numbers that the runs supply, as codegen::Setting.
enum class Setting : std::int8_t {
  kRowElapsed = -10,  // These two are arrays.
  kRowTimes = -11,
  kSpan = -12,
  kEndTime = -13,
  kFirstRow = -14,  // That the reducer needs.
  kLastRow = -15,
};

// The numbers of the outputs that are not the reducer's, or -1 for one that the model has no use
// for.
struct Report {
  static constexpr int kSteps = 0;  // It stays 0 if the run is given up.
  int switches = -1;
  int events = -1;
  int stop = -1;    // The time of the last row if an event stopped the run, and else kNever.
  int reduced = 0;  // The reducer's first.
};

struct Setup {
  std::vector<int> varied;  // The parameters that are the inputs.
  std::shared_ptr<const Reducer> reducer;
  Report report;       // It follows from the structure.
  int given_rows = 0;  // The size of the arrays of the rows' times, or 0 if they are evenly spaced.
  bool last_row_only = false;
};

}  // namespace malkus::codegen::lanes
