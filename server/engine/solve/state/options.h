#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/engine/solve/state/checkpoint.h"
#include "server/engine/system/values.h"

namespace malkus::solve {

enum class Solver : std::uint8_t {
  kAuto,    // Taylor series, and CVODE while the model is stiff or has no series.
  kTaylor,  // Taylor series even when stiff. Points with no series are still crossed by CVODE.
  kCvode,
};

struct RunOptions {
  double t_start = 0;
  double t_end = 0;
  std::optional<double> dt;  // Without one, the run has 1,000 intervals.
  // If there are any, rows lie at these times in place of an even grid, and the last is the end.
  std::vector<double> times;
  double rtol = 1e-8;
  std::optional<double> atol;  // Without one, each variable is held relative to its own size.
  Solver solver = Solver::kAuto;
  engine::Values values;
  std::uint64_t seed = 0;  // Of the draws.
  // Of a system with the same variables. It replaces the start values, and t_start with that of the
  // first run. The rows are those after the checkpoint's time, on the grid t_start + i*dt.
  std::optional<Checkpoint> checkpoint;
};

// Why a run ended early. The rows before `t` were delivered.
struct Failure {
  double t = 0;
  std::string path;        // Of the variable, output or event at fault.
  std::string cause;       // A sentence that names the path but not the time, with no full stop.
  bool of_server = false;  // It says nothing of the model, as when the compiler has died.
};

// Of a predictive controller, as in run.proto.
struct ControllerStatistics {
  std::string path;
  std::int64_t ticks = 0;
  std::int64_t iterations = 0;
  std::int64_t unconverged = 0;
  std::int64_t inaccurate = 0;
  std::int64_t undefined = 0;
  std::int64_t infeasible = 0;
  double seconds = 0;
  double longest_seconds = 0;

  void Add(const ControllerStatistics& more) {
    path = more.path;
    ticks += more.ticks;
    iterations += more.iterations;
    unconverged += more.unconverged;
    inaccurate += more.inaccurate;
    undefined += more.undefined;
    infeasible += more.infeasible;
    seconds += more.seconds;
    longest_seconds = std::max(longest_seconds, more.longest_seconds);
  }
};

struct Statistics {
  std::string solver;  // "taylor", "cvode" or "taylor+cvode".
  std::int64_t steps = 0;
  std::int64_t switches = 0;  // Several at one instant count once.
  std::int64_t events = 0;
  std::int64_t rows = 0;
  bool stopped = false;        // By an event, before t_end.
  bool cache_hit = true;       // No code had to be generated.
  double compile_seconds = 0;  // In Create() and Compile().
  double solve_seconds = 0;    // In Advance().
  std::vector<ControllerStatistics> controllers;

  // Makes these the totals of several runs.
  void Add(const Statistics& more) {
    if (!more.solver.empty() && more.solver != solver) {
      solver = solver.empty() ? more.solver : "taylor+cvode";
    }
    steps += more.steps;
    switches += more.switches;
    events += more.events;
    rows += more.rows;
    stopped |= more.stopped;
    cache_hit &= more.cache_hit;
    compile_seconds += more.compile_seconds;
    solve_seconds += more.solve_seconds;
    controllers.resize(std::max(controllers.size(), more.controllers.size()));
    for (std::size_t i = 0; i < more.controllers.size(); ++i)
      controllers[i].Add(more.controllers[i]);
  }
};

}  // namespace malkus::solve
