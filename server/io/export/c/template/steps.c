// ---- The solver ----
//
// Steps are those of Dormand and Prince's 5(4) pair (Hairer, Norsett and Wanner, Solving Ordinary
// Differential Equations I, sections II.5 and II.6). The switches keep their modes over a step,
// which makes the equations smooth. The guards are then followed along the step's polynomial, and
// the step ends where the first leaves its cell. Interval arithmetic bounds what the rates and
// guards can do between the stages. Times here are counted from the start.

//@ if extras
enum { STATES = MODEL_VARIABLE_COUNT, SWITCHES = MODEL_SWITCH_COUNT, EVENTS = MODEL_EVENT_COUNT };

// Where the rest of the state begins. The rate of an unknown is a residual, that of a delayed value
// is its signal, and that of the flag which says that it is still early is its lag.
enum {
  HELD = STATES,
  TICKS = HELD + MODEL_HELD_COUNT,
  STARTS = TICKS + MODEL_CLOCK_COUNT,
  UNKNOWNS = STARTS + MODEL_START_COUNT,
  DELAYED = UNKNOWNS + MODEL_UNKNOWN_COUNT,
  EARLY = DELAYED + MODEL_DELAY_COUNT
};
//@ else
enum { STATES = MODEL_STATE_COUNT, SWITCHES = MODEL_SWITCH_COUNT, EVENTS = MODEL_EVENT_COUNT };
//@ end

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
      return "the state is sliding along a switch in a way that is beyond this solver";
    case MODEL_PILE_UP:
      return "events pile up, or a body comes to rest on the border that its event turns it back "
             "from";
    //@ if unknowns delays starts
    case MODEL_NO_SOLUTION:
      return "the equations have no solution that continues from the start";
    //@ end
    //@ if delays
    case MODEL_NEGATIVE_DELAY:
      return "a delay is negative";
    case MODEL_FORGOTTEN:
      return "a delay reaches back further than its history; compile with a larger MODEL_HISTORY";
    //@ end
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

//@ if extras
// Those variables, followed by the rest of the state as it stands.
static const double* with_extras(model_simulation* sim, const double* state) {
  for (int i = 0; i < STATES; ++i) sim->work.full[i] = state[i];
  return sim->work.full;
}

//@ end
// Also computes the guards and the events' conditions.
//@ if unknowns delays
static void evaluate(model_simulation* sim, double t, const double* state, double* rate);
//@ else
static void evaluate(model_simulation* sim, double t, const double* state, double* rate) {
  //@ if extras
  state = with_extras(sim, state);
  //@ end
  dynamics(&sim->work.par, sim->t_start + t, state, sim->work.switches, rate, sim->work.when);
}
//@ end

// The same, with the rates at which the state moves.
//@ if switches
static void find_motion(model_simulation* sim, double t, const double* state, double* rate);

static int guard_count(const model_simulation* sim) { return SWITCHES + sim->work.slide.count; }
//@ else
static void find_motion(model_simulation* sim, double t, const double* state, double* rate) {
  evaluate(sim, t, state, rate);
}

static int guard_count(const model_simulation* sim) {
  (void)sim;
  return SWITCHES;
}
//@ end
//@ if delays
static void bound_delayed(model_simulation* sim);
//@ end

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
  find_motion(sim, t, sim->work.point, sim->work.rate);
}

// Bounds the rates and guards between two times, for the states in `state_range`.
static void enclose(model_simulation* sim, double from, double to) {
  bounds(&sim->work.par, rounded(sim->t_start + from, sim->t_start + to, 0), sim->work.state_range,
         sim->work.switches, sim->work.rate_range, &sim->work.blur);
}

static double finite_width(range x) { return isfinite(x.high - x.low) ? x.high - x.low : 0; }

// A variable near zero may be known only as well as the rounding of its rate allows, and it passes
// that noise on to the rates that read it. Each is widened only once, so no loop can amplify it.
static void pass_noise_on(model_simulation* sim) {
  enum { LONGEST_CHAIN = 8 };
  const double blur = sim->work.blur;
  for (int link = 0; link < LONGEST_CHAIN && sim->atol == 0; ++link) {
    int has_widened = 0;
    for (int i = 0; i < STATES; ++i) {
      const double y = sim->work.y[i], doubt = sim->work.h * sim->work.noise[i];
      range* const x = sim->work.state_range + i;
      if (x->high != rounded(y, y, 0).high || doubt <= share_of_tolerance * tolerance(sim, fabs(y)))
        continue;
      *x = rounded(y - doubt, y + doubt, 0);
      has_widened = 1;
    }
    if (!has_widened) break;
    enclose(sim, sim->work.t0, sim->work.t0);
    for (int i = 0; i < STATES; ++i)
      sim->work.noise[i] = fmax(sim->work.noise[i], finite_width(sim->work.rate_range[i]));
  }
  sim->work.blur = blur;
}

// Finds how far rounding alone moves each rate and guard at the start of the step.
static void measure_noise(model_simulation* sim) {
  for (int i = 0; i < STATES; ++i) {
    sim->work.largest[i] = fmax(sim->work.largest[i], fabs(sim->work.y[i]));
    sim->work.state_range[i] = rounded(sim->work.y[i], sim->work.y[i], 0);
  }
  sim->work.blur = 0;
  enclose(sim, sim->work.t0, sim->work.t0);
  for (int i = 0; i < STATES; ++i) sim->work.noise[i] = finite_width(sim->work.rate_range[i]);
  //@ if delays
  for (int i = DELAYED; i < EARLY; ++i) sim->work.noise[i] = finite_width(sim->work.rate_range[i]);
  //@ end
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = sim->work.switches + i;
    s->noise = finite_width(s->guard_range);
    // A guard such as v has no size on its border, so it borrows a little from its past.
    s->largest = fmax(s->largest, s->size);
    const double size = fmax(s->size, s->noise / (8 * DBL_EPSILON));
    s->tolerance = tolerance(sim, sim->atol > 0 ? size : size + 0.01 * s->largest + least_size);
  }
  pass_noise_on(sim);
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
  double(*const k)[MODEL_STATE_COUNT + 1] = sim->work.k;
  double(*const dense)[MODEL_STATE_COUNT + 1] = sim->work.dense;
  for (int stage = 1; stage < 7; ++stage) {
    for (int i = 0; i < STATES; ++i) {
      double mean = 0;
      for (int j = 0; j < stage; ++j) mean += a[stage][j] * k[j][i];
      sim->work.trial[i] = h * mean - dense[0][i];
      dense[0][i] = h * mean;
      sim->work.point[i] = sim->work.y[i] + h * mean;
    }
    find_motion(sim, sim->work.t0 + c[stage] * h, sim->work.point, k[stage]);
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
  //@ if delays
  bound_delayed(sim);
  //@ end
  enclose(sim, sim->work.t0, sim->work.t0 + h);
}

// The error that the step just tried may make in a variable.
static double allowed_error(const model_simulation* sim, int i) {
  const double size = fmax(fabs(sim->work.y[i]), fabs(sim->work.point[i]));
  const double least = sim->work.largest[i] > least_size ? 1e-300 : least_size;
  // No step can beat the rounding of its rate, though beside a pole that is no excuse.
  double noise = isinf(sim->work.rate_range[i].hidden) ? 0 : sim->work.noise[i];
  //@ if switches
  noise += sim->work.slide.noise[i];
  //@ end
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
    double gap = fabs(sim->work.k[6][i] - sim->work.k[5][i]);
    //@ if switches
    gap -= sim->work.slide.noise[i];
    //@ end
    rate_gap = fmax(rate_gap, gap / unit);
    state_gap = fmax(state_gap, fabs(sim->work.trial[i]) / unit);
    error = fmax(error, sim->work.error[i] / unit);
  }
  // This is about h times the Jacobian's largest eigenvalue. The method is unstable from 3.3 on,
  // and an accurate step that is not stiff stays far below 1.
  const double stiffness = state_gap > 0 ? sim->work.length * rate_gap / state_gap : 0;
  return fixed ? stiffness > 3.3 && error > 1 : stiffness > 0.5;
}
