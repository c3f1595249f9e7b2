//@ title
//
// Written by `malkus export --to c`. It has three parts: what the equations build on, the
// equations, and a solver that is the same for every model.

#include "model.h"

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <string.h>

// ---- Switches and operations ----

// A mode is the sign of the guard, its floor, or how many of some points it has passed.
enum { CELLS_SIGN, CELLS_WHOLE, CELLS_POINTS };

// With no atol, a variable that has never been larger than this counts as zero.
static const double least_size = 1e-100;

typedef model_range range;

static range range_of(double low, double high, double hidden) {
  const range x = {low, high, hidden};
  return x;
}

// The same, widened by one rounding.
static range rounded(double low, double high, double hidden) {
  const double width = high > low ? high - low : 0;
  return range_of(low * (low < 0 ? 1 + DBL_EPSILON : 1 - DBL_EPSILON),
                  high * (high < 0 ? 1 - DBL_EPSILON : 1 + DBL_EPSILON),
                  hidden < width ? hidden : width);
}

// A name, and how many numbers in a row it stands for. A list ends with a count of 0.
typedef struct {
  const char* text;
  int count;
} labelled;

//@ labels

static const char* label(const labelled* list, int number) {
  while (list->count > 0 && number >= list->count) number -= list++->count;
  return list->text;
}

static void fail(model_simulation* sim, model_status status, const char* culprit) {
  if (sim->status != MODEL_OK) return;
  sim->status = status;
  sim->culprit = culprit;
}

// A guard within `band` of a border counts as on it.
static double cell_of(int cells, const double* points, int count, double guard, double band) {
  if (isnan(guard)) return guard;
  if (cells == CELLS_SIGN) return guard > band ? 1 : guard < -band ? -1 : 0;
  if (cells == CELLS_WHOLE) return floor(guard + fmin(band, 0.25));
  int passed = 0;
  while (passed < count) {
    const int middle = (passed + count) / 2;
    if (points[middle] <= guard + band) {
      passed = middle + 1;
    } else {
      count = middle;
    }
  }
  return passed;
}

// How far inside its cell a switch's guard would be at that value.
static double depth_of(const model_switch* s, double guard) {
  return fmin(guard - s->low, s->high - guard);
}

static void enter(model_switch* s, double mode) {
  s->mode = mode;
  s->wall = 0;
  if (isnan(mode)) {
    s->low = s->high = mode;
  } else if (s->cells == CELLS_SIGN) {
    s->low = mode < 0 ? -HUGE_VAL : 0;
    s->high = mode > 0 ? HUGE_VAL : 0;
  } else if (s->cells == CELLS_WHOLE) {
    s->low = mode;
    s->high = mode + 1;
  } else {
    s->low = mode == 0 ? -HUGE_VAL : s->points[(int)mode - 1];
    s->high = mode == s->point_count ? HUGE_VAL : s->points[(int)mode];
  }
  s->first_depth = s->peak = fmax(0, depth_of(s, s->guard));
}

//@ operations

// ---- The model ----

//@ equations

void model_rates(const model_parameters* par, double t, const double* state, double* rate) {
  dynamics(par, t, state, NULL, rate, NULL);
}

// ---- The solver ----
//
// Steps are those of Dormand and Prince's 5(4) pair (Hairer, Norsett and Wanner, Solving Ordinary
// Differential Equations I, sections II.5 and II.6). The switches keep their modes over a step,
// which makes the equations smooth. The guards are then followed along the step's polynomial, and
// the step ends where the first leaves its cell. Interval arithmetic bounds what the rates and
// guards can do between the stages. Times here are counted from the start.

enum { STATES = MODEL_STATE_COUNT, SWITCHES = MODEL_SWITCH_COUNT, EVENTS = MODEL_EVENT_COUNT };

// A method of fifth order takes many steps, whose errors add up, so each gets this share.
static const double share_of_tolerance = 0.01;
// A stiff model is refused if it would need more steps than this.
static const double most_stiff_steps = 1e7;

const char* model_message(model_status status) {
  switch (status) {
    case MODEL_OK:
      return "no fault";
    case MODEL_STOPPED:
      return "an event stopped the run";
    case MODEL_BAD_ARGUMENT:
      return "a time, step, period or tolerance is out of range";
    case MODEL_UNDEFINED:
      return "a value is undefined, infinite or lost in rounding";
    case MODEL_STALLED:
      return "the step can no longer advance: the solution blows up, or meets a pole or the edge "
             "of a function's domain";
    case MODEL_STIFF:
      return "the model is stiff, which is beyond this explicit solver at these steps";
    case MODEL_SLIDING:
      return "the state is sliding along a switch, which is beyond this solver";
    case MODEL_PILE_UP:
      return "events pile up, or a body comes to rest on the border that its event turns it back "
             "from";
    case MODEL_CONFLICT:
      return "two events give a variable different values";
  }
  return "unknown status";
}

static double tolerance(const model_simulation* sim, double size) {
  return sim->atol + sim->rtol * size;
}

// Times this close to t are one instant.
static double blink(const model_simulation* sim, double t) {
  return 8 * DBL_EPSILON * (fabs(t) + sim->work.length);
}

// A step this short is near the resolution of time. At t = 0, the run's length sets that.
static double time_resolution(const model_simulation* sim, double span) {
  return DBL_EPSILON * (512 * sim->work.t0 + 4 * fabs(sim->t_start)) + 1e-20 * span;
}

// The first element that is not finite, or -1.
static int first_undefined(const double* values, int count) {
  for (int i = 0; i < count; ++i) {
    if (!isfinite(values[i])) return i;
  }
  return -1;
}

// Also computes the guards and the events' conditions.
static void evaluate(model_simulation* sim, double t, const double* state, double* rate) {
  dynamics(&sim->work.par, sim->t_start + t, state, sim->work.switches, rate, sim->work.when);
}

// `state` may be the step's own start.
static void interpolate(const model_simulation* sim, double t, double* state) {
  const double s = t == sim->work.t0 ? 0 : (t - sim->work.t0) / sim->work.length;
  for (int i = 0; i < STATES; ++i) {
    const double inner = sim->work.dense[2][i] + (1 - s) * sim->work.dense[3][i];
    state[i] = sim->work.y[i] +
               s * (sim->work.dense[0][i] + (1 - s) * (sim->work.dense[1][i] + s * inner));
  }
}

static void look_at(model_simulation* sim, double t) {
  interpolate(sim, t, sim->work.point);
  evaluate(sim, t, sim->work.point, sim->work.rate);
}

// Bounds the rates and guards between two times, for the states in `state_range`.
static void enclose(model_simulation* sim, double from, double to) {
  bounds(&sim->work.par, rounded(sim->t_start + from, sim->t_start + to, 0), sim->work.state_range,
         sim->work.switches, sim->work.rate_range, &sim->work.blur);
}

static double finite_width(range x) { return isfinite(x.high - x.low) ? x.high - x.low : 0; }

// Finds how far rounding alone moves each rate and guard at the start of the step.
static void measure_noise(model_simulation* sim) {
  for (int i = 0; i < STATES; ++i) {
    sim->work.largest[i] = fmax(sim->work.largest[i], fabs(sim->work.y[i]));
    sim->work.state_range[i] = rounded(sim->work.y[i], sim->work.y[i], 0);
  }
  sim->work.blur = 0;
  enclose(sim, sim->work.t0, sim->work.t0);
  for (int i = 0; i < STATES; ++i) sim->work.noise[i] = finite_width(sim->work.rate_range[i]);
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = sim->work.switches + i;
    s->noise = finite_width(s->guard_range);
    // A guard such as v has no size on its border, so it borrows a little from its past.
    s->largest = fmax(s->largest, s->size);
    const double size = fmax(s->size, s->noise / (8 * DBL_EPSILON));
    s->tolerance = tolerance(sim, sim->atol > 0 ? size : size + 0.01 * s->largest + least_size);
  }
}

// Tries a step of length h from t0, given k[0]. It leaves the polynomial, the estimated errors, and
// the bounds of the rates and guards.
static void attempt(model_simulation* sim, double h) {
  static const double c[7] = {0, 0.2, 0.3, 0.8, 8.0 / 9, 1, 1};
  static const double a[7][6] = {
      {0},
      {0.2},
      {3.0 / 40, 9.0 / 40},
      {44.0 / 45, -56.0 / 15, 32.0 / 9},
      {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
      {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
      {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}};
  static const double e[7] = {71.0 / 57600,      0,          -71.0 / 16695, 71.0 / 1920,
                              -17253.0 / 339200, 22.0 / 525, -0.025};
  static const double d[7] = {-12715105075.0 / 11282082432,  0,
                              87487479700.0 / 32700410799,   -10690763975.0 / 1880347072,
                              701980252875.0 / 199316789632, -1453857185.0 / 822651844,
                              69997945.0 / 29380423};
  double(*const k)[STATES + 1] = sim->work.k;
  double(*const dense)[STATES + 1] = sim->work.dense;
  for (int stage = 1; stage < 7; ++stage) {
    for (int i = 0; i < STATES; ++i) {
      double mean = 0;
      for (int j = 0; j < stage; ++j) mean += a[stage][j] * k[j][i];
      sim->work.trial[i] = h * mean - dense[0][i];
      dense[0][i] = h * mean;
      sim->work.point[i] = sim->work.y[i] + h * mean;
    }
    evaluate(sim, sim->work.t0 + c[stage] * h, sim->work.point, k[stage]);
  }
  for (int i = 0; i < STATES; ++i) {
    double error = 0, bulge = 0;
    for (int j = 0; j < 7; ++j) {
      error += e[j] * k[j][i];
      bulge += d[j] * k[j][i];
    }
    sim->work.error[i] = isfinite(bulge + sim->work.point[i]) ? fabs(h * error) : HUGE_VAL;
    dense[1][i] = h * k[0][i] - dense[0][i];
    dense[2][i] = dense[0][i] - h * k[6][i] - dense[1][i];
    dense[3][i] = h * bulge;
    // A polynomial lies within the range of its Bernstein coefficients.
    const double hull[4] = {(dense[0][i] + dense[1][i]) / 4,
                            (3 * dense[0][i] + 2 * dense[1][i] + dense[2][i] + dense[3][i]) / 6,
                            (3 * dense[0][i] + dense[1][i] + dense[2][i]) / 4, dense[0][i]};
    double low = 0, high = 0;
    for (int j = 0; j < 4; ++j) {
      if (hull[j] < low) low = hull[j];
      if (hull[j] > high) high = hull[j];
    }
    sim->work.state_range[i] = rounded(sim->work.y[i] + low, sim->work.y[i] + high, 0);
  }
  sim->work.length = h;
  enclose(sim, sim->work.t0, sim->work.t0 + h);
}

// The error that the step just tried may make in a variable.
static double allowed_error(const model_simulation* sim, int i) {
  const double size = fmax(fabs(sim->work.y[i]), fabs(sim->work.point[i]));
  const double least = sim->work.largest[i] > least_size ? 1e-300 : least_size;
  // No step can beat the rounding of its rate, though beside a pole that is no excuse.
  const double noise = isinf(sim->work.rate_range[i].hidden) ? 0 : sim->work.noise[i];
  return fmax(share_of_tolerance * tolerance(sim, size), 16 * DBL_EPSILON * size) +
         sim->work.length * noise + (sim->atol > 0 ? 0 : least);
}

// The largest error of the step just tried, over the error allowed. It is infinite only if the step
// is undefined.
static double relative_error(model_simulation* sim, int spare_growing) {
  double worst = 0;
  for (int i = 0; i < STATES; ++i) {
    double error = sim->work.error[i];
    if (isfinite(error)) {
      if (spare_growing && fabs(sim->work.point[i]) >= fabs(sim->work.y[i])) continue;
      error = fmin(error / allowed_error(sim, i), DBL_MAX);
    }
    if (error <= worst) continue;
    worst = error;
    sim->work.worst = i;
  }
  return worst;
}

// Whether something that matters may have happened between the stages of the step just tried.
static int may_hide_pulse(model_simulation* sim) {
  for (int i = 0; i < STATES; ++i) {
    const double hidden = sim->work.rate_range[i].hidden - sim->work.noise[i];
    if (!(hidden > 0 && sim->work.length * hidden > allowed_error(sim, i))) continue;
    sim->work.worst = i;
    return 1;
  }
  for (int i = 0; i < SWITCHES; ++i) {
    const model_switch* const s = sim->work.switches + i;
    const range guard = s->guard_range;
    if (guard.hidden > s->tolerance && (guard.low < s->low || guard.high > s->high)) return 1;
  }
  return 0;
}

// Whether stability limits the step just tried or, for a fixed step, has been lost.
static int is_stiff(const model_simulation* sim, int fixed) {
  // A fixed step is far off in a variable that is just leaving zero, which is no instability.
  double trifle = 0, rate_gap = 0, state_gap = 0, error = 0;
  for (int i = 0; fixed && sim->atol == 0 && i < STATES; ++i) {
    trifle = fmax(trifle, 1e-12 * sim->work.largest[i]);
  }
  for (int i = 0; i < STATES; ++i) {
    const double unit = allowed_error(sim, i) + trifle;
    // The last two stages lie at one time, so they differ only through the state.
    rate_gap = fmax(rate_gap, fabs(sim->work.k[6][i] - sim->work.k[5][i]) / unit);
    state_gap = fmax(state_gap, fabs(sim->work.trial[i]) / unit);
    error = fmax(error, sim->work.error[i] / unit);
  }
  // This is about h times the Jacobian's largest eigenvalue. The method is unstable from 3.3 on,
  // and an accurate step that is not stiff stays far below 1.
  const double stiffness = state_gap > 0 ? sim->work.length * rate_gap / state_gap : 0;
  return fixed ? stiffness > 3.3 && error > 1 : stiffness > 0.5;
}

static int is_outside(const model_switch* s, double guard) {
  if (isnan(guard) || isnan(s->mode)) return !isnan(guard) || !isnan(s->mode);
  return guard < s->low - s->slack || guard > s->high + s->slack;
}

// cos(pi*k/8). An interval is sampled at its nine Chebyshev points.
static const double cosines[9] = {1, 0.9238795325112867,  0.7071067811865476,  0.3826834323650898,
                                  0, -0.3826834323650898, -0.7071067811865476, -0.9238795325112867,
                                  -1};

// Whether a guard can be trusted to do nothing between its samples: its Chebyshev series has
// converged, and either keeps clear of the borders or is monotonic.
static int is_resolved(const model_switch* s) {
  int finite = 0;
  for (int k = 0; k < 9; ++k) finite += isfinite(s->samples[k]) ? 1 : 0;
  if (finite < 9) return finite == 0;
  double series[9], variation = 0, bend = 0;
  for (int j = 0; j < 9; ++j) {
    series[j] = 0;
    for (int k = 1; k < 9; ++k) {
      const int turn = j * k % 16;
      const double term = (s->samples[k] - s->samples[0]) * cosines[turn > 8 ? 16 - turn : turn];
      series[j] += term / (k == 8 ? 8 : 4) / (j % 8 == 0 ? 2 : 1);
    }
    if (j > 0) variation += fabs(series[j]);
    if (j > 1) bend += j * j * fabs(series[j]);
  }
  const double noise = 16 * DBL_EPSILON * s->size + 4 * s->noise;
  const double tail = fabs(series[7]) + fabs(series[8]);
  if (variation <= noise) return 1;
  if (tail > 1e-4 * variation + noise) return 0;
  return depth_of(s, s->samples[0] + series[0]) > variation + tail || fabs(series[1]) > bend;
}

// Samples the guards on an interval. False if it is too long to tell what they do.
static int survey(model_simulation* sim, double from, double to) {
  model_switch* const switches = sim->work.switches;
  for (int k = 8; k >= 0; --k) {
    look_at(sim, k == 8 ? to : from + (to - from) * (1 - cosines[k]) / 2);
    for (int i = 0; i < SWITCHES; ++i) switches[i].samples[k] = switches[i].guard;
  }
  // What cannot be resolved within an instant is rounding.
  if (to - from <= blink(sim, fabs(sim->t_start) + to)) return 1;
  for (int i = 0; i < SWITCHES; ++i) {
    if (!is_resolved(switches + i)) return 0;
  }
  return 1;
}

// Has each switch whose guard rests on a border take the border's own mode.
static int find_resting(model_simulation* sim) {
  int found = 0;
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = sim->work.switches + i;
    int rests = sim->work.t0 > s->rested_at + 8 * blink(sim, sim->work.t0);
    for (int k = 1; k < 9; ++k) rests = rests && s->samples[k] == s->samples[0];
    if (!rests) continue;
    s->next_mode = cell_of(s->cells, s->points, s->point_count, s->samples[0], s->slack);
    if (s->next_mode == s->mode) continue;
    s->rested_at = sim->work.t0;
    found = s->forced = 1;
  }
  return found;
}

// The first time at which a guard is outside its cell, given that none is at `inside`.
static double locate(model_simulation* sim, double inside, double outside) {
  model_switch* const switches = sim->work.switches;
  while (outside - inside > blink(sim, outside) / 8) {
    const double middle = inside + (outside - inside) / 2;
    int crossed = 0;
    look_at(sim, middle);
    for (int i = 0; i < SWITCHES; ++i) crossed |= is_outside(switches + i, switches[i].guard);
    *(crossed ? &outside : &inside) = middle;
  }
  // A smooth guard that leaves zero has done so from the start, though rounding hid that.
  look_at(sim, outside);
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = switches + i;
    if (s->cells != CELLS_SIGN || s->mode != 0 || !is_outside(s, s->guard)) continue;
    s->next_mode = cell_of(CELLS_SIGN, NULL, 0, s->guard, 0);
    s->forced = 1;
    outside = sim->work.t0;
  }
  return outside;
}

// The first of the samples at which a guard is outside its cell, or 9.
static int first_crossed(model_simulation* sim) {
  for (int k = 0; k < 9; ++k) {
    for (int i = 0; i < SWITCHES; ++i) {
      model_switch* const s = sim->work.switches + i;
      if (is_outside(s, s->samples[k])) return k;
      s->peak = fmax(s->peak, depth_of(s, s->samples[k]));
    }
  }
  return 9;
}

// Ends the step at its first crossing, if it has one.
static void find_crossing(model_simulation* sim) {
  const double t0 = sim->work.t0;
  const double t1 = sim->work.t1;
  double from = t0, width = t1 - t0;
  for (int round = 0; from < t1; ++round) {
    const double to = width >= t1 - from ? t1 : from + width;
    if (round >= 1000 && from > t0) {
      sim->work.t1 = from;
      sim->work.ends_at_instant = 0;
      return;
    }
    const int resolved = survey(sim, from, to);
    const int rests = round == 0 && find_resting(sim);
    if (!resolved && !rests) {
      width = (to - from) / 2;
      continue;
    }
    const int k = rests ? 0 : first_crossed(sim);
    if (k < 9) {
      const double half = (to - from) / 2;
      sim->work.t1 =
          k == 0 ? from
                 : locate(sim, from + half * (1 - cosines[k - 1]), from + half * (1 - cosines[k]));
      sim->work.ends_at_instant = 1;
      return;
    }
    for (int i = 0; i < SWITCHES; ++i) {
      model_switch* const s = sim->work.switches + i;
      if (s->peak > 4 * fmax(s->first_depth, s->slack)) s->slack = 0;
    }
    from = to;
    width *= 2;
  }
}

// Changes the mode of a switch whose guard has crossed a border.
static void cross(model_simulation* sim, int number) {
  model_switch* const s = sim->work.switches + number;
  const double mode = cell_of(s->cells, s->points, s->point_count, s->guard, 0);
  // Has it come straight back from the border that it last crossed?
  const int returns =
      s->peak <= 2 * fmax(s->first_depth, s->slack) && s->peak <= 8 * fmax(s->band, s->slack);
  s->returns = returns ? s->returns + 1 : 0;
  s->passes_zero = !returns && s->cells == CELLS_SIGN && s->mode * mode < 0;
  s->next_mode = mode;
  // Hysteresis stops the chatter of rounding errors. What chatters in spite of it is sliding.
  s->slack = s->returns < 2 ? 0 : fmax(4 * fmax(s->slack, s->first_depth), 1e-6 * s->tolerance);
  if (s->slack <= s->tolerance) return;
  s->slack = s->tolerance;
  if (s->returns > 8) fail(sim, MODEL_SLIDING, label(switch_labels, number));
}

// Recomputes the guards after modes, the state or the parameters have jumped. A guard reads only
// switches that come before it, so one pass settles all.
static void place_switches(model_simulation* sim) {
  for (int i = 0; i < SWITCHES; ++i) {
    sim->work.switches[i].before = sim->work.switches[i].guard;
    sim->work.switches[i].placing = 1;
  }
  evaluate(sim, sim->work.t0, sim->work.y, sim->work.rate);
}

// Marks the events whose conditions have turned true.
static void mark_due(model_simulation* sim) {
  for (int i = 0; i < EVENTS; ++i) {
    if (sim->work.when[i] == 1 && !sim->work.held[i]) sim->work.due[i] = 1;
  }
}

// Puts in `point` what the events that are due make of a state. True if one stops the run.
static int apply_due(model_simulation* sim, double t, const double* state) {
  memcpy(sim->work.point, state, sizeof sim->work.point);
  memset(sim->work.assigned, 0, sizeof sim->work.assigned);
  const int stops = apply_events(&sim->work.par, sim->t_start + t, state, sim->work.due, sim);
  for (int i = 0; i < EVENTS; ++i) {
    if (sim->work.due[i]) sim->work.last_event = i;
    sim->work.due[i] = 0;
  }
  return stops;
}

// Fires the events that are due, and then those that they set off. True if there were any.
static int fire_events(model_simulation* sim) {
  for (int round = 0, stops = 0;; ++round) {
    int last = -1;
    mark_due(sim);
    for (int i = 0; i < EVENTS; ++i) {
      if (isnan(sim->work.when[i])) fail(sim, MODEL_UNDEFINED, label(event_labels, i));
      sim->work.held[i] = sim->work.when[i] == 1;
      if (sim->work.due[i]) last = i;
    }
    if (last < 0 && stops) fail(sim, MODEL_STOPPED, "");
    if (last < 0) return round > 0;
    if (round > 1000 + EVENTS) fail(sim, MODEL_PILE_UP, label(event_labels, last));
    stops |= apply_due(sim, sim->work.t0, sim->work.y);
    if (sim->status != MODEL_OK) return 1;
    memcpy(sim->work.y, sim->work.point, sizeof sim->work.y);
    place_switches(sim);
  }
}

// A ball that bounces ever lower would at last fall through its floor by rounding.
static void watch_for_pile_up(model_simulation* sim, int number, double peak) {
  model_switch* const s = sim->work.switches + number;
  const double away = sim->work.t0 - s->fired_at;
  const double resolved = fmin(sim->atol > 0 ? sim->atol : HUGE_VAL, 1e-10 * s->highest_peak);
  if (peak < resolved + 1e4 * s->band && away < 0.01 * s->longest_away) {
    fail(sim, MODEL_PILE_UP, label(event_labels, sim->work.last_event));
  }
  s->highest_peak = fmax(s->highest_peak, peak);
  s->longest_away = fmax(s->longest_away, away);
  s->fired_at = sim->work.t0;
}

// Finds how far each guard moves, in a short time around t, as the state follows its rates.
static void measure_speeds(model_simulation* sim, double t, const double* state) {
  model_switch* const switches = sim->work.switches;
  const double h = 1e-4 * sim->work.length + 4 * DBL_EPSILON * (fabs(sim->t_start) + t);
  double* const rate = sim->work.error;  // Both are free between attempts.
  double* const moved = sim->work.noise;
  evaluate(sim, t, state, rate);
  for (int side = -1; side <= 1; side += 2) {
    for (int i = 0; i < STATES; ++i) moved[i] = state[i] + side * h * rate[i];
    evaluate(sim, t + side * h, moved, sim->work.rate);
    for (int i = 0; i < SWITCHES; ++i) {
      if (side < 0) switches[i].speed_before = switches[i].speed;
      switches[i].speed = side < 0 ? switches[i].guard : switches[i].guard - switches[i].speed;
    }
  }
  evaluate(sim, t, state, sim->work.rate);
}

// Whether, between the last two measurements, a guard has stopped going deeper into its cell.
static int is_turned_back(const model_switch* s) {
  return s->wall * s->speed <= 1e-6 * fabs(s->speed_before) + 4 * s->noise;
}

// Marks the events that hold, or held on the border, only because the walls in `forced` are passed.
static void mark_events_of_walls(model_simulation* sim, double t, const double* state) {
  model_switch* const switches = sim->work.switches;
  // Inside each wall, on it, and outside it.
  for (int back = 0; back < 3; ++back) {
    for (int i = 0; i < SWITCHES; ++i) {
      model_switch* const s = switches + i;
      s->on_border = 1;
      if (s->forced) s->mode = s->next_mode - s->wall * (s->cells == CELLS_SIGN ? back : back / 2);
    }
    evaluate(sim, t, state, sim->work.rate);
    for (int i = 0; i < EVENTS; ++i) {
      if (sim->work.when[i] == 1) sim->work.due[i] = back < 2;
    }
  }
  for (int i = 0; i < SWITCHES; ++i) {
    switches[i].on_border = 0;
    if (switches[i].forced) switches[i].mode = switches[i].next_mode;
  }
}

// An event fires only as its condition turns true, so it cannot hold up a body that has no rebound.
// If by the end of the step a body has sunk into a wall, and the wall's event would turn it back or
// put it back, the run fails.
static void watch_walls(model_simulation* sim) {
  model_switch* const switches = sim->work.switches;
  const double t = sim->work.t1;
  int walls = 0, passed = 0;
  for (int i = 0; i < SWITCHES; ++i) walls += switches[i].wall != 0;
  if (walls == 0 || t == sim->work.t0) return;
  interpolate(sim, t, sim->work.trial);
  measure_speeds(sim, t, sim->work.trial);
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = switches + i;
    if (!(s->wall * s->speed > 100 * s->noise)) continue;
    if (!(depth_of(s, s->guard) > s->first_depth + s->tolerance)) continue;
    s->next_mode = s->mode;
    passed = s->forced = 1;
  }
  if (!passed) return;
  mark_events_of_walls(sim, t, sim->work.trial);
  apply_due(sim, t, sim->work.trial);
  // These events have not happened, and so neither has a conflict between them.
  sim->status = MODEL_OK;
  sim->culprit = "";
  measure_speeds(sim, t, sim->work.point);
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = switches + i;
    if (!s->forced) continue;
    const int is_put_back = fabs(depth_of(s, s->guard)) <= 4 * s->noise;
    if (is_put_back || (s->was_turned && is_turned_back(s))) {
      fail(sim, MODEL_PILE_UP, label(event_labels, sim->work.last_event));
    }
    s->forced = s->wall = 0;
  }
}

// A condition such as x == 1 or ceil(t) == t holds only on the way through.
static void mark_due_on_borders(model_simulation* sim) {
  for (int i = 0; i < SWITCHES; ++i) sim->work.switches[i].on_border = 1;
  evaluate(sim, sim->work.t0, sim->work.y, sim->work.rate);
  for (int i = 0; i < SWITCHES; ++i) sim->work.switches[i].on_border = 0;
  mark_due(sim);
}

// Fires the events of an instant, and notes which of the borders just crossed they make walls.
static void fire_at_instant(model_simulation* sim, int crossings) {
  model_switch* const switches = sim->work.switches;
  if (crossings > 0) measure_speeds(sim, sim->work.t0, sim->work.y);
  if (!fire_events(sim) || crossings == 0 || sim->status != MODEL_OK) return;
  measure_speeds(sim, sim->work.t0, sim->work.y);
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = switches + i;
    if (s->forced && s->mode == s->next_mode && s->low < s->high) {
      s->wall = s->guard - s->low < s->high - s->guard ? 1 : -1;
      s->was_turned = is_turned_back(s);
    }
    if (s->passes_zero) watch_for_pile_up(sim, i, s->arrival_peak);
  }
}

// Passes the instant at the end of the step: all that happens within it happens together.
static void pass_instant(model_simulation* sim) {
  model_switch* const switches = sim->work.switches;
  const double after = sim->work.t1 + blink(sim, sim->work.t1);
  int crossings = 0;
  look_at(sim, sim->work.t1);
  memcpy(sim->work.slope,
         first_undefined(sim->work.rate, STATES) < 0 ? sim->work.rate : sim->work.k[0],
         sizeof sim->work.slope);
  for (int i = 0; i < SWITCHES; ++i) switches[i].before = switches[i].guard;
  look_at(sim, after);
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = switches + i;
    const double change = fabs(s->guard - s->before);
    s->band = (isfinite(change) ? 2 * change : 0) + 4 * DBL_EPSILON * s->size;
    s->passes_zero = 0;
    s->arrival_peak = s->peak;
    if (!s->forced && is_outside(s, s->guard)) {
      cross(sim, i);
      s->forced = s->crossed = 1;
    }
    if (!s->forced) continue;
    // A condition such as h <= 0 that holds on the border does not fire as the guard leaves it.
    const int leaves_border = s->cells == CELLS_SIGN && s->mode == 0;
    enter(s, s->next_mode);
    s->wall = EVENTS > 0 && leaves_border && s->low < s->high ? (int)s->mode : 0;
    s->was_turned = 1;
    ++crossings;
  }
  if (sim->work.must_switch && crossings == 0)
    fail(sim, MODEL_STALLED, label(state_labels, sim->work.worst));
  if (sim->status != MODEL_OK) return;
  memcpy(sim->work.y, sim->work.point, sizeof sim->work.y);
  sim->work.t0 = sim->work.t1 = sim->work.last_instant = after;

  if (EVENTS > 0 && crossings > 0) mark_due_on_borders(sim);
  place_switches(sim);
  for (int i = 0; i < EVENTS; ++i) {
    if (sim->work.period[i] == 0 || sim->work.beats[i] * sim->work.period[i] > after) continue;
    sim->work.due[i] = 1;
    ++sim->work.beats[i];
  }
  if (EVENTS > 0) fire_at_instant(sim, crossings);
  for (int i = 0; i < SWITCHES; ++i) switches[i].forced = switches[i].passes_zero = 0;
}

static void end_step(model_simulation* sim) {
  if (sim->work.t1 == sim->work.t0 && !sim->work.ends_at_instant) return;
  sim->work.starts_at_instant = sim->work.ends_at_instant;
  if (sim->work.ends_at_instant) {
    pass_instant(sim);
  } else {
    interpolate(sim, sim->work.t1, sim->work.y);
    sim->work.t0 = sim->work.t1;
  }
  sim->work.ends_at_instant = sim->work.must_switch = 0;
}

// Computes k[0]. A branch such as s/v under v > 0 is undefined on its very border, so there the
// state first goes on a little as it came.
static void begin_step(model_simulation* sim) {
  double nudge = blink(sim, sim->work.t0);
  for (int round = 0;; ++round, nudge *= 4) {
    evaluate(sim, sim->work.t0, sim->work.y, sim->work.k[0]);
    const int undefined = first_undefined(sim->work.k[0], STATES);
    if (undefined < 0) return;
    if (!sim->work.starts_at_instant || round == 12) {
      fail(sim, MODEL_UNDEFINED, label(state_labels, undefined));
      return;
    }
    for (int i = 0; i < STATES; ++i) sim->work.y[i] += nudge * sim->work.slope[i];
    sim->work.t1 = sim->work.t0 += nudge;
  }
}

// Steps shrink to nothing before a switch beyond which the present branch is undefined, and as a
// variable runs out in finite time, as an emptying tank does. One straight step then reaches that
// point, or shows that there is none.
static void hop(model_simulation* sim) {
  const double h = 4 * blink(sim, sim->work.t0);
  memset(sim->work.dense, 0, sizeof sim->work.dense);
  sim->work.ends_at_instant = sim->work.must_switch = 1;
  for (int i = 0; i < STATES; ++i) {
    const double y = sim->work.y[i], change = h * sim->work.k[0][i];
    const double negligible = tolerance(sim, sim->work.largest[i]);
    if (!(fabs(change) <= negligible))
      fail(sim, MODEL_STALLED, label(state_labels, sim->work.worst));
    const int runs_out = y / change < 0 && y / change > -1000 && fabs(y) <= negligible;
    if (runs_out) {
      sim->work.y[i] = 0;
      sim->work.must_switch = 0;
    } else {
      sim->work.dense[0][i] = change;
    }
  }
  sim->work.length = sim->work.h = h;
  sim->work.t1 = sim->work.t0 + h;
}

static void watch_progress(model_simulation* sim, double target, int stiff, int fixed) {
  const double t = sim->work.t0;
  const double ahead = fmax(target, sim->span) - t;
  const char* const worst = label(state_labels, sim->work.worst);
  sim->work.stiff_steps = stiff ? sim->work.stiff_steps + 1 : sim->work.stiff_steps * 7 / 8;
  if (sim->work.stiff_steps > (fixed ? 5 : 30)) {
    sim->work.stiff_steps = 0;
    if (fixed || ahead > most_stiff_steps * sim->work.length) fail(sim, MODEL_STIFF, worst);
  }
  if (++sim->work.steps < 100000 + 100L * SWITCHES) return;
  // At such a pace the rest would take billions of steps. A quick transient may end, so the pace is
  // held against the whole run only when it has lasted.
  const double gained = t - sim->work.reviewed_at;
  sim->work.slow_reviews =
      gained < 1e-4 * (fixed ? target - t : ahead) ? sim->work.slow_reviews + 1 : 0;
  if (gained < 1e-5 * fmax(target - t, 1e-3 * t) || sim->work.slow_reviews == 10) {
    fail(sim, MODEL_STALLED, worst);
  }
  sim->work.steps = 0;
  sim->work.reviewed_at = t;
}

// A fixed step ends at the target, and any other where the tolerance has it end.
static void take_step(model_simulation* sim, double target, int fixed) {
  begin_step(sim);
  if (sim->status != MODEL_OK) return;
  measure_noise(sim);
  const int divides_noise = sim->work.blur > 1e-7;
  const double t0 = sim->work.t0;
  const double longest = fmax(target, sim->span) / 100;
  const double shortest = time_resolution(sim, 100 * longest);
  // A variable that an instant sets off from zero grows as a high power of time. No step is short
  // enough to hold that to its own size, but it soon outgrows the error.
  const int may_spare = sim->atol == 0 && t0 - sim->work.last_instant < 1e4 * shortest;
  double beat = HUGE_VAL, most_growth = 4;
  for (int i = 0; i < EVENTS; ++i) {
    if (sim->work.period[i] > 0) beat = fmin(beat, sim->work.beats[i] * sim->work.period[i]);
  }
  if (sim->work.h == 0) sim->work.h = longest > 0 ? 1e-4 * longest : 1e-6;
  double wanted = fixed ? fmin(target - t0, sim->work.fixed_h) : sim->work.h;
  for (;; most_growth = 1.5) {
    sim->work.ends_at_instant = beat - t0 <= wanted + blink(sim, t0 + wanted);
    sim->work.t1 = fmax(t0, sim->work.ends_at_instant ? beat : t0 + wanted);
    const double h = fmax(sim->work.t1 - t0, DBL_EPSILON * t0);
    const int is_short = fmin(h, wanted) <= shortest;
    attempt(sim, h);
    const double error = relative_error(sim, may_spare && is_short);
    double factor = fmin(most_growth, fmax(0.2, 0.9 * pow(error + DBL_MIN, -0.2)));
    // A fixed step has no error control, unless it has had to shrink to nothing, as at a pole.
    if (error <= 1 || (fixed && isfinite(error) && !(is_short && wanted < target - t0))) {
      if (is_short || !may_hide_pulse(sim)) {
        if (!sim->work.ends_at_instant) wanted = fmin(h * factor, fmax(longest, h));
        break;
      }
      factor = 0.5;
    }
    wanted = fmax(fmin(h, wanted) * factor, is_short ? 0 : shortest);
    if (wanted < 2 * DBL_EPSILON * t0 + DBL_MIN / DBL_EPSILON) {
      hop(sim);
      watch_progress(sim, target, 0, fixed);
      return;
    }
  }
  if (!fixed) sim->work.h = wanted;
  const int is_cut = fixed && !sim->work.ends_at_instant && sim->work.t1 < target;
  sim->work.fixed_h = is_cut ? 4 * sim->work.length : HUGE_VAL;
  for (int i = 0; divides_noise && i < STATES; ++i) {
    sim->work.lost[i] += sim->work.length * sim->work.noise[i];
  }
  watch_progress(sim, target,
                 !(may_spare && sim->work.length < 2 * shortest) && is_stiff(sim, fixed), fixed);
  if (SWITCHES > 0 && sim->status == MODEL_OK) find_crossing(sim);
  if (EVENTS > 0 && sim->status == MODEL_OK) watch_walls(sim);
}

static void set_periods(model_simulation* sim) {
  const double t = sim->work.t0;
  event_periods(&sim->work.par, sim->work.when);
  for (int i = 0; i < EVENTS; ++i) {
    const double period = sim->work.when[i];
    if (isinf(period) || period == sim->work.period[i]) continue;
    if (!(period > 0)) fail(sim, MODEL_BAD_ARGUMENT, label(event_labels, i));
    sim->work.period[i] = period;
    sim->work.beats[i] = floor((t + blink(sim, t)) / period) + 1;
  }
}

// Drops the rest of the current step, and takes over what the caller has changed.
static void restart(model_simulation* sim) {
  const double t = fmax(sim->elapsed, sim->work.t0);
  look_at(sim, t);
  for (int i = 0; i < STATES; ++i) {
    sim->work.y[i] = sim->state[i] == sim->work.shown[i] ? sim->work.point[i] : sim->state[i];
  }
  sim->work.t0 = sim->work.t1 = sim->work.last_instant = t;
  sim->work.ends_at_instant = sim->work.must_switch = 0;
  sim->work.starts_at_instant = 1;
  sim->work.par = sim->parameters;
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = sim->work.switches + i;
    s->forced = 0;
    s->band = 0;
  }
  set_periods(sim);
  place_switches(sim);
  fire_events(sim);
}

// Sets the start values, and takes the conditions as they stand.
static void begin_run(model_simulation* sim) {
  sim->work.par = sim->parameters;
  sim->work.fixed_h = HUGE_VAL;
  memcpy(sim->work.y, sim->state, sizeof sim->state);
  memcpy(sim->work.shown, sim->state, sizeof sim->state);
  // A start value is meant, however small.
  for (int i = 0; i < STATES; ++i) sim->work.largest[i] = sim->state[i] == 0 ? 0 : 2 * least_size;
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = sim->work.switches + i;
    s->guard = s->fired_at = NAN;
    s->rested_at = -HUGE_VAL;
  }
  set_periods(sim);
  place_switches(sim);
  for (int i = 0; i < EVENTS; ++i) sim->work.held[i] = sim->work.when[i] == 1;
}

// Near 0/0 a rate is mostly rounding, which no step length can mend. It does no harm in passing,
// but a run that stays there must not go on as if it were right.
static void watch_rounding(model_simulation* sim) {
  for (int i = 0; i < STATES; ++i) {
    if (sim->work.lost[i] > 1e3 * tolerance(sim, fmax(sim->work.largest[i], fabs(sim->state[i])))) {
      fail(sim, MODEL_UNDEFINED, label(state_labels, i));
    }
  }
}

static model_status go_to(model_simulation* sim, double target, int fixed) {
  if (!(target >= sim->elapsed && target < HUGE_VAL && sim->rtol > 0 && sim->atol >= 0)) {
    fail(sim, MODEL_BAD_ARGUMENT, "");
  }
  if (sim->status != MODEL_OK) return sim->status;
  if (sim->work.length == 0) {
    begin_run(sim);
  } else if ((fixed && sim->work.t1 > sim->work.t0) ||
             memcmp(&sim->parameters, &sim->work.par, sizeof sim->parameters) != 0 ||
             memcmp(sim->state, sim->work.shown, sizeof sim->state) != 0) {
    restart(sim);
  }
  // Whatever happens this near the target belongs to this call. Far from t = 0, the model's own
  // time is coarser than the time since the start.
  const double coarseness = DBL_EPSILON * fabs(sim->t_start);
  const double beyond = target + 256 * DBL_EPSILON * target + 2 * coarseness;
  double near = 0;
  while (sim->status == MODEL_OK) {
    near = fixed ? (beyond - target) / 2 : 8 * blink(sim, target) + coarseness;
    if (sim->work.t1 > target + near) break;
    end_step(sim);
    if (sim->status != MODEL_OK || (fixed && sim->work.t0 >= target - blink(sim, target))) break;
    take_step(sim, fixed ? beyond : target, fixed);
  }
  const int covered = sim->status == MODEL_OK && sim->work.t1 > sim->work.t0;
  const int arrived = sim->status == MODEL_OK || sim->work.t0 >= target - near;
  sim->elapsed = arrived ? target : sim->work.t0;
  interpolate(sim, covered ? target : sim->work.t0, sim->state);
  memcpy(sim->work.shown, sim->state, sizeof sim->state);
  watch_rounding(sim);
  return sim->status;
}

model_status model_start(model_simulation* sim, const model_parameters* par, double t_start) {
  memmove(&sim->parameters, par, sizeof *par);
  memset(sim->state, 0, sizeof sim->state);
  memset(&sim->work, 0, sizeof sim->work);
  sim->rtol = MODEL_RTOL;
  sim->atol = MODEL_ATOL;
  sim->span = MODEL_SPAN;
  sim->t_start = t_start;
  sim->elapsed = 0;
  sim->status = MODEL_OK;
  sim->culprit = "";
  model_initial_state(&sim->parameters, sim->state);
  const int undefined = first_undefined(sim->state, STATES);
  if (undefined >= 0) fail(sim, MODEL_UNDEFINED, label(state_labels, undefined));
  if (!isfinite(t_start)) fail(sim, MODEL_BAD_ARGUMENT, "");
  return sim->status;
}

// The steps are summed with no loss (Knuth's two-sum), so that they keep pace with periodic events.
model_status model_step(model_simulation* sim, double h) {
  const double sum = sim->elapsed + h, part = sum - sim->elapsed;
  const double lost = sim->elapsed - (sum - part) + (h - part) + sim->work.carry;
  const double target = sum + lost;
  sim->work.carry = lost - (target - sum);
  return go_to(sim, h > 0 ? target : NAN, 1);
}

model_status model_advance(model_simulation* sim, double elapsed) {
  sim->work.carry = 0;
  return go_to(sim, elapsed, 0);
}
