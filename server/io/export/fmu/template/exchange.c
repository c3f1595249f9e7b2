// ---- Model exchange ----
//
// The importer takes the steps, over which the switches keep their modes. Each step that it
// completes becomes a step of our solver, as the cubic through its two ends. At an event our solver
// goes back to just before the border, and covers the rest itself. So instants mean what they do in
// co-simulation, however well the importer locates them.

// How far the end of a step lies past the first border or instant within it.
enum { FMU_NOT_PAST, FMU_BARELY_PAST, FMU_FAR_PAST, FMU_OFF_SURFACE };

static double since_the_beginning(const fmu_snapshot* s) { return s->time - s->sim.t_start; }

// Whatever happens this near t happens at t, as in go_to().
static double nearness(const model_simulation* sim, double t) {
  return 8 * blink(sim, t) + DBL_EPSILON * fabs(sim->t_start);
}

// Evaluates the variables in `point`, and completes that with the rest of the state. Just beyond a
// switch its present branch may be undefined, and the other then gives the rates.
static int has_rates_at_point(fmu_snapshot* s) {
  model_simulation* const sim = &s->sim;
  find_motion(sim, sim->elapsed, sim->work.point, s->rate);
  //@ if extras
  for (int i = STATES; i < MODEL_STATE_COUNT; ++i)
    sim->work.point[i] = sim->state[i] = sim->work.shown[i] = sim->work.full[i];
  //@ end
  //@ if unknowns
  if (sim->work.newton.is_unsolved) {
    for (int i = UNKNOWNS; i < DELAYED; ++i) sim->work.point[i] = s->rate[0] = NAN;
    return 0;
  }
  //@ end
  if (first_undefined(s->rate, STATES) >= 0)
    model_rates(&sim->work.par, s->time, sim->work.point, s->rate);
  return first_undefined(s->rate, STATES) < 0;
}

// Evaluates the importer's point. A step overshoots where a variable runs out in finite time, as an
// emptying tank does. If only that leaves the rates undefined, it counts as zero, and the result is
// true.
static int evaluate_point(fmu_snapshot* s) {
  model_simulation* const sim = &s->sim;
  double* const point = sim->work.point;
  sim->work.par = sim->parameters;
  sim->elapsed = since_the_beginning(s);
  memcpy(point, sim->state, sizeof sim->state);
  if (has_rates_at_point(s)) return 0;
  for (int i = 0; i < STATES; ++i) {
    if (point[i] < 0 && sim->work.y[i] >= 0) point[i] = 0;
  }
  int stays = has_rates_at_point(s);
  for (int i = 0; stays && i < STATES; ++i) {
    if (point[i] == sim->state[i]) continue;
    point[i] = sim->state[i];
    if (has_rates_at_point(s)) continue;
    point[i] = 0;
    has_rates_at_point(s);
    stays = sim->span * s->rate[i] >= -tolerance(sim, sim->work.largest[i]);
  }
  if (!stays) memcpy(point, sim->state, sizeof sim->state);
  return has_rates_at_point(s);
}

// Positive within the cell, even on its border, and not positive only once is_outside() holds.
static double clearance(const model_switch* s) {
  if (s->surface || isnan(s->guard) || isnan(s->mode)) return is_outside(s, s->guard) ? -1 : 1;
  const double margin = s->slack + 4 * DBL_EPSILON * s->size + s->noise + least_size;
  return fmax(-1 / least_size, fmin(depth_of(s, s->guard) + margin, 1 / least_size));
}

// Each switch has one. One more stands for the ends of all slides, one for all delays' arrivals,
// and one for the inputs' lines.
static double indicator(fmu_snapshot* s, int number) {
  const model_simulation* const sim = &s->sim;
  double least = 1;
  if (FMU_LINES > 1 && FMU_INDICATORS + number == FMU_END - 1) return line_indicator(s);
  if (number < SWITCHES)
    return s->borders[number].is_pushed ? 1 : clearance(sim->work.switches + number);
  for (int i = SWITCHES; number == SWITCHES && i < guard_count(sim); ++i)
    least = fmin(least, clearance(sim->work.switches + i));
  //@ if delays
  for (int i = 0; number == SWITCHES + (SWITCHES > 0) && i < TAPS; ++i) {
    const model_delay* const d = sim->work.delays + i;
    const double t = sim->elapsed - d->lag, margin = 4 * margin_of(d, sim->elapsed) + least_size;
    least = fmin(least, fmin(d->high - t, t - d->low) + margin);
  }
  //@ end
  return least;
}

static double reach_of_error(const model_switch* s) { return 100 * (s->tolerance + s->noise); }

static int has_new_inputs(const fmu_snapshot* s) {
  return memcmp(s->knobs, s->last_knobs, sizeof s->knobs) != 0;
}

// Of the point at t that was evaluated last.
static int overshoot(const fmu_snapshot* s, double t) {
  const model_simulation* const sim = &s->sim;
  int worst = t > next_beat(sim) + nearness(sim, t) ? FMU_FAR_PAST : FMU_NOT_PAST;
  //@ if delays
  if (has_left_stretch(sim, t)) worst = FMU_FAR_PAST;
  //@ end
  for (int i = 0; i < guard_count(sim); ++i) {
    const model_switch* const w = sim->work.switches + i;
    const int is_far = !(depth_of(w, w->guard) + w->slack >= -reach_of_error(w));
    const int is_on_surface = w->surface || (i < SWITCHES && s->borders[i].is_pushed);
    if (is_on_surface && is_far && has_new_inputs(s)) return FMU_OFF_SURFACE;
    if (is_outside(w, w->guard) && worst != FMU_FAR_PAST)
      worst = is_far ? FMU_FAR_PAST : FMU_BARELY_PAST;
  }
  return worst;
}

//@ if delays
// Adds the step to the histories. The inputs are taken to be linear over it.
static void record_signals(fmu_snapshot* s) {
  model_simulation* const sim = &s->sim;
  double* const knobs = s->trial_knobs;
  for (int k = 1; k < 9; ++k) {
    for (int i = 0; i < FMU_STATES; ++i)
      knobs[i] = s->knobs[i] + (s->last_knobs[i] - s->knobs[i]) * (1 + cosines[k]) / 2;
    apply_knobs(&sim->work.par, knobs);
    look_at(sim, time_of_sample(sim, k));
    for (int i = 0; i < TAPS; ++i) sim->work.delays[i].draft[k] = sim->work.rate[DELAYED + i];
  }
  for (int i = 0; i < TAPS; ++i) {
    model_delay* const d = sim->work.delays + i;
    model_piece* const p = piece_of(d, d->count - 1);
    p->length = 0;
    for (int k = 1; k < 9 && !is_stepwise[i]; ++k) {
      p->samples[k] = d->draft[k];
      if (p->samples[k] != p->samples[0]) p->length = sim->work.length;
    }
  }
}

//@ end
// Makes the present step Hermite's cubic, up to the point that evaluate_point() has evaluated.
static void adopt(fmu_snapshot* s) {
  model_simulation* const sim = &s->sim;
  const double h = sim->work.length = sim->elapsed - sim->work.t0;
  for (int i = 0; i < STATES; ++i) {
    const double change = sim->work.dense[0][i] = sim->work.point[i] - sim->work.y[i];
    sim->work.dense[1][i] = h * sim->work.k[0][i] - change;
    sim->work.dense[2][i] = change - h * s->rate[i] - sim->work.dense[1][i];
    sim->work.dense[3][i] = 0;
    sim->work.largest[i] = fmax(sim->work.largest[i], fabs(sim->work.point[i]));
    sim->work.shown[i] = sim->state[i];
  }
  for (int i = 0; i < guard_count(sim); ++i) sim->work.switches[i].forced = 0;
  sim->work.t1 = sim->elapsed;
  sim->work.ends_at_instant = sim->work.must_switch = 0;
  //@ if delays
  record_signals(s);
  //@ end
}

// Ends the present step at t, where nothing happens.
static void cut(model_simulation* sim, double t) {
  sim->work.t1 = fmax(t, sim->work.t0);
  sim->work.ends_at_instant = 0;
  end_step(sim);
}

// Prepares for the importer's next step, once our solver has tried one. That trial has shown the
// noise and the tolerance of each guard, and has drafted the delayed signals.
static void hand_over(fmu_snapshot* s) {
  model_simulation* const sim = &s->sim;
  // Stiffness is the importer's concern.
  sim->work.steps = sim->work.stiff_steps = 0;
  s->last_parameters = sim->parameters;
  memcpy(s->last_knobs, s->knobs, sizeof s->knobs);
  s->has_rates = s->has_outputs = 0;
  //@ if switches
  // Over a shorter step, the sliding rates would be too noisy for the importer.
  set_reach(sim, fmax(sim->work.length, 1e-4 * sim->span));
  evaluate_point(s);
  for (int i = 0; i < guard_count(sim); ++i) {
    model_switch* const w = sim->work.switches + i;
    if (!w->surface && !w->forced) w->slack = fmax(w->slack, -2 * depth_of(w, w->guard));
    if (i >= SWITCHES) continue;
    fmu_border* const b = s->borders + i;
    const double depth = depth_of(w, w->guard);
    if (w->mode != b->mode_of_leeway || depth > 4 * b->leeway) b->leeway = 0;
    w->slack = fmax(w->slack, b->leeway);
    const int is_back = w->mode == b->mode_when_pushed || w->low == w->high;
    b->is_pushed =
        (b->is_pushed || b->is_crossing) && (w->surface || (is_back && depth <= reach_of_error(w)));
    b->is_crossing = 0;
  }
  //@ end
}

//@ if time
// Whether the time alone could hide a pulse, or two crossings of one border, within that long.
static int may_hide_in_time(model_simulation* sim, double h) {
  const double t = sim->work.t0;
  sim->work.length = h;
  memcpy(sim->work.point, sim->work.y, sizeof sim->work.y);
  //@ if unknowns delays
  rewind_extras(sim);
  //@ end
  enclose(sim, t, t + h);
  //@ if unknowns
  if (may_hide_solution(sim)) return 1;
  //@ end
  //@ if switches
  return may_hide_pulse_on_sides(sim) || !survey(sim, t, t + h);
  //@ else
  return may_hide_pulse(sim);
  //@ end
}

// An importer's solver sees only what the states do, and so may leap over what the time does. This
// is how far it can safely go, as judged with the states held still.
static double safe_stride(fmu_snapshot* s, double least, double most) {
  model_simulation* const sim = &s->sim;
  const double length = sim->work.length;
  double h = fmin(most, s->stride > 0 ? 4 * s->stride : sim->span);
  cut(sim, sim->work.t0);
  memset(sim->work.dense, 0, sizeof sim->work.dense);
  measure_noise(sim);
  while (h > least && may_hide_in_time(sim, h)) h /= 2;
  //@ if unknowns delays
  rewind_extras(sim);
  //@ end
  sim->work.length = length;
  if (h == most) return most;
  s->stride = fmin(h, fmax(sim->span, sim->elapsed));
  return fmax(h, least);
}

//@ end
// Works out the next time event.
static void announce(fmu_snapshot* s) {
  const model_simulation* const sim = &s->sim;
  s->next_event = next_beat(sim);
  //@ if delays time
  // An importer may take nearer times for one.
  const double least = 1e-9 * sim->span + 100 * nearness(sim, sim->elapsed);
  double stride = s->next_event - sim->elapsed;
  const double to_beat = stride;
  //@ if delays
  // A cubic follows a signal, and its draft reaches, only about as far as our own step.
  for (int i = 0; i < TAPS; ++i) {
    if (!is_stepwise[i]) stride = fmin(stride, fmax(sim->work.length, least));
  }
  //@ end
  //@ if time
  if (sim->status == MODEL_OK) stride = safe_stride(s, least, stride);
  //@ end
  if (stride + least < to_beat) s->next_event = sim->elapsed + stride;
  //@ end
}

// To see what depends on the inputs. Each moves by another amount, so that none cancel.
static void move_inputs(fmu_snapshot* s, model_parameters* par) {
  memcpy(s->trial_knobs, s->knobs, sizeof s->knobs);
  for (int i = 1; i < FMU_LINES; ++i)
    s->trial_knobs[i] += (s->knobs[i] == 0 ? 1 : s->knobs[i]) * (1 + sin(i) / 2);
  apply_knobs(par, s->trial_knobs);
}

// Our solver does not know where the inputs are heading. So a guard that lies on its border, and
// reads one, sets off no event until the importer's step has shown which way it leaves.
static void mark_waiting(fmu_snapshot* s) {
  model_simulation* const sim = &s->sim;
  model_switch* const switches = sim->work.switches;
  move_inputs(s, &sim->parameters);
  dynamics(&sim->parameters, s->time, sim->state, switches, s->rate, sim->work.when);
  for (int i = 0; i < SWITCHES; ++i) switches[i].before = switches[i].guard;
  apply_knobs(&sim->parameters, s->knobs);
  dynamics(&sim->parameters, s->time, sim->state, switches, s->rate, sim->work.when);
  for (int i = 0; i < SWITCHES; ++i) switches[i].waits = switches[i].guard != switches[i].before;
}

// The importer's rounding of an input must not decide the way. So a guard that waits gets the room
// that the states would use up in 1e-10 of the span.
static void give_room(model_simulation* sim) {
  measure_speeds(sim, sim->work.t0, sim->work.y);
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const w = sim->work.switches + i;
    w->waits &= w->low == w->high && !w->surface;
    if (w->waits) w->slack = fmax(w->slack, 5e-7 * sim->span * fabs(w->speed) / sim->work.length);
  }
}

// At the end of the importer's step. Inputs that stand still have also shown the way.
static void end_waiting(fmu_snapshot* s) {
  model_simulation* const sim = &s->sim;
  const int is_still = !has_new_inputs(s) && sim->elapsed - sim->work.t0 > 1e-9 * sim->span;
  for (int i = 0; i < SWITCHES; ++i)
    sim->work.switches[i].waits &= !is_still && clearance(sim->work.switches + i) > 0;
}

// Passes the importer's present instant, and prepares for its next step.
static void pass_present(fmu_snapshot* s) {
  model_simulation* const sim = &s->sim;
  const double t = sim->elapsed = fmax(since_the_beginning(s), 0);
  const int may_wait = EVENTS > 0 && FMU_LINES > 1;
  if (may_wait) mark_waiting(s);
  if (model_advance(sim, t) == MODEL_OK && sim->work.t0 < t) {
    cut(sim, t);
    model_advance(sim, t);
  }
  if (may_wait) give_room(sim);
  hand_over(s);
  announce(s);
  draw_lines(s);
}

static void begin_exchange(fmu_snapshot* s) {
  pass_present(s);
  memcpy(s->before_event, s->sim.state, STATES * sizeof(double));
  s->has_nominals = 0;
}

// Whether the inputs' change has moved a guard that is outside its cell at the importer's point.
static int is_driven_out(fmu_snapshot* s) {
  model_simulation* const sim = &s->sim;
  int is_driven = 0;
  sim->work.par = s->last_parameters;
  find_motion(sim, sim->elapsed, sim->work.point, sim->work.rate);
  for (int i = 0; i < guard_count(sim); ++i)
    sim->work.switches[i].before = sim->work.switches[i].guard;
  evaluate_point(s);
  for (int i = 0; i < guard_count(sim); ++i) {
    const model_switch* const w = sim->work.switches + i;
    if (!is_outside(w, w->guard) || w->guard == w->before) continue;
    is_driven = 1;
    if (i >= SWITCHES || s->borders[i].is_pushed) continue;
    s->borders[i].is_crossing = 1;
    s->borders[i].mode_when_pushed = w->mode;
  }
  return is_driven;
}

// A guard that heads back for its cell lies outside only by the importer's error, as in a stiff
// model. It gets some leeway, lest it cross three times.
static void forgive(fmu_snapshot* s) {
  model_simulation* const sim = &s->sim;
  measure_speeds(sim, sim->elapsed, sim->work.point);
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const w = sim->work.switches + i;
    const double inwards = w->guard > w->high ? -w->speed : w->speed;
    // More would be an error of 1e-5 at the default tolerance.
    if (is_outside(w, w->guard) && inwards > 4 * w->noise && w->slack < 1e3 * w->tolerance) {
      s->borders[i].leeway = w->slack = fmax(w->tolerance, -4 * depth_of(w, w->guard));
      s->borders[i].mode_of_leeway = w->mode;
    }
  }
}

// Takes over the importer's step. If that ends past a border, it is left open for catch_up(). True
// if there must be an event.
static int complete(fmu_snapshot* s) {
  model_simulation* const sim = &s->sim;
  const double t = since_the_beginning(s);
  s->overshoot = FMU_NOT_PAST;
  if (sim->status != MODEL_OK) return 1;
  int has_moved = evaluate_point(s);
  const int undefined = first_undefined(s->rate, STATES);
  //@ if unknowns
  if (sim->work.newton.is_unsolved) fail(sim, MODEL_NO_SOLUTION, sim->work.newton.culprit);
  //@ end
  if (undefined >= 0) fail(sim, MODEL_UNDEFINED, label(state_labels, undefined));
  s->has_rates = s->has_outputs = 0;
  if (sim->status != MODEL_OK) return 1;
  end_waiting(s);
  int past = overshoot(s, t);
  s->is_driven = (past == FMU_BARELY_PAST || past == FMU_OFF_SURFACE) && is_driven_out(s);
  if (past == FMU_BARELY_PAST && !s->is_driven) {
    forgive(s);
    past = overshoot(s, t);
  }
  if (t - sim->work.t0 <= nearness(sim, t)) {
    // In no time, a state has not moved, unless the importer has made it jump.
    for (int i = 0; i < STATES; ++i) {
      if (fabs(sim->state[i] - sim->work.shown[i]) <= tolerance(sim, sim->work.largest[i]))
        sim->work.shown[i] = sim->state[i];
    }
  } else {
    adopt(s);
    if ((s->overshoot = past) != FMU_NOT_PAST) return 1;
    if (EVENTS > 0) watch_walls(sim);
    cut(sim, t);
    set_periods(sim);
    //@ if clocks
    set_clocks(sim);
    //@ end
    //@ if switches unknowns delays
    take_step(sim, t, 0);
    //@ else
    begin_step(sim);
    //@ end
    hand_over(s);
    // A slide drifts off its surface, to which our own step has gone back.
    for (int i = 0; i < STATES; ++i) {
      has_moved |= fabs(sim->work.y[i] - sim->state[i]) >
                   100 * tolerance(sim, sim->work.largest[i]) + least_size;
    }
  }
  const double near = nearness(sim, t), beat = next_beat(sim);
  return past != FMU_NOT_PAST || has_moved || beat <= t + near || beat < s->next_event - near ||
         (sim->work.ends_at_instant && sim->work.t1 <= t + near);
}

// Ends the step at a point before all borders, if there is one within that time of its end.
static int goes_back(fmu_snapshot* s, double most) {
  model_simulation* const sim = &s->sim;
  const double t = sim->work.t1;
  for (double back = blink(sim, t); back < most;) {
    back = fmin(2 * back, most);
    look_at(sim, fmax(t - back, sim->work.t0));
    if (overshoot(s, t - back) != FMU_NOT_PAST) continue;
    cut(sim, t - back);
    return 1;
  }
  return 0;
}

// To our solver the inputs stand still, so the states would take back a guard that those have just
// pushed across.
static void keep_across(fmu_snapshot* s) {
  measure_speeds(&s->sim, s->sim.work.t0, s->sim.work.y);
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const w = s->sim.work.switches + i;
    if (!s->borders[i].is_crossing || w->surface || w->speed == 0) continue;
    s->borders[i].leeway = w->slack = fmax(w->slack, w->tolerance);
    s->borders[i].mode_of_leeway = w->mode;
  }
}

// An input that has moved a surface counts as a jump, which the state chases. If it jumps as the
// step begins, the state can arrive by its end. That must not take another guard across its border,
// so else it jumps just in time for the drag of a backlash.
static double time_of_jump(fmu_snapshot* s) {
  model_simulation* const sim = &s->sim;
  look_at(sim, sim->work.t0);
  for (int i = 0; i < SWITCHES; ++i) {
    const model_switch* const w = sim->work.switches + i;
    if (is_outside(w, w->guard) && !s->borders[i].is_pushed) return sim->work.t1 * (1 - 1e-9);
  }
  return sim->work.t0;
}

// Does the end of an open step again, with our own solver.
static void catch_up(fmu_snapshot* s) {
  model_simulation* const sim = &s->sim;
  const double t = sim->work.t1, h = sim->work.length;
  // Only the importer knows the inputs along the step. Where they cross a border is its word.
  const double most = s->is_driven ? fmin(h, 1e-6 * h + 1e3 * nearness(sim, t)) : h;
  // So it is where only its error moves a guard, such as an energy, and our solver keeps missing
  // it.
  const int insists = s->overshoot == FMU_BARELY_PAST && s->misses >= 2;
  const double last_instant = sim->work.last_instant;
  if (s->overshoot == FMU_OFF_SURFACE) {
    cut(sim, time_of_jump(s));
    sim->work.par = s->last_parameters;
    sim->elapsed = sim->work.t0;
    restart(sim);
    keep_across(s);
  } else if (insists || !goes_back(s, most)) {
    sim->work.ends_at_instant = 1;
    end_step(sim);
    keep_across(s);
  }
  sim->elapsed = fmin(t, sim->work.t0);
  model_advance(sim, t);
  s->misses = sim->work.last_instant == last_instant ? s->misses + 1 : 0;
  s->last_parameters = sim->parameters;
  s->overshoot = FMU_NOT_PAST;
}

static int set_time(fmu_instance* fmu, double t) {
  if (!fmu->is_exchange) return refuse(fmu, "the instance is of the other kind");
  if (t != fmu->now.time) forget_results(&fmu->now);
  fmu->now.time = t;
  return FMU_FINE;
}

static int note_completion(fmu_instance* fmu, int* needs_event) {
  if (!is_ready(fmu, 1)) return FMU_ERROR;
  *needs_event = complete(&fmu->now);
  return verdict(fmu);
}

static int enter_event(fmu_instance* fmu) {
  fmu_snapshot* const s = &fmu->now;
  if (!is_ready(fmu, 1)) return FMU_ERROR;
  memcpy(s->before_event, s->sim.state, STATES * sizeof(double));
  complete(s);
  if (s->overshoot != FMU_NOT_PAST) catch_up(s);
  s->has_rates = s->has_outputs = 0;
  return verdict(fmu);
}

// Passes the instant, with the values that the importer has set for it.
static int update(fmu_instance* fmu, int* has_changed, double* next_time) {
  fmu_snapshot* const s = &fmu->now;
  model_simulation* const sim = &s->sim;
  if (!is_ready(fmu, 1)) return FMU_ERROR;
  sim->work.par = s->last_parameters;
  pass_present(s);
  *next_time = sim->status == MODEL_OK ? sim->t_start + s->next_event : HUGE_VAL;
  *has_changed = 0;
  for (int i = 0; i < STATES; ++i) {
    *has_changed |= s->before_event[i] != sim->state[i];
    s->before_event[i] = sim->state[i];
  }
  return verdict(fmu);
}
