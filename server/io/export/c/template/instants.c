// ---- Switches and events at an instant ----

// Changes the mode of a switch whose guard has crossed a border.
static void cross(model_simulation* sim, int number) {
  model_switch* const s = sim->work.switches + number;
  const double mode = cell_of(s->cells, s->points, s->point_count, s->guard, 0);
  // Has it come straight back from the border that it last crossed?
  const int returns = s->peak <= 2 * fmax(s->first_depth, s->slack) &&
                      (s->peak <= 8 * fmax(s->band, s->slack) || s->first_depth > s->tolerance);
  s->returns = returns ? s->returns + 1 : 0;
  s->passes_zero = !returns && s->cells == CELLS_SIGN && s->mode * mode < 0;
  s->next_mode = mode;
  // Hysteresis stops the chatter of rounding errors. What chatters in spite of it is sliding
  // that cannot be followed.
  s->slack = s->returns < 2 ? 0 : fmax(4 * fmax(s->slack, s->first_depth), 1e-6 * s->tolerance);
  if (s->slack <= s->tolerance) return;
  s->slack = s->tolerance;
  if (s->returns > 8) fail(sim, MODEL_SLIDING, label(switch_labels, number));
}

// Recomputes the guards after modes, the state or the parameters have jumped. A guard reads only
// switches that come before it, so one pass settles all.
static void place_switches(model_simulation* sim) {
  //@ if unknowns delays
  settle(sim);
  //@ else
  for (int i = 0; i < SWITCHES; ++i) {
    sim->work.switches[i].before = sim->work.switches[i].guard;
    sim->work.switches[i].placing = 1;
  }
  evaluate(sim, sim->work.t0, sim->work.y, sim->work.rate);
  //@ end
  //@ if switches
  if (sim->status == MODEL_OK) settle_slides(sim);
  //@ end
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
  //@ if extras
  state = with_extras(sim, state);
  //@ end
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
  find_motion(sim, t, state, rate);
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
  //@ if unknowns
  // Where the present modes' solution ends, that of others may go on.
  if (sim->work.newton.is_unsolved) sim->work.must_switch = 0;
  //@ end
  if (sim->work.must_switch && crossings == 0)
    fail(sim, MODEL_STALLED, label(state_labels, sim->work.worst));
  if (sim->status != MODEL_OK) return;
  memcpy(sim->work.y, sim->work.point, sizeof sim->work.y);
  //@ if delays
  sim->work.instant = sim->work.t1;
  sim->work.order = crossings > 0 ? 1 : SMOOTH;
  //@ end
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
  //@ if clocks
  if (sim->status != MODEL_OK || next_tick(sim) > after) return;
  tick(sim);
  count_ticks(sim);
  if (EVENTS > 0) fire_events(sim);
  //@ end
}
