// ---- The rest of the state ----
//
// Only the variables are integrated. What follows them in the state lies in `full`.

static void place_switches(model_simulation* sim);

//@ if unknowns delays
// Also finds the unknowns and the delayed values, and widens their ranges.
static void evaluate(model_simulation* sim, double t, const double* state, double* rate) {
  const double* const full = with_extras(sim, state);
  // A look at the borders follows one at the same point.
  const int is_new = !sim->work.switches[0].on_border;
  //@ if delays
  // A lag may read the state, and other delays.
  for (int round = 0; round < TAPS + 8; ++round) {
    if (is_new) look_back(sim, t);
    //@ if unknowns
    if (is_new) solve_unknowns(sim, t);
    //@ end
    dynamics(&sim->work.par, sim->t_start + t, full, sim->work.switches, rate, sim->work.when);
    if (!is_new || !take_lags(sim, rate)) break;
  }
  for (int i = 0; i < TAPS; ++i) {
    model_delay* const d = sim->work.delays + i;
    d->earliest_read = fmin(d->earliest_read, t - d->lag);
    d->latest_read = fmax(d->latest_read, t - d->lag);
  }
  //@ else
  if (is_new) solve_unknowns(sim, t);
  dynamics(&sim->work.par, sim->t_start + t, full, sim->work.switches, rate, sim->work.when);
  //@ end
  for (int i = UNKNOWNS; i < EARLY; ++i) {
    range* const x = sim->work.state_range + i;
    x->low = fmin(x->low, full[i] - sim->work.spread[i]);
    x->high = fmax(x->high, full[i] + sim->work.spread[i]);
  }
}

// Puts the switches into their cells, for the unknowns and delayed values as they stand. True if a
// mode has changed.
static int place_once(model_simulation* sim) {
  model_switch* const switches = sim->work.switches;
  int has_changed = 0;
  for (int i = 0; i < SWITCHES; ++i) {
    switches[i].placing = 1;
    switches[i].samples[0] = switches[i].mode;  // Free between steps.
  }
  dynamics(&sim->work.par, sim->t_start + sim->work.t0, sim->work.full, switches, sim->work.rate,
           sim->work.when);
  for (int i = 0; i < SWITCHES; ++i) {
    const double mode = switches[i].mode, before = switches[i].samples[0];
    has_changed |= mode != before && !(isnan(mode) && isnan(before));
  }
  return has_changed;
}

// Modes, unknowns and arrivals each depend on the others, so they take turns until all agree.
static void settle(model_simulation* sim) {
  int has_changed = 1;
  for (int round = 0; has_changed && round < 200 + SWITCHES + MODEL_DELAY_COUNT; ++round) {
    for (int i = 0; i < SWITCHES; ++i) sim->work.switches[i].before = sim->work.switches[i].guard;
    evaluate(sim, sim->work.t0, sim->work.y, sim->work.rate);
    //@ if unknowns
    // The modes may allow no solution, or go round in a circle.
    model_newton* const n = &sim->work.newton;
    if ((n->is_unsolved || round % 4 == 3) && follow(sim, sim->work.t0, NULL)) n->is_unsolved = 0;
    if (n->is_unsolved && passes_singular_point(sim)) n->is_unsolved = 0;
    //@ end
    has_changed = place_once(sim);
    //@ if delays
    take_lags(sim, sim->work.rate);
    note_signals(sim, sim->work.rate, 1);
    has_changed |= arrive(sim);
    has_changed |= look_back(sim, sim->work.t0);
    //@ end
  }
  //@ if delays
  sim->work.order = 1;  // For whatever else happens at this instant.
  //@ end
  //@ if unknowns
  if (sim->work.newton.is_unsolved) fail(sim, MODEL_NO_SOLUTION, sim->work.newton.culprit);
  //@ end
  if (has_changed) fail(sim, MODEL_NO_SOLUTION, label(state_labels, UNKNOWNS));
}

// Goes back to the start of the step.
static void rewind_extras(model_simulation* sim) {
  for (int i = UNKNOWNS; i < EARLY; ++i) {
    const double x = sim->work.full[i] = sim->work.anchor[i];
    sim->work.state_range[i] = range_of(x - sim->work.spread[i], x + sim->work.spread[i], 0);
  }
  //@ if delays
  for (int i = 0; i < TAPS; ++i) {
    model_delay* const d = sim->work.delays + i;
    d->lag = d->first_lag;
    d->earliest_read = d->latest_read = sim->work.t0 - d->lag;
  }
  //@ end
}

// Tries a step. Returns the largest error in the rest of the state, over the error allowed.
static double attempt_with_extras(model_simulation* sim, double h, int is_short) {
  double error = 0;
  //@ if unknowns
  sim->work.newton.has_failed = 0;
  //@ end
  //@ if delays
  // A step that is longer than a lag reads its own draft, and is repeated until the two agree.
  double change = HUGE_VAL;
  drop_drafts(sim);
  for (int round = 0; round < 16 && change > 1 && isfinite(error); ++round) {
    rewind_extras(sim);
    attempt(sim, h);
    error = draft_pieces(sim, &change);
  }
  error = is_short ? 0 : change > 1 ? HUGE_VAL : error;
  //@ else
  rewind_extras(sim);
  attempt(sim, h);
  //@ end
  //@ if unknowns
  if (sim->work.newton.has_failed || (!is_short && may_hide_solution(sim))) error = HUGE_VAL;
  //@ end
  return error;
}
//@ end

// At the start of a step, whose rates are known.
static void prepare_extras(model_simulation* sim) {
  for (int i = STATES; i < MODEL_STATE_COUNT; ++i) {
    sim->work.state_range[i] = range_of(sim->work.full[i], sim->work.full[i], 0);
  }
  //@ if unknowns
  if (sim->work.newton.is_unsolved) fail(sim, MODEL_NO_SOLUTION, sim->work.newton.culprit);
  measure_unknowns(sim);
  //@ end
  //@ if delays
  note_signals(sim, sim->work.k[0], 0);
  check_delays(sim, sim->work.t0, sim->work.k[0]);
  measure_delays(sim);
  //@ end
  //@ if unknowns delays
  memcpy(sim->work.anchor, sim->work.full, sizeof sim->work.full);
  rewind_extras(sim);
  //@ end
}

// Works out the run's first instant, up to and with a first tick, for the start values in `state`.
static void try_first_instant(model_simulation* sim) {
  memcpy(sim->work.full, sim->state, sizeof sim->state);
  for (int i = 0; i < SWITCHES; ++i) {
    sim->work.switches[i].before = sim->work.switches[i].guard = NAN;
  }
  //@ if delays
  for (int i = 0; i < TAPS; ++i) {
    sim->work.delays[i].count = 0;
    sim->work.delays[i].largest = 0;
    sim->work.delays[i].low = -HUGE_VAL;
  }
  //@ end
  //@ if clocks
  mark_clocks(sim);
  //@ end
  //@ if unknowns
  search_near_guess(sim);
  place_once(sim);
  //@ end
  place_switches(sim);
  //@ if clocks
  if (next_tick(sim) == 0) tick(sim);
  //@ end
}

//@ if starts
// The values of start() are those of the first instant, which may read them. Each pass settles one
// more link of a chain. A loop that does not settle so is left to the secant method.
static void find_start_values(model_simulation* sim) {
  double *const value = sim->work.trial, *const last = sim->work.k[1],
                *const last_miss = sim->work.k[2];
  for (int pass = 0;; ++pass) {
    int unsettled = -1;
    sim->status = MODEL_OK;
    sim->culprit = "";
    try_first_instant(sim);
    start_values(&sim->work.par, sim->t_start, sim->work.full, value);
    for (int i = STARTS; i < UNKNOWNS; ++i) {
      const double x = sim->state[i], miss = value[i] - x;
      if (fabs(miss) <= 64 * DBL_EPSILON * fabs(x)) continue;
      if (pass > MODEL_START_COUNT + 50 && miss != last_miss[i])
        value[i] = x - miss * (x - last[i]) / (miss - last_miss[i]);
      sim->state[unsettled = i] = isfinite(value[i]) ? value[i] : 1;
      last[i] = x;
      last_miss[i] = miss;
    }
    if (unsettled < 0) return;
    if (pass < MODEL_START_COUNT + 200) continue;
    fail(sim, MODEL_NO_SOLUTION, label(state_labels, unsettled));
    return;
  }
}
//@ end

static void begin_extras(model_simulation* sim) {
  //@ if clocks
  set_clocks(sim);
  //@ end
  if (sim->status != MODEL_OK) return;
  //@ if starts
  find_start_values(sim);
  //@ else
  try_first_instant(sim);
  //@ end
  //@ if clocks
  count_ticks(sim);
  //@ end
}

// Completes the state for the caller.
static void show_extras(model_simulation* sim) {
  //@ if unknowns delays
  const double t = fmax(sim->elapsed, sim->work.t0);
  if (sim->status == MODEL_OK) evaluate(sim, t, sim->state, sim->work.rate);
  //@ end
  //@ if unknowns
  // Towards the end of a branch, the steps shrink to nothing.
  const model_newton* const n = &sim->work.newton;
  const int has_stalled = sim->status == MODEL_STALLED || sim->status == MODEL_UNDEFINED;
  if (has_stalled && n->culprit != NULL && fabs(n->failed_at - t) <= 1e-6 * t + 1e-12 * sim->span)
    sim->status = MODEL_OK;
  if (sim->status == MODEL_OK && (has_stalled || n->is_unsolved))
    fail(sim, MODEL_NO_SOLUTION, n->culprit);
  //@ end
  //@ if delays
  if (sim->status == MODEL_OK) check_delays(sim, t, sim->work.rate);
  //@ end
  for (int i = STATES; i < MODEL_STATE_COUNT; ++i) sim->state[i] = sim->work.full[i];
}
