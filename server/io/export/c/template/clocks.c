// ---- Clocks ----

static void place_switches(model_simulation* sim);

// The least power of ten that makes three numbers whole, with `largest` still exact. Else 0.
static double decimal_scale(double a, double b, double c, double largest) {
  double scale = 1;
  for (int digits = 0; digits <= 22 && largest * scale < 2 / DBL_EPSILON; ++digits, scale *= 10) {
    if (rint(a * scale) / scale == a && rint(b * scale) / scale == b &&
        rint(c * scale) / scale == c) {
      return scale;
    }
  }
  return 0;
}

// Decimal times are sums of whole numbers, so that clocks of 0.1 and 0.3 never drift apart. A clock
// that changes during a run goes on with its first tick after the present time.
static void set_clocks(model_simulation* sim) {
  clock_periods(&sim->work.par, sim->work.trial);
  clock_offsets(&sim->work.par, sim->work.error);
  for (int i = 0; i < MODEL_CLOCK_COUNT; ++i) {
    model_clock* const c = sim->work.clocks + i;
    const double period = sim->work.trial[TICKS + i], offset = sim->work.error[TICKS + i];
    if (!(period > 0 && offset >= 0 && isfinite(period + offset))) {
      fail(sim, MODEL_BAD_ARGUMENT, label(state_labels, TICKS + i));
    } else if (period != c->period || offset != c->offset) {
      const double largest = sim->span + period + offset;
      const double whole =
          decimal_scale(period, offset, sim->t_start, largest + fabs(sim->t_start));
      const double scale = whole > 0 ? whole : decimal_scale(period, offset, 0, largest);
      const double now = sim->work.t0 + blink(sim, sim->work.t0);
      c->scale = scale > 0 ? scale : 1;
      c->spacing = scale > 0 ? rint(period * scale) : period;
      c->first = scale > 0 ? rint(offset * scale) : offset;
      c->start = whole > 0 ? rint(sim->t_start * scale) : NAN;
      c->count = c->period == 0 ? 0 : fmax(0, floor((now * c->scale - c->first) / c->spacing) + 1);
      c->period = period;
      c->offset = offset;
    }
  }
}

static double time_of_tick(const model_clock* c, double start) {
  return (start + c->first + c->count * c->spacing) / c->scale;
}

static double next_tick(const model_simulation* sim) {
  double next = HUGE_VAL;
  for (int i = 0; i < MODEL_CLOCK_COUNT; ++i) {
    next = fmin(next, time_of_tick(sim->work.clocks + i, 0));
  }
  return next;
}

// Notes which clocks are due, and returns the model's time of their tick.
static double mark_clocks(model_simulation* sim) {
  double t = sim->t_start + next_tick(sim);
  for (int i = 0; i < MODEL_CLOCK_COUNT; ++i) {
    const model_clock* const c = sim->work.clocks + i;
    const int is_due = time_of_tick(c, 0) <= sim->work.t0;
    sim->work.full[TICKS + i] = is_due;
    if (is_due && !isnan(c->start)) t = time_of_tick(c, c->start);
  }
  return t;
}

// All held values change at once.
static void tick(model_simulation* sim) {
  const double t = mark_clocks(sim);
  //@ if unknowns
  place_switches(sim);  // Equations may read which clocks tick.
  //@ end
  //@ if predictors
  for (int i = 0; i < PREDICTORS; ++i) {
    const char* path = "";
    with_extras(sim, sim->work.y);
    const int outcome = make_plan(&sim->work.par, i, t, sim->work.full, &path);
    if (outcome == MPC_IS_REFUSED) fail(sim, MODEL_UNDEFINED, path);
    sim->unconverged += outcome != MPC_IS_OPTIMAL;
    //@ if unknowns
    place_switches(sim);
    //@ end
  }
  //@ end
  held_values(&sim->work.par, t, with_extras(sim, sim->work.y), sim->work.trial);
  const int undefined = first_undefined(sim->work.trial + HELD, MODEL_HELD_COUNT);
  if (undefined >= 0) fail(sim, MODEL_UNDEFINED, label(state_labels, HELD + undefined));
  if (sim->status != MODEL_OK) return;
  memcpy(sim->work.full + HELD, sim->work.trial + HELD, MODEL_HELD_COUNT * sizeof(double));
  place_switches(sim);
}

static void count_ticks(model_simulation* sim) {
  for (int i = 0; i < MODEL_CLOCK_COUNT; ++i)
    sim->work.clocks[i].count += sim->work.full[TICKS + i];
}
