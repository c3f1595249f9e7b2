// ---- Sliding ----
//
// Where the rates on both sides of a border push the state towards it, the state slides along it.
// Its rates are then Filippov's mix f + sum(mix[j]*jump[j]). Here f has side 0 of every surface,
// jump[j] is what side 1 of surface j adds, and the mixes keep the guards still. A surface is all
// the switches that share one border. Between evaluations they have the border's own mode.

enum { NO_SIDE = -1, ALL_SIDES = -2 };

static model_switch* mix_of(model_simulation* sim, int j) {
  return sim->work.switches + SWITCHES + j;
}

// Sets the modes for side 1 of that surface, and side 0 of the others.
static void take_side(model_simulation* sim, int surface) {
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = sim->work.switches + i;
    if (s->surface) s->mode = s->sides[surface == ALL_SIDES || s->surface == surface + 1];
  }
}

static void leave_sides(model_simulation* sim) {
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = sim->work.switches + i;
    if (s->surface) s->mode = cell_of(s->cells, s->points, s->point_count, s->low, 0);
  }
}

static double rounding_of(const model_switch* s) { return fmax(s->noise, DBL_EPSILON * s->size); }

// Sets the time over which the guards are differenced, to suit a step of length h. It is a power of
// two, which the time takes exactly.
static void set_reach(model_simulation* sim, double h) {
  const double least = 1e-10 * sim->span + 1e4 * DBL_EPSILON * (fabs(sim->t_start) + sim->work.t0);
  int exponent;
  frexp(fmax(h / 1024, least), &exponent);
  sim->work.slide.reach = ldexp(0.5, exponent);
}

// Finds each guard's `slope` as the state moves in a direction, and the time at that pace.
static void find_slopes(model_simulation* sim, double t, const double* state,
                        const double* direction, double pace, double reach) {
  model_slide* const w = &sim->work.slide;
  // Differences of second order: backward, central and forward.
  static const double weights[3][3] = {{1, -4, 3}, {-1, 0, 1}, {-3, 4, -1}};
  int lean = 0;
  //@ if delays
  // A delayed value does not go on beyond its stretch.
  for (int i = 0; i < TAPS; ++i) {
    const model_delay* const d = sim->work.delays + i;
    if (t - d->lag - reach * pace < d->low) lean = 1;
    if (t - d->lag + reach * pace > d->high) lean = -1;
  }
  //@ end
  for (int i = 0; i < SWITCHES; ++i) sim->work.switches[i].slope = 0;
  for (int k = 0; k < 3; ++k) {
    const double weight = weights[lean + 1][k], move = (lean + k - 1) * reach;
    if (weight == 0) continue;
    for (int i = 0; i < STATES; ++i) w->probe[i] = state[i] + move * direction[i];
    evaluate(sim, t + move * pace, w->probe, w->spare);
    for (int i = 0; i < SWITCHES; ++i)
      sim->work.switches[i].slope += weight * sim->work.switches[i].guard;
  }
  for (int i = 0; i < SWITCHES; ++i) sim->work.switches[i].slope /= 2 * reach;
}

// Solves for the mixes, and for the shifts along the jumps that lead back to the surfaces. Each
// pivot is negative while its surface attracts the state, given that those before it slide.
static void solve_mixes(model_slide* w) {
  model_surface* const f = w->surfaces;
  for (int j = 0; j < w->count; ++j) {
    for (int k = j + 1; k < w->count; ++k) {
      if (f[j].gains[j] == 0) continue;
      const double ratio = f[k].gains[j] / f[j].gains[j];
      for (int m = j + 1; m < w->count; ++m) f[k].gains[m] -= ratio * f[j].gains[m];
      f[k].mix -= ratio * f[j].mix;
      f[k].shift -= ratio * f[j].shift;
      f[k].noise += fabs(ratio) * f[j].noise;
    }
  }
  for (int j = w->count - 1; j >= 0; --j) {
    for (int m = j + 1; m < w->count; ++m) {
      f[j].mix -= f[j].gains[m] * f[m].mix;
      f[j].shift -= f[j].gains[m] * f[m].shift;
      f[j].noise += fabs(f[j].gains[m]) * f[m].noise;
    }
    const double inverse = f[j].gains[j] == 0 ? 0 : 1 / f[j].gains[j];
    f[j].mix *= inverse;
    f[j].shift *= inverse;
    f[j].noise = f[j].noise * fabs(inverse) + 16 * DBL_EPSILON * fabs(f[j].mix);
  }
}

static void find_motion(model_simulation* sim, double t, const double* state, double* rate) {
  model_slide* const w = &sim->work.slide;
  model_surface* const f = w->surfaces;
  model_switch* const switches = sim->work.switches;
  double reaches[MODEL_MOST_SURFACES], size = 0;
  if (w->count > 0) {
    take_side(sim, NO_SIDE);
    evaluate(sim, t, state, w->base);
    for (int j = 0; j < w->count; ++j) {
      const model_switch* const s = switches + f[j].lead;
      f[j].shift = -f[j].sign * (s->guard - s->low);
      f[j].rounding = rounding_of(s);
      size = fmax(size, f[j].rounding / DBL_EPSILON);
    }
    for (int j = 0; j < w->count; ++j) {
      take_side(sim, j);
      evaluate(sim, t, state, f[j].jump);
      for (int i = 0; i < STATES; ++i) f[j].jump[i] -= w->base[i];
      take_side(sim, NO_SIDE);
      // One side may be far faster than the sliding, as in a backlash.
      const double reach = fmax(1e-5 * size / fabs(f[j].gains[j]), w->reach * fabs(f[j].mix));
      reaches[j] = reach > 0 && reach < w->reach ? reach : w->reach;
      find_slopes(sim, t, state, f[j].jump, 0, reaches[j]);
      for (int k = 0; k < w->count; ++k) f[k].gains[j] = f[k].sign * switches[f[k].lead].slope;
    }
    find_slopes(sim, t, state, w->base, 1, w->reach);
    for (int j = 0; j < w->count; ++j) {
      f[j].mix = -f[j].sign * switches[f[j].lead].slope;
      f[j].noise = 2 * f[j].rounding / w->reach;
    }
    solve_mixes(w);
    leave_sides(sim);
  }
  evaluate(sim, t, state, rate);
  for (int j = 0; j < w->count; ++j) {
    mix_of(sim, j)->guard = f[j].gains[j] < 0 ? f[j].mix : NAN;
    mix_of(sim, j)->noise = fmax(mix_of(sim, j)->noise, f[j].noise);
  }
  for (int i = 0; w->count > 0 && i < STATES; ++i) {
    double sum = w->base[i], noise = 0;
    for (int j = 0; j < w->count; ++j) {
      sum += f[j].mix * f[j].jump[i];
      noise += f[j].noise * fabs(f[j].jump[i]);
    }
    rate[i] = fabs(sum) <= noise ? 0 : sum;  // What sticks stays exactly still.
    w->noise[i] = fmax(w->noise[i], 2 * noise);
  }
}

// Takes back the drift of a state from the surfaces.
static void put_on_surfaces(model_simulation* sim, double t, double* state) {
  model_slide* const w = &sim->work.slide;
  for (int round = 0;; ++round) {
    int has_drifted = 0;
    find_motion(sim, t, state, sim->work.rate);
    for (int j = 0; j < w->count; ++j) {
      const model_switch* const s = sim->work.switches + w->surfaces[j].lead;
      if (isnan(mix_of(sim, j)->guard)) return;
      has_drifted |= fabs(s->guard - s->low) > rounding_of(s);
    }
    if (!has_drifted || round == 3) return;
    for (int i = 0; i < STATES; ++i) {
      double move = 0;
      for (int j = 0; j < w->count; ++j) move += w->surfaces[j].shift * w->surfaces[j].jump[i];
      state[i] = fabs(state[i] + move) <= 64 * DBL_EPSILON * fabs(move) ? 0 : state[i] + move;
    }
  }
}

//@ if unknowns delays
static int are_apart(const model_simulation* sim, double a, double b) {
  return fabs(a - b) > 100 * tolerance(sim, fabs(a) + fabs(b));
}

//@ end
// Fails unless the mix describes the motion at a state on the surfaces. No other switch, unknown or
// delay may depend on the sides, and the surfaces' effects must add up.
static void check_slides(model_simulation* sim, double t, const double* state) {
  model_slide* const w = &sim->work.slide;
  model_switch* const switches = sim->work.switches;
  int holds = 1;
  find_motion(sim, t, state, sim->work.rate);
  //@ if unknowns delays
  memcpy(w->probe, sim->work.full, sizeof w->probe);
  //@ end
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = switches + i;
    s->slope = s->guard;
    if (s->surface) holds &= fabs(s->guard - s->low) <= 100 * (s->tolerance + rounding_of(s));
  }
  for (int side = w->count - 1; side >= ALL_SIDES; --side) {
    take_side(sim, side);
    evaluate(sim, t, state, w->spare);
    for (int i = 0; i < SWITCHES; ++i) {
      const model_switch* const s = switches + i;
      if (!(fabs(s->guard - s->slope) > 100 * (s->tolerance + rounding_of(s)))) continue;
      holds &= !s->surface && !is_outside(s, s->guard);
    }
    //@ if unknowns delays
    for (int i = UNKNOWNS; i < MODEL_STATE_COUNT; ++i) {
      holds &= i < DELAYED ? !are_apart(sim, sim->work.full[i], w->probe[i])
                           : !are_apart(sim, w->spare[i], sim->work.rate[i]);
    }
    //@ end
  }
  for (int i = 0; i < STATES; ++i) {
    double rest = w->spare[i] - w->base[i], size = fabs(w->base[i]);
    for (int j = 0; j < w->count; ++j) {
      rest -= w->surfaces[j].jump[i];
      size += fabs(w->surfaces[j].jump[i]);
    }
    holds &= !(fabs(rest) > tolerance(sim, size) + 64 * DBL_EPSILON * size);
  }
  leave_sides(sim);
  evaluate(sim, t, state, sim->work.rate);
  if (!holds) fail(sim, MODEL_SLIDING, label(switch_labels, w->surfaces[w->count - 1].lead));
}

// Ends the sliding on a surface, to side 0 or 1. With NO_SIDE, its switches keep their modes.
static void stop_sliding(model_simulation* sim, int j, int side) {
  model_slide* const w = &sim->work.slide;
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = sim->work.switches + i;
    if (s->surface != j + 1) {
      s->surface -= s->surface > j;
      continue;
    }
    s->surface = s->returns = 0;
    if (s->has_jumped) continue;
    // The state leaves at a tangent, where rounding could send it back.
    s->slack = 2 * fabs(s->guard - s->low) + 4 * rounding_of(s) + 1e-4 * s->tolerance;
    enter(s, side == NO_SIDE ? s->mode : s->sides[side]);
  }
  --w->count;
  for (int k = j; k < w->count; ++k) {
    w->surfaces[k] = w->surfaces[k + 1];
    *mix_of(sim, k) = *mix_of(sim, k + 1);
  }
  memset(w->noise, 0, sizeof w->noise);
}

static double nearest_border(const model_switch* s) {
  return s->guard - s->low < s->high - s->guard ? s->low : s->high;
}

static int is_on_border(const model_switch* s) {
  const double band = s->band + s->slack + 4 * rounding_of(s);
  return !s->surface && fabs(s->guard - nearest_border(s)) <= band;
}

// Makes a new surface of the switches that share the border of `lead`. Their guards change in
// proportion, in any direction. Side 0 lies below the border of `lead`.
static void gather_switches(model_simulation* sim, int lead) {
  model_slide* const w = &sim->work.slide;
  model_switch* const switches = sim->work.switches;
  const int number = ++w->count;
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = switches + i;
    if (!is_on_border(s)) continue;
    s->surface = number;
    s->free_mode = s->mode;
    s->sides[1] = nearest_border(s);
  }
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < STATES; ++i) {
      const double size = fmax(fabs(sim->work.y[i]), sim->work.largest[i]);
      w->base[i] = (size > 1e-6 ? size : 1e-6) * (2 + sin((i + 1.0) * (round + 1)));
    }
    find_slopes(sim, sim->work.t0, sim->work.y, w->base, round == 2 ? 1e5 * w->reach : 0, 1e-5);
    for (int i = 0; i < SWITCHES; ++i) {
      model_switch* const s = switches + i;
      if (s->surface != number || i == lead) continue;
      if (round == 0) s->sides[0] = s->slope / switches[lead].slope;
      const double miss = fabs(s->slope - s->sides[0] * switches[lead].slope);
      if (s->sides[0] == 0 || !(miss <= 1e-6 * fabs(s->slope) + 4e5 * rounding_of(s)))
        s->surface = 0;
    }
  }
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = switches + i;
    if (s->surface != number) continue;
    const int above = i == lead || s->sides[0] > 0;
    s->low = s->high = s->sides[1];
    const double mode = cell_of(s->cells, s->points, s->point_count, s->low, 0);
    s->sides[above] = s->cells == CELLS_SIGN ? 1 : mode;
    s->sides[!above] = mode - 1;
  }
  memset(w->surfaces + number - 1, 0, sizeof *w->surfaces);
  w->surfaces[number - 1].lead = lead;
  w->surfaces[number - 1].sign = 1;
  memset(mix_of(sim, number - 1), 0, sizeof *switches);
  mix_of(sim, number - 1)->high = 1;
}

// Begins to slide on the border that a guard is heading for, if the other side sends it back.
static int try_sliding(model_simulation* sim, int lead) {
  model_slide* const w = &sim->work.slide;
  model_surface* const f = w->surfaces + w->count;
  gather_switches(sim, lead);
  find_motion(sim, sim->work.t0, sim->work.y, sim->work.rate);
  // A mix is more exact near 0 than near 1.
  const int swaps = f->mix > 0.5;
  if (swaps) f->sign = -1;
  for (int i = 0; swaps && i < SWITCHES; ++i) {
    model_switch* const s = sim->work.switches + i;
    if (s->surface != w->count) continue;
    const double first = s->sides[0];
    s->sides[0] = s->sides[1];
    s->sides[1] = first;
  }
  f->mix = 0;
  find_motion(sim, sim->work.t0, sim->work.y, sim->work.rate);
  const int slides = f->gains[w->count - 1] < 0 && f->noise < 0.01 && f->mix >= -f->noise;
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = sim->work.switches + i;
    if (s->surface != w->count) continue;
    if (slides) {
      s->wall = s->has_jumped = 0;
      if (is_sampled(i)) fail(sim, MODEL_SLIDING, label(switch_labels, i));
    } else {
      s->surface = 0;
      enter(s, s->free_mode);
    }
  }
  if (!slides) --w->count;
  // A guard that only tried to leave its border has set off no event.
  for (int i = 0; slides && !sim->work.switches[lead].passes_zero && i < EVENTS; ++i) {
    if (sim->work.when[i] != 1) sim->work.due[i] = 0;
  }
  return slides;
}

// Within an instant, a very fast side carries a guard well past its border. That is taken back.
static void undo_overshoot(model_simulation* sim, model_switch* s) {
  const double past = s->guard - nearest_border(s), instant = blink(sim, sim->work.t0);
  if (!(fabs(past) > 1e-3 * s->tolerance + 1e3 * (fabs(s->slope) * instant + rounding_of(s))))
    return;
  find_slopes(sim, sim->work.t0, sim->work.y, sim->work.slope, 0, instant);
  const double time = past / s->slope;
  if (!(time > 0 && time < 4 * instant)) return;
  for (int i = 0; i < STATES; ++i) sim->work.y[i] -= time * sim->work.slope[i];
  s->slack = 4 * rounding_of(s) + 1e-9 * fabs(past);
  s->first_depth = s->peak = 0;
}

// Starts one slide at this instant, if there is one to start.
static int start_sliding(model_simulation* sim) {
  model_slide* const w = &sim->work.slide;
  model_switch* const switches = sim->work.switches;
  int any = 0;
  for (int i = 0; i < SWITCHES; ++i) any |= is_on_border(switches + i);
  if (!any || w->count == MODEL_MOST_SURFACES) return 0;
  find_slopes(sim, sim->work.t0, sim->work.y, sim->work.rate, 1, w->reach);
  evaluate(sim, sim->work.t0, sim->work.y, sim->work.rate);
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = switches + i;
    const double outwards = nearest_border(s) == s->low ? -s->slope : s->slope;
    s->heads_out = is_on_border(s) && s->low < s->high && outwards > 4 * rounding_of(s) / w->reach;
  }
  for (int i = 0; i < SWITCHES; ++i) {
    if (switches[i].forced && is_on_border(switches + i)) undo_overshoot(sim, switches + i);
  }
  evaluate(sim, sim->work.t0, sim->work.y, sim->work.rate);
  for (int i = 0; i < SWITCHES; ++i) {
    if (switches[i].heads_out && is_on_border(switches + i) && try_sliding(sim, i)) return 1;
  }
  return 0;
}

// Ends and starts slides at an instant, once the switches are in their cells.
static void settle_slides(model_simulation* sim) {
  model_slide* const w = &sim->work.slide;
  if (w->reach == 0) set_reach(sim, 1e-4 * sim->span);
  for (int i = 0; i < SWITCHES; ++i) {
    model_switch* const s = sim->work.switches + i;
    if (s->surface && s->has_jumped) stop_sliding(sim, s->surface - 1, NO_SIDE);
  }
  for (int i = 0; i < SWITCHES; ++i) sim->work.switches[i].has_jumped = 0;
  for (int round = 0; round < 8 * MODEL_MOST_SURFACES && sim->status == MODEL_OK; ++round) {
    int worst = -1;
    double most = 0;
    put_on_surfaces(sim, sim->work.t0, sim->work.y);
    for (int j = 0; j < w->count; ++j) {
      const double mix = mix_of(sim, j)->guard;
      const double excess = isnan(mix) ? HUGE_VAL : fmax(-mix, mix - 1) - 2 * w->surfaces[j].noise;
      if (excess <= most) continue;
      most = excess;
      worst = j;
    }
    if (worst >= 0) {
      stop_sliding(sim, worst, isinf(most) ? NO_SIDE : w->surfaces[worst].mix > 0.5);
    } else if (!start_sliding(sim)) {
      break;
    }
  }
  evaluate(sim, sim->work.t0, sim->work.y, sim->work.rate);
}

// Before a step of length h is tried.
static void prepare_slides(model_simulation* sim, double h) {
  model_slide* const w = &sim->work.slide;
  set_reach(sim, h);
  if (w->count == 0) return;
  memset(w->noise, 0, sizeof w->noise);
  for (int j = 0; j < w->count; ++j) mix_of(sim, j)->noise = 0;
  //@ if unknowns delays
  rewind_extras(sim);
  //@ end
  find_motion(sim, sim->work.t0, sim->work.y, sim->work.k[0]);
}

// A pulse on either side could end the sliding.
static int may_hide_pulse_on_sides(model_simulation* sim) {
  int hides = may_hide_pulse(sim);
  if (sim->work.slide.count == 0) return hides;
  for (int side = NO_SIDE; !hides && side < sim->work.slide.count; ++side) {
    take_side(sim, side);
    enclose(sim, sim->work.t0, sim->work.t0 + sim->work.length);
    hides = may_hide_pulse(sim);
  }
  leave_sides(sim);
  return hides;
}

// Ends the step at its first crossing, or where a mix leaves [0, 1].
static void follow_guards(model_simulation* sim) {
  const int count = sim->work.slide.count;
  for (int j = 0; j < count; ++j) mix_of(sim, j)->slack = 4 * mix_of(sim, j)->noise;
  find_crossing(sim);
  if (count == 0 || sim->work.t1 == sim->work.t0) return;
  interpolate(sim, sim->work.t1, sim->work.trial);
  put_on_surfaces(sim, sim->work.t1, sim->work.trial);
  check_slides(sim, sim->work.t1, sim->work.trial);
}

void model_mix_outputs(model_simulation* sim, double* output) {
  model_slide* const w = &sim->work.slide;
  const double t = fmax(sim->elapsed, sim->work.t0);
  if (w->count == 0) return;
  find_motion(sim, t, sim->state, sim->work.rate);
  take_side(sim, NO_SIDE);
  outputs(&sim->work.par, sim->t_start + t, sim->state, sim->work.switches, w->outputs[0]);
  memcpy(w->outputs[2], w->outputs[0], sizeof w->outputs[0]);
  for (int j = 0; j < w->count; ++j) {
    take_side(sim, j);
    outputs(&sim->work.par, sim->t_start + t, sim->state, sim->work.switches, w->outputs[1]);
    for (int i = 0; i < MODEL_OUTPUT_COUNT; ++i) {
      if (w->outputs[1][i] == w->outputs[0][i]) continue;
      output[i] = w->outputs[2][i] += w->surfaces[j].mix * (w->outputs[1][i] - w->outputs[0][i]);
    }
  }
  leave_sides(sim);
}
