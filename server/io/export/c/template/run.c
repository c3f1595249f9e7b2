// ---- From step to step ----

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
  //@ if switches
  if (sim->work.slide.count > 0) put_on_surfaces(sim, sim->work.t0, sim->work.y);
  //@ end
  for (int round = 0;; ++round, nudge *= 4) {
    find_motion(sim, sim->work.t0, sim->work.y, sim->work.k[0]);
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
  //@ if unknowns delays
  rewind_extras(sim);
  //@ end
  //@ if delays
  drop_drafts(sim);
  //@ end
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

// The next instant that is known beforehand.
static double next_beat(const model_simulation* sim) {
  double beat = HUGE_VAL;
  for (int i = 0; i < EVENTS; ++i) {
    if (sim->work.period[i] > 0) beat = fmin(beat, sim->work.beats[i] * sim->work.period[i]);
  }
  //@ if clocks
  beat = fmin(beat, next_tick(sim));
  //@ end
  //@ if delays
  beat = fmin(beat, sim->work.next_arrival);
  //@ end
  return beat;
}

// A fixed step ends at the target, and any other where the tolerance has it end.
static void take_step(model_simulation* sim, double target, int fixed) {
  begin_step(sim);
  //@ if extras
  if (sim->status == MODEL_OK) prepare_extras(sim);
  //@ end
  if (sim->status != MODEL_OK) return;
  measure_noise(sim);
  const int divides_noise = sim->work.blur > 1e-7;
  const double t0 = sim->work.t0;
  const double longest = fmax(target, sim->span) / 100;
  const double shortest = time_resolution(sim, 100 * longest);
  // A variable that an instant sets off from zero grows as a high power of time. No step is short
  // enough to hold that to its own size, but it soon outgrows the error.
  const int may_spare = sim->atol == 0 && t0 - sim->work.last_instant < 1e4 * shortest;
  const double beat = next_beat(sim);
  double most_growth = 4;
  if (sim->work.h == 0) sim->work.h = longest > 0 ? 1e-4 * longest : 1e-6;
  double wanted = fixed ? fmin(target - t0, sim->work.fixed_h) : sim->work.h;
  for (;; most_growth = 1.5) {
    sim->work.ends_at_instant = beat - t0 <= wanted + blink(sim, t0 + wanted);
    sim->work.t1 = fmax(t0, sim->work.ends_at_instant ? beat : t0 + wanted);
    const double h = fmax(sim->work.t1 - t0, DBL_EPSILON * t0);
    const int is_short = fmin(h, wanted) <= shortest;
    //@ if switches
    prepare_slides(sim, h);
    //@ end
    //@ if unknowns delays
    const double rest = attempt_with_extras(sim, h, is_short);
    const double error =
        isinf(rest) ? rest : fmax(rest, relative_error(sim, may_spare && is_short));
    //@ else
    attempt(sim, h);
    const double error = relative_error(sim, may_spare && is_short);
    //@ end
    double factor = fmin(most_growth, fmax(0.2, 0.9 * pow(error + DBL_MIN, -0.2)));
    // A fixed step has no error control, unless it has had to shrink to nothing, as at a pole.
    if (error <= 1 || (fixed && isfinite(error) && !(is_short && wanted < target - t0))) {
      //@ if switches
      const int hides = !is_short && may_hide_pulse_on_sides(sim);
      //@ else
      const int hides = !is_short && may_hide_pulse(sim);
      //@ end
      if (!hides) {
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
  //@ if delays
  if (sim->status == MODEL_OK) find_arrival(sim);
  //@ end
  //@ if switches
  if (sim->status == MODEL_OK) follow_guards(sim);
  //@ else
  if (SWITCHES > 0 && sim->status == MODEL_OK) find_crossing(sim);
  //@ end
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
  //@ if extras
  for (int i = STATES; i < MODEL_STATE_COUNT; ++i) {
    if (sim->state[i] != sim->work.shown[i]) sim->work.full[i] = sim->state[i];
  }
  //@ end
  //@ if clocks
  set_clocks(sim);
  //@ end
  //@ if delays
  sim->work.instant = t;
  //@ end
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
  //@ if extras
  begin_extras(sim);
  //@ else
  place_switches(sim);
  //@ end
  for (int i = 0; i < EVENTS; ++i) sim->work.held[i] = sim->work.when[i] == 1;
  //@ if at_start
  open_events(sim->work.held);
  fire_events(sim);
  //@ end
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
  //@ if extras
  show_extras(sim);
  //@ end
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
  //@ if predictors
  sim->unconverged = 0;
  //@ end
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
